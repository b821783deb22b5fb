test(
  'agents-postgres-waits',
  executable('waits_test', 'waits_test.c', dependencies: support),
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
