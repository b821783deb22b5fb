base_needs = [dependency('glib-2.0'), dependency('threads'), cc.find_library('m')]
base = declare_dependency(
  link_with: static_library(
    'base',
    files('error.c', 'event.c', 'int_map.c', 'text.c', 'thread.c'),
    include_directories: project_root,
    dependencies: base_needs,
  ),
  include_directories: project_root,
  dependencies: base_needs,
)
