unwind_needs = [base, process, dependency('libdw'), dependency('libunwind-generic')]
unwind = declare_dependency(
  link_with: static_library(
    'unwind',
    files(
      'arch_@0@.c'.format(host_machine.cpu_family()),
      'cfi.c',
      'cursor.c',
      'fde_index.c',
      'frame_pointer.c',
      'general.c',
      'rule_cache.c',
      'unwinder.c',
    ),
    dependencies: unwind_needs,
  ),
  dependencies: unwind_needs,
)
