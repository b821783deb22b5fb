foreach name : ['attach', 'command', 'counters', 'stuck', 'threads']
  test(
    'cli-' + name,
    executable(name + '_test', name + '_test.c', dependencies: support),
    depends: [prof_top, agent_files, renames, scenes, scene_plugins, word_count],
    kwargs: test_options,
  )
endforeach
foreach name : ['flight_recorder', 'programs']
  test(
    'cli-' + name,
    executable(name + '_test', name + '_test.c', dependencies: support),
    depends: [prof_top, agent_files, on_cue],
    kwargs: test_options,
  )
endforeach
