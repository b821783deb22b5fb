test(
  'agents-jruby',
  executable('jruby_test', 'jruby_test.c', dependencies: [support, jruby, dependency('jansson')]),
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
