model_wraps = []
foreach name : [
  'close',
  'g_dir_close',
  'g_dir_open',
  'g_dir_read_name',
  'g_file_get_contents',
  'ioctl',
  'pt_ring_read',
  'read',
  'syscall',
  'uname',
]
  model_wraps += '-Wl,--wrap=' + name
endforeach

# Whatever links this runs on the CPU that its environment names; see settings.h.
pmu_model = declare_dependency(
  link_whole: static_library(
    'model',
    'amd.c',
    'arm.c',
    'cpu.c',
    'driver.c',
    'event.c',
    'files.c',
    'intel.c',
    'intel_rules.c',
    'readings.c',
    'records.c',
    'schedule.c',
    'settings.c',
    'uncore.c',
    dependencies: perf_source,
  ),
  link_args: model_wraps,
  dependencies: perf_source,
)

# All that a test which runs prof-top-model depends on. The program seeks its agents beside itself.
prof_top_model = [
  executable(
    'prof-top-model',
    'workloads.c',
    objects: prof_top.extract_all_objects(recursive: false),
    dependencies: [pmu_model, prof_top_needs],
    link_args: '-Wl,--wrap=pt_workload_create,--wrap=pt_loop_add,--wrap=pt_loop_multiply'
    + ',--wrap=pt_loop_branch,--wrap=pt_loop_chase',
    link_depends: custom_target(output: 'agents', command: ['ln', '-sfn', '../../agents', '@OUTPUT@']),
  ),
  agent_files,
]

model_rig = declare_dependency(
  link_with: static_library('rig', 'rig.c', dependencies: support),
  dependencies: support,
)

test(
  'model-doctor',
  executable('doctor_test', 'doctor_test.c', dependencies: [model_rig, counter_check]),
  depends: prof_top_model,
  kwargs: test_options,
)

alternate = []
foreach name, link_args : {'alternate': [], 'alternate-static': ['-static']}
  alternate += executable(
    name,
    'alternate.c',
    link_args: link_args,
    dependencies: dependency('threads'),
    kwargs: workload_options,
  )
endforeach
recorded_needs = [model_rig, dependency('jansson')]
recorded = declare_dependency(
  link_with: static_library('recorded', 'recorded.c', dependencies: recorded_needs),
  dependencies: recorded_needs,
)

# libpfm4 is built with the tables of one architecture, and the rules are mostly x86's.
foreach name : ['attribution', 'sets'] + (host_machine.cpu_family() == 'x86_64' ? ['rules'] : [])
  test(
    'model-' + name,
    executable(name + '_test', name + '_test.c', dependencies: recorded),
    depends: [prof_top, prof_top_model, alternate, sampler_target],
    suite: name == 'sets' ? 'matrix' : [],
    kwargs: test_options,
  )
endforeach

if host_machine.cpu_family() == 'x86_64'
  test(
    'model-topdown',
    executable('topdown_test', 'topdown_test.c', 'pipelines.c', dependencies: [recorded, terminal]),
    depends: [
      prof_top,
      prof_top_model,
      alternate,
      executable('turns', 'turns.c', link_args: '-static', kwargs: workload_options),
    ],
    kwargs: test_options,
  )
endif

test(
  'model-records',
  executable('records_test', 'records_test.c', dependencies: [recorded, store, terminal]),
  depends: [prof_top, prof_top_model, alternate],
  kwargs: test_options,
)

test(
  'model-time',
  executable('time_test', 'time_test.c', dependencies: [sampler_rig, pmu_model]),
  depends: sampler_target,
  kwargs: test_options,
)

test(
  'model-stat',
  executable('stat_test', 'stat_test.c', 'pipelines.c', dependencies: [model_rig, counted]),
  depends: [prof_top_model, counted_workload],
  kwargs: test_options,
)
