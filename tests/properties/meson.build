test(
  'properties',
  executable(
    'properties_test',
    'binaries_test.c',
    'files_test.c',
    'limits_test.c',
    'sums_test.c',
    'text_test.c',
    '../store/profiles.c',
    recording_schema[1],
    dependencies: [perf_reading, report_fixture, store],
  ),
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
