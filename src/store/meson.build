store_needs = [base, dependency('libzstd')]
store = declare_dependency(
  link_with: static_library('store', files('output_name.c'), dependencies: store_needs),
  dependencies: store_needs,
)
