signal_source_needs = [perf_source, process]
signal_source = declare_dependency(
  link_with: static_library(
    'signal_source',
    files('plan.c', 'preload.c', 'records.c', 'source.c'),
    dependencies: signal_source_needs,
  ),
  dependencies: signal_source_needs,
)
