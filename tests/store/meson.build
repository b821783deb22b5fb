test(
  'store-recording',
  executable(
    'recording_test',
    ['recording_test.c', 'profiles.c', recording_schema[1]],
    dependencies: [support, store],
  ),
  kwargs: test_options,
)
test(
  'store-record',
  executable('record_test', 'record_test.c', dependencies: support),
  depends: [prof_top, agent_files, executable('spinner', 'spinner.c', kwargs: workload_options)],
  kwargs: test_options,
)
test(
  'store-released',
  executable('released_test', 'released_test.c', dependencies: [support, dependency('jansson')]),
  depends: prof_top,
  kwargs: test_options,
)
test(
  'store-compaction',
  executable('compaction_test', ['compaction_test.c', recording_schema[1]], dependencies: [support, store]),
  kwargs: test_options,
)
