jruby_test = executable(
  'jruby_test',
  'jruby_test.c',
  dependencies: [support, jruby, dependency('jansson')],
)
test(
  'agents-jruby',
  jruby_test,
  args: [
    'mangled_names_are_decoded',
    'damaged_records_give_no_counts',
    'samples_read_3_to_1_under_ruby_names',
    'counts_are_live_and_jruby_outlives_prof_top',
  ],
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
test('agents-jruby-all', jruby_test, suite: 'matrix', depends: [prof_top, agent_files], kwargs: test_options)
