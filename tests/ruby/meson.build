spin_extension = shared_module('spin', 'spin.c', name_prefix: '', kwargs: workload_options)

foreach name : ['sampled', 'calls']
  test(
    'ruby-' + name,
    executable(name + '_test', name + '_test.c', dependencies: support),
    depends: [prof_top, agent_files, spin_extension],
    kwargs: test_options,
  )
endforeach
