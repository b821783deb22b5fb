counter_check = declare_dependency(
  link_with: static_library(
    'check',
    files('judgement.c', 'loops.c', 'workload.c'),
    dependencies: base,
  ),
  link_args: '-Wl,--export-dynamic-symbol=pt_workload_part_*',
  dependencies: base,
)
