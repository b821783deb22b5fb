executable('recording_open', 'recording_open.c', dependencies: store)
executable('unwind_step', 'unwind_step.c', dependencies: capture)
executable('sample_cost', 'sample_cost.c', dependencies: perf_source)
executable('week', 'week.c', dependencies: profile)

# Each of the many modules is linked from this, to get a build id of its own.
sized_module = static_library('sized-module', 'workloads/sized.c', kwargs: workload_options)
executable(
  'sized',
  objects: sized_module.extract_all_objects(recursive: false),
  dependencies: [dependency('dl'), dependency('threads')],
  kwargs: workload_options,
)
executable('churn', 'workloads/churn.c', dependencies: dependency('threads'), kwargs: workload_options)
executable('faults', 'workloads/faults.c', kwargs: workload_options)
executable('lock_cost', 'lock_cost.c', dependencies: [base, dependency('dl')])
import('fs').copyfile('switch_cost')
import('fs').copyfile('ruby_cost')
executable('jit_methods', 'jit_methods.c', jit_collector_sources, dependencies: [jit, pipeline])
executable('depth_cost', 'depth_cost.c', dependencies: base)
executable('many_cores', 'many_cores.c', link_args: '-Wl,--wrap=pt_worker_pool_run', dependencies: [perf_data, pipeline])
