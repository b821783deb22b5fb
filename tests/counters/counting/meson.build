counted_workload = executable(
  'workload',
  'workload.c',
  link_args: '-no-pie',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

counted_needs = [support, dependency('jansson')]
counted = declare_dependency(
  link_with: static_library('counted', 'counted.c', dependencies: counted_needs),
  dependencies: counted_needs,
)

foreach name : ['attach', 'launch']
  test(
    'counters-counting-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [counted, os]),
    depends: [prof_top, counted_workload],
    kwargs: test_options,
  )
endforeach

test(
  'counters-counting-scaling',
  executable('scaling_test', 'scaling_test.c', dependencies: [support, counting]),
  kwargs: test_options,
)
