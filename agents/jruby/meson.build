jruby_names = declare_dependency(
  link_with: static_library('jruby-names', 'names.c', dependencies: base),
  dependencies: base,
)
