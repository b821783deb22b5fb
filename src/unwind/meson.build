unwind_needs = [base, process, dependency('libdw'), dependency('libunwind-generic')]
unwind = declare_dependency(
  link_with: static_library(
    'unwind',
    files(
      'arch_@0@.c'.format(host_machine.cpu_family()),
      'cfi.c',
      'cfi_row.c',
      'cfi_table.c',
      'cursor.c',
      'expression.c',
      'fde_index.c',
      'frame_pointer.c',
      'libunwind_step.c',
      'generated_code.c',
      'return_path_@0@.c'.format(host_machine.cpu_family()),
      'rule_cache.c',
      'rule_tracer_@0@.c'.format(host_machine.cpu_family()),
      'packed_walk.c',
      'runtime_stubs.c',
      'unwinder.c',
      'x86_emulator.c',
    ),
    host_machine.cpu_family() == 'x86_64' ? files('x86_flow.c') : [],
    dependencies: unwind_needs,
  ),
  dependencies: unwind_needs,
)
