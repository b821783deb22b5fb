test(
  'counters-threads',
  executable('threads_test', 'stack_top_test.c', 'thread_list_test.c', dependencies: [support, thread_list]),
  kwargs: test_options,
)
