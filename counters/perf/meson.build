subdir('filter')
subdir('overflow')
subdir('scheduler')

perf_source_needs = [overflow, sample_filter, scheduler, events, records, thread_list]
perf_source = declare_dependency(
  link_with: static_library(
    'perf_source',
    'active_counters.c',
    'busy_time.c',
    'counter_values.c',
    'cpu_wide_choice.c',
    'cpu_wide_events.c',
    'doctor_checks.c',
    'drain_timer.c',
    'event_attr.c',
    'event_totals.c',
    'facts.c',
    'lost_mappings.c',
    'multiplex.c',
    'open_errors.c',
    'record_listener.c',
    'ring_budget.c',
    'ring_buffer.c',
    'sampler.c',
    'sampling_loop.c',
    'source_output.c',
    'switches.c',
    'thread_events.c',
    'thread_selection.c',
    'open_fallbacks.c',
    dependencies: perf_source_needs,
  ),
  dependencies: perf_source_needs,
)
