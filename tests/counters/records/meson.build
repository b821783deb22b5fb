test(
  'counters-records-decoder',
  executable('decoder_test', 'decoder_test.c', dependencies: perf_reading),
  kwargs: test_options,
)
