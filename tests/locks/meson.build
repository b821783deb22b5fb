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
foreach name : ['manners', 'plights']
  lock_workloads += executable(
    name,
    name + '.c',
    name == 'plights' ? channel_sources : [],
    dependencies: dependency('threads'),
    kwargs: workload_options,
  )
endforeach

test(
  'locks-preloaded',
  executable('preloaded_test', 'preloaded_test.c', dependencies: support),
  depends: [prof_top, agent_files, lock_workloads],
  kwargs: test_options,
)
test(
  'channel',
  executable('channel_test', 'channel_test.c', channel_sources, dependencies: support),
  kwargs: test_options,
)
