test('base', executable('base_test', 'base_test.c', dependencies: support), kwargs: test_options)
