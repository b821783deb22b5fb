target_needs = [process, profile]

target = declare_dependency(
  link_with: static_library(
    'target',
    'intervals.c',
    'locations.c',
    'mappings.c',
    'moved_code.c',
    'owner.c',
    'row_writer.c',
    'tasks.c',
    'throttling.c',
    'time_sums.c',
    'wait_graph.c',
    'wall_time.c',
    dependencies: target_needs,
  ),
  dependencies: target_needs,
)
