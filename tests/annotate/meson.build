test(
  'annotate-annotation',
  executable('annotation_test', 'annotation_test.c', dependencies: [support, annotate]),
  kwargs: test_options,
)
