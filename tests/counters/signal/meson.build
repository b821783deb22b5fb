test(
  'counters-signal-records',
  executable('records_test', 'records_test.c', dependencies: [support, signal_source]),
  kwargs: test_options,
)
