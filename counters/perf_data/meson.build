perf_data_needs = [events, process, records, dependency('libzstd')]
perf_data = declare_dependency(
  link_with: static_library(
    'perf_data',
    files('counters.c', 'description.c', 'file.c', 'file_view.c', 'source.c', 'stream.c'),
    dependencies: perf_data_needs,
  ),
  dependencies: perf_data_needs,
)
