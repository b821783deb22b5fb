foreach name : ['deep_copy', 'last_stack']
  test(
    'stack-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, stack]),
    kwargs: test_options,
  )
endforeach
