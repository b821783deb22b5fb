foreach name : ['bounds', 'derived', 'either_context', 'formula', 'log', 'oracle', 'query']
  test(
    'profile-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, profile]),
    kwargs: test_options,
  )
endforeach
