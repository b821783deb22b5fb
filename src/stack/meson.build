stack_needs = [jitcode]

stack = declare_dependency(
  link_with: static_library(
    'stack',
    files(
      'call_sites.c',
      'deep_copy.c',
      'gap_finder.c',
      'last_stack.c',
      'returns.c',
      'unwind_workers.c',
      'walker.c',
    ),
    dependencies: stack_needs,
  ),
  dependencies: stack_needs,
)
