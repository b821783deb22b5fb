sampler_target = executable(
  'target',
  'target.c',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)
sampler_rig = declare_dependency(
  link_with: static_library('rig', 'rig.c', dependencies: [support, perf_source]),
  dependencies: [support, perf_source],
)

# The emulated guest has a PMU and an older kernel, and is ours to change.
sampler_suites = {'follow': [], 'counters': [], 'count': [], 'time': [], 'limits': [], 'errors': [], 'pmu': ['guest']}
sampler_machine_test = executable('machine_test', 'machine_test.c', dependencies: sampler_rig)
if meson.is_cross_build()
  test(
    'counters-perf-machine',
    sampler_machine_test,
    depends: sampler_target,
    suite: 'guest',
    kwargs: test_options,
  )
endif

foreach name, suites : sampler_suites
  test(
    'counters-perf-' + name,
    executable(name + '_test', name + '_test.c', dependencies: sampler_rig),
    depends: sampler_target,
    suite: suites,
    kwargs: test_options,
  )
endforeach

test(
  'counters-perf-drain-timer',
  executable('drain_timer_test', 'drain_timer_test.c', dependencies: [support, perf_source]),
  kwargs: test_options,
)
test(
  'counters-perf-old-kernel',
  executable('old_kernel_test', 'old_kernel_test.c', link_args: '-Wl,--wrap=syscall', dependencies: sampler_rig),
  depends: sampler_target,
  kwargs: test_options,
)

subdir('overflow')
