steady = executable('steady', 'steady.c', dependencies: dependency('threads'), kwargs: workload_options)
fault_options = {'protocol': 'tap', 'timeout': 3600, 'depends': [prof_top, agent_files, scenes, steady]}
kill_test = executable('kill_test', 'kill_test.c', dependencies: support)
hotplug_test = executable('hotplug_test', 'hotplug_test.c', dependencies: support)

test('faults-kill', kill_test, kwargs: fault_options)
test('faults-kill-often', kill_test, env: ['PT_ROUNDS=200'], suite: 'soak', kwargs: fault_options)
test(
  'faults-endurance',
  executable('endurance_test', 'endurance_test.c', dependencies: support),
  suite: 'soak',
  kwargs: fault_options,
)
if meson.is_cross_build()
  test('faults-hotplug', hotplug_test, suite: 'guest', kwargs: fault_options)
endif
