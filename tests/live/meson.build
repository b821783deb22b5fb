foreach name : ['attach', 'command', 'counters', 'stuck']
  test(
    'live-' + name,
    executable(name + '_test', name + '_test.c', dependencies: support),
    depends: [prof_top, agent_files, scenes, scene_plugins],
    kwargs: test_options,
  )
endforeach
