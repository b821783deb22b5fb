sampler_target = executable(
  'target',
  'target.c',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)
sampler_rig = declare_dependency(
  link_with: static_library('rig', 'cpu_wide_rig.c', 'rig.c', dependencies: [support, perf_source]),
  dependencies: [support, perf_source],
)

# The emulated guest has a PMU and an older kernel, and is ours to change.
sampler_suites = {'follow': [], 'counters': [], 'count': [], 'time': [], 'limits': [], 'errors': [], 'pmu': ['guest']}
if have_bpf
  sampler_suites += {'cpu_wide': []}
endif
foreach name, suite : {'machine': 'guest', 'side_band': 'guest', 'cgroup': 'guest', 'many_cpus': 'guest-many-cpus'}
  program = executable(name + '_test', name + '_test.c', dependencies: sampler_rig)
  if meson.is_cross_build()
    test('counters-perf-' + name, program, depends: [sampler_target, prof_top], suite: suite, kwargs: test_options)
  endif
endforeach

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
