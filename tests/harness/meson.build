test(
  'harness',
  executable('harness_test', 'harness_test.c', dependencies: support),
  depends: executable('failing', 'failing.c', dependencies: [support, dependency('threads')]),
  kwargs: test_options,
)
