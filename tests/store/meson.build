test(
  'store',
  executable(
    'store_test',
    ['store_test.c', 'profiles.c', recording_schema[1]],
    dependencies: [support, store],
  ),
  kwargs: test_options,
)
test(
  'record',
  executable('record_test', 'record_test.c', dependencies: support),
  depends: [prof_top, agent_files, executable('spinner', 'spinner.c', kwargs: workload_options)],
  kwargs: test_options,
)
