test(
  'jitcode-table',
  executable('table_test', 'table_test.c', dependencies: [support, jitcode]),
  kwargs: test_options,
)
