perf_workload = executable(
  'perf_workload',
  'workload.c',
  c_args: ['-fno-omit-frame-pointer', '-fno-optimize-sibling-calls'],
  link_args: '-no-pie', # so that a breakpoint's address is known beforehand
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

perf_reading_needs = [support, perf_data, pipeline, annotate]
perf_reading = declare_dependency(
  link_with: static_library('reading', 'craft.c', 'reading.c', dependencies: perf_reading_needs),
  dependencies: perf_reading_needs,
)

foreach name : ['reader', 'damage', 'program', 'drill_down']
  test(
    'counters-perf-data-' + name.replace('_', '-'),
    executable(name + '_test', name + '_test.c', dependencies: perf_reading),
    depends: [prof_top, perf_workload],
    kwargs: test_options,
  )
endforeach

test(
  'counters-perf-data-branches',
  executable(
    'branches_test',
    'branches_test.c',
    dependencies: [perf_reading, terminal, dependency('jansson')],
  ),
  depends: [
    prof_top,
    executable('landmarks', 'landmarks.c', link_args: '-no-pie', kwargs: workload_options),
  ],
  kwargs: test_options,
)
