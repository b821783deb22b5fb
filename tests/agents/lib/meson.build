test(
  'agents-lib-locks',
  executable('locks_test', 'locks_test.c', dependencies: [support, agent_lib]),
  kwargs: test_options,
)
