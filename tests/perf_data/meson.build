executable(
  'perf_workload',
  'workload.c',
  c_args: ['-fno-omit-frame-pointer', '-fno-optimize-sibling-calls'],
  link_args: '-no-pie', # so that a breakpoint's address is known beforehand
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

foreach name : ['decoder', 'reader', 'damage', 'program', 'drill_down']
  program = executable(
    name + '_test',
    name + '_test.c',
    'craft.c',
    'reading.c',
    dependencies: [support, perf_data, pipeline, annotate],
  )
  test('perf_data_' + name, program, kwargs: test_options)
endforeach
