pipeline_needs = [process, unwind, profile]
pipeline = declare_dependency(
  link_with: static_library(
    'pipeline',
    files(
      'accounts.c',
      'host/host.c',
      'host/listener.c',
      'host/overflow_services.c',
      'host/profile_services.c',
      'host/run_services.c',
      'host/shield.c',
      'host/stepping.c',
      'host/target_services.c',
      'mirror.c',
      'naming.c',
      'pipeline.c',
      'queue.c',
      'tasks.c',
      'walker.c',
    ),
    dependencies: pipeline_needs,
  ),
  dependencies: pipeline_needs,
)
