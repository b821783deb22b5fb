foreach name : ['java_names', 'locks', 'memory']
  test(
    'agents-lib-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, agent_lib]),
    kwargs: test_options,
  )
endforeach
