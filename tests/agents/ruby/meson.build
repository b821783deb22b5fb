spin_extension = shared_module('spin', 'spin.c', name_prefix: '', kwargs: workload_options)
ruby_scenes = static_library('ruby-scenes', 'scenes.c', dependencies: support)
ruby_options = test_options + {'depends': [prof_top, agent_files, spin_extension]}

ruby_tests = {}
foreach name : ['attach', 'builds', 'calls', 'locks', 'within']
  ruby_tests += {
    name: executable(name + '_test', name + '_test.c', link_with: ruby_scenes, dependencies: support),
  }
endforeach

# The oldest and the newest Ruby: a program, a build as in scenes.h, and the tests to run.
foreach row : [
  [
    'attach',
    '3.1',
    [
      'a_split_reads_right_with_callers_and_lines',
      'without_privileges_threads_read_right_and_are_marked',
      'freed_code_neither_lends_nor_borrows_a_name',
      'the_collectors_time_is_named_and_only_on_its_own_thread',
      'children_that_live_for_a_moment_have_their_methods',
    ],
  ],
  [
    'attach',
    '4.0',
    [
      'an_extension_stands_under_its_ruby_caller_with_or_without_the_lock',
      'modules_defined_methods_deep_stacks_forks_and_ractors',
      'waits_stand_under_the_methods_that_wait',
      'threads_go_by_their_whole_names',
    ],
  ],
  [
    'attach',
    '4.0 eager-yjit mn stripped',
    ['three_threads_and_a_fiber_read_right', 'stacks_are_whole_and_possible_even_with_tiny_calls'],
  ],
  [
    'builds',
    '3.1',
    [
      'the_layout_is_what_the_tool_makes_of_rubys_header',
      'an_unknown_version_gets_native_frames_and_one_note',
    ],
  ],
  ['calls', '3.1', []],
  ['locks', '3.1', ['a_mutex_is_blamed_on_its_sleeping_holder_and_an_old_deadlock_is_named']],
  ['locks', '4.0', ['the_gvl_is_blamed_on_the_method_that_computes']],
  ['within', '4.0', ['a_long_first_call_into_c_gets_its_names']],
]
  test(
    'agents-ruby-@0@-@1@'.format(row[0], row[1].replace(' ', '-')),
    ruby_tests[row[0]],
    args: row[2],
    env: {'PT_RUBY': row[1]},
    kwargs: ruby_options,
  )
endforeach

foreach build : [
  '3.1',
  '3.2',
  '3.3',
  '3.3 eager-yjit mn stripped',
  '3.4.1',
  '3.4',
  '3.4 eager-yjit mn stripped',
  '4.0',
  '4.0 eager-yjit',
  '4.0 eager-yjit mn stripped',
]
  rows = [['attach', []], ['locks', []]]
  # A stripped copy has no standard library.
  if not build.endswith('stripped')
    rows += [['builds', ['rdoc_has_its_ruby_stacks_whole']]]
  endif
  foreach row : rows
    test(
      'agents-ruby-all-@0@-@1@'.format(row[0], build.replace(' ', '-')),
      ruby_tests[row[0]],
      args: row[1],
      env: {'PT_RUBY': build},
      suite: 'matrix',
      kwargs: ruby_options,
    )
  endforeach
endforeach
foreach name : ['builds', 'within']
  test('agents-ruby-all-' + name, ruby_tests[name], suite: 'matrix', kwargs: ruby_options)
endforeach
foreach name : ['attach', 'locks']
  test(
    'agents-ruby-guest-' + name,
    ruby_tests[name],
    env: {'GUEST_PACKAGES': 'ruby'},
    suite: 'guest-runtimes',
    kwargs: ruby_options,
  )
endforeach
test(
  'agents-ruby-kill-often',
  ruby_tests['calls'],
  args: 'they_fall_whenever_and_however_it_is_killed',
  env: ['PT_ROUNDS=200'],
  suite: 'soak',
  depends: [prof_top, agent_files],
  protocol: 'tap',
  timeout: 3600,
)
