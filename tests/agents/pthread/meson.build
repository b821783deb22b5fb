contend = executable(
  'contend',
  'contend.c',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

# Built by hand, so that the project needs no C++ compiler for anything else.
cxx = find_program('g++', required: false)
std_mutex = []
if cxx.found() and not meson.is_cross_build()
  std_mutex = custom_target(
    input: 'std_mutex.cc',
    output: 'std_mutex',
    command: [cxx, '-O2', '-g', '-pthread', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true,
  )
endif

lock_workloads = [contend, std_mutex]
foreach name : ['lock_semantics', 'hard_cases', 'nested_locks']
  lock_workloads += executable(
    name,
    name + '.c',
    name == 'hard_cases' ? channel_sources : [],
    dependencies: dependency('threads'),
    kwargs: workload_options,
  )
endforeach

test(
  'agents-pthread-preloaded_locks',
  executable('preloaded_locks_test', 'preloaded_locks_test.c', dependencies: support),
  depends: [prof_top, agent_files, lock_workloads],
  kwargs: test_options,
)
test(
  'channel',
  executable('channel_test', 'channel_test.c', channel_sources, dependencies: support),
  kwargs: test_options,
)

phases_options = workload_options + {'c_args': '-fopenmp', 'dependencies': dependency('threads')}
phases = [executable('phases', 'phases.c', link_args: '-fopenmp', kwargs: phases_options)]

# libomp also answers the calls that GCC makes.
if cc.links('int main(void) { return 0; }', args: '-l:libomp.so.5', name: 'libomp')
  phases += executable('phases-libomp', 'phases.c', link_args: '-l:libomp.so.5', kwargs: phases_options)
endif

run_phases = static_library('run_phases', 'run_phases.c', dependencies: support)

foreach name, needs : {
  'waiting': [support],
  'screen': [terminal, store],
  'soak': [support],
}
  test(
    'agents-pthread-' + name,
    executable(name + '_test', name + '_test.c', link_with: run_phases, dependencies: needs),
    depends: [prof_top, agent_files, phases],
    suite: name == 'soak' ? 'soak' : [],
    kwargs: test_options,
  )
endforeach

foreach name : ['blocked_call', 'idleness', 'spin_loop', 'wait_causes', 'wait_reason']
  test(
    'agents-pthread-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, built_in_agents]),
    kwargs: test_options,
  )
endforeach

if not have_bpf
  subdir_done()
endif

states = executable('states', 'states.c', dependencies: dependency('threads'), kwargs: workload_options)
test(
  'agents-pthread-states',
  executable('states_test', 'states_test.c', dependencies: [support, store]),
  depends: [prof_top, agent_files, states],
  kwargs: test_options,
)

waits = executable('waits', 'waits.c', dependencies: dependency('threads'), kwargs: workload_options)

rustc = find_program('rustc', required: false)
rust_mutex = []
if rustc.found() and not meson.is_cross_build()
  rust_mutex = custom_target(
    input: 'mutex.rs',
    output: 'rust_mutex',
    command: [rustc, '-O', '--edition=2021', '--crate-name=mutex', '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true,
  )
endif

traced_needs = [support, bpf, dependency('jansson')]
traced = declare_dependency(
  link_with: static_library('traced', 'traced.c', dependencies: traced_needs),
  dependencies: traced_needs,
)

test(
  'agents-pthread-attached_locks',
  executable('attached_locks_test', 'attached_locks_test.c', dependencies: traced),
  depends: [prof_top, agent_files, waits, rust_mutex, contend, std_mutex],
  kwargs: test_options,
)
test(
  'agents-pthread-deadlock',
  executable('deadlock_test', 'deadlock_test.c', dependencies: traced),
  depends: [prof_top, waits],
  suite: 'guest',
  kwargs: test_options,
)

deadlocks = executable(
  'deadlocks',
  'deadlocks.c',
  c_args: '-O0',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

lock_kinds = [executable('home_made', 'home_made.c', dependencies: dependency('threads'), kwargs: workload_options)]
foreach source, build : {
  'library_locks.cc': [cxx, '-labsl_synchronization', '-ltbb'],
  'musl_locks.c': [find_program('musl-gcc', required: false), '-lc', '-lm'],
}
  if build[0].found() and not meson.is_cross_build()
    lock_kinds += custom_target(
      input: source,
      output: source.split('.')[0],
      command: [build[0], '-O2', '-g', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@', build[1], build[2]],
      depend_files: 'contest.h',
    )
  endif
endforeach

# The ordinary suite runs the tests that are named here, and soak runs all.
foreach name, core : {
  'deadlock_report': ['as_an_ordinary_user'],
  'lock_kinds': ['root_sees_each_lock_with_its_name', 'a_runtime_whose_locks_are_not_followed_never_has_none'],
}
  program = executable(name + '_test', name + '_test.c', dependencies: [traced, terminal])
  needs = [prof_top, agent_files, name == 'lock_kinds' ? lock_kinds : deadlocks]
  test('agents-pthread-' + name, program, args: core, depends: needs, kwargs: test_options)
  test('agents-pthread-' + name + '-all', program, suite: 'soak', depends: needs, kwargs: test_options)
endforeach
