data_needs = [target, unwind]

data = declare_dependency(
  link_with: static_library(
    'data',
    'access_sites.c',
    'accesses.c',
    'dataflow.c',
    'dataflow_aarch64.c',
    'dataflow_x86_64.c',
    'field_names.c',
    'site_values.c',
    dependencies: data_needs,
  ),
  dependencies: data_needs,
)
