# Every test program is declared with these.
test_options = {'protocol': 'tap', 'timeout': 600}

# Programs to profile are built without sanitizers, whatever the rest is built with.
workload_options = {
  'override_options': ['b_sanitize=none', 'optimization=2', 'debug=true'],
  'include_directories': project_root,
}

subdir('support')
subdir('harness')
subdir('workloads')
subdir('base')
subdir('os')
subdir('process')
subdir('unwind')
subdir('profile')
subdir('annotate')
subdir('store')
subdir('report')
subdir('target')
subdir('stack')
subdir('sampler')
subdir('model')
subdir('events')
subdir('deep')
subdir('perf_data')
subdir('fuzz')
subdir('properties')
subdir('tui')
subdir('agents/pthread')
subdir('guest')
subdir('live')
subdir('host')
subdir('agents/jit')
subdir('agents/ruby')
subdir('signal')
subdir('agents/hotspot')
subdir('agents/jruby')
subdir('load')
subdir('faults')
subdir('manual')
