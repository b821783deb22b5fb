spin_extension = shared_module('spin', 'spin.c', name_prefix: '', kwargs: workload_options)

ruby_tests = {}
foreach name : ['sampled', 'calls', 'locks']
  ruby_tests += {name: executable(name + '_test', name + '_test.c', dependencies: support)}
  test(
    'agents-ruby-' + name,
    ruby_tests[name],
    args: name == 'locks' ? 'a_mutex_is_blamed_on_its_sleeping_holder_and_an_old_deadlock_is_named' : [],
    depends: [prof_top, agent_files, spin_extension],
    kwargs: test_options,
  )
endforeach
test(
  'agents-ruby-locks-all',
  ruby_tests['locks'],
  suite: 'soak',
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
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
