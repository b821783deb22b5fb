test(
  'annotate',
  executable('annotate_test', 'annotate_test.c', dependencies: [support, annotate]),
  kwargs: test_options,
)
