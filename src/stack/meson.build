stack_needs = [jitcode]

stack = declare_dependency(
  link_with: static_library(
    'stack',
    'deep_copy.c',
    'gap_finder.c',
    'intern.c',
    'last_stack.c',
    'returns.c',
    'skid.c',
    'unwind_workers.c',
    'walker.c',
    dependencies: stack_needs,
  ),
  dependencies: stack_needs,
)
