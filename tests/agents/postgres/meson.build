test(
  'agents-postgres-waits',
  executable('waits_test', 'waits_test.c', dependencies: support),
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
test(
  'agents-postgres-events',
  executable('events_test', 'events_test.c', dependencies: [support, agent_lib]),
  kwargs: test_options,
)
