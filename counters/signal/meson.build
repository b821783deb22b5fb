signal_source_needs = [perf_source, process]
signal_source = declare_dependency(
  link_with: static_library(
    'signal_source',
    files('plan.c', 'programs.c', 'records.c', 'signal_feed.c', 'source.c'),
    dependencies: signal_source_needs,
  ),
  dependencies: signal_source_needs,
)
