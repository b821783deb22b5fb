live_needs = [base, deep, events, records]
live = declare_dependency(
  link_with: static_library(
    'live',
    files(
      'budget.c',
      'busy_time.c',
      'census.c',
      'channels.c',
      'checks.c',
      'cover.c',
      'cpu_time.c',
      'emit.c',
      'engine.c',
      'explain.c',
      'multiplex.c',
      'procfs.c',
      'relay.c',
      'relay_plan.c',
      'request.c',
      'ring.c',
      'sampler.c',
      'system.c',
      'taps.c',
    ),
    dependencies: live_needs,
  ),
  dependencies: live_needs,
)
