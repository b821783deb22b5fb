records = declare_dependency(
  link_with: static_library('records', files('decoder.c', 'totals.c'), dependencies: base),
  dependencies: base,
)
