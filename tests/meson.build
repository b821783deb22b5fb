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
subdir('pipeline')
subdir('target')
subdir('jitcode')
subdir('stack')
subdir('tui')
subdir('counters')
subdir('model')
subdir('fuzz')
subdir('properties')
subdir('critical_path')
subdir('agents/lib')
subdir('agents/pthread')
subdir('agents/postgres')
subdir('guest')
subdir('cli')
subdir('data')
subdir('host')
subdir('agents/jit')
subdir('agents/python')
subdir('agents/ruby')
subdir('agents/runtime')
subdir('agents/hotspot')
subdir('agents/node')
subdir('agents/jruby')
subdir('agents/go')
subdir('load')
subdir('faults')
subdir('manual')
subdir('systems')
