pipeline_needs = [host, data]

pipeline = declare_dependency(
  link_with: static_library(
    'pipeline',
    'branch_tally.c',
    'overload.c',
    'pipeline.c',
    'queue.c',
    'samples.c',
    'short_threads.c',
    'waits.c',
    dependencies: pipeline_needs,
  ),
  dependencies: pipeline_needs,
)
