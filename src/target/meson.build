target_needs = [process, profile]

target = declare_dependency(
  link_with: static_library(
    'target',
    'locations.c',
    'mappings.c',
    'moved_code.c',
    'owner.c',
    'row_writer.c',
    'tasks.c',
    'wait_graph.c',
    dependencies: target_needs,
  ),
  dependencies: target_needs,
)
