records = declare_dependency(
  link_with: static_library(
    'records',
    files('decoder.c', 'hardware_fields.c', 'layouts.c', 'running_totals.c', 'weight.c'),
    dependencies: base,
  ),
  dependencies: base,
)
