scripted = declare_dependency(
  link_with: static_library('script', 'script.c', dependencies: [support, pipeline]),
  dependencies: [support, pipeline],
)
test(
  'pipeline-optional_parts',
  executable('optional_parts_test', 'optional_parts_test.c', dependencies: [scripted, store]),
  kwargs: test_options,
)
test(
  'pipeline-shared_walks',
  executable('shared_walks_test', 'shared_walks_test.c', dependencies: scripted),
  kwargs: test_options,
)
