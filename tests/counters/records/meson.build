foreach name : ['decoder', 'hardware_fields']
  test(
    'counters-records-' + name.replace('_', '-'),
    executable(name + '_test', name + '_test.c', dependencies: perf_reading),
    kwargs: test_options,
  )
endforeach
