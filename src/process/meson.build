process_needs = [base, dependency('libelf'), dependency('libdw'), dependency('liblzma')]
process = declare_dependency(
  link_with: static_library(
    'process',
    files('debug_file.c', 'guard.c', 'image.c', 'module.c', 'module_set.c', 'reach.c', 'space.c'),
    dependencies: process_needs,
  ),
  dependencies: process_needs,
)
