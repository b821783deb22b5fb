foreach name : ['bounds', 'branches', 'common_frames', 'derived', 'formula', 'locks', 'log', 'oracle', 'query']
  test(
    'profile-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, profile]),
    kwargs: test_options,
  )
endforeach
