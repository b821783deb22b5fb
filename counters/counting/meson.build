counting_needs = [perf_source]
counting = declare_dependency(
  link_with: static_library(
    'counting',
    'attach.c',
    'caveats.c',
    'counting.c',
    'counts.c',
    'cpu_rings.c',
    'event_set.c',
    'exit_rings.c',
    'layouts.c',
    'process_tree.c',
    'thread_counts.c',
    dependencies: counting_needs,
  ),
  dependencies: counting_needs,
)
