sampler_target = executable(
  'target',
  'target.c',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)
sampler_rig = declare_dependency(
  link_with: static_library('rig', 'rig.c', dependencies: [support, live]),
  dependencies: [support, live],
)

# The emulated guest has a PMU and an older kernel, and is ours to change.
sampler_suites = {'follow': [], 'counters': [], 'count': [], 'time': [], 'limits': [], 'errors': [], 'pmu': ['guest']}
sampler_machine_test = executable('machine_test', 'machine_test.c', dependencies: sampler_rig)
if meson.is_cross_build()
  test(
    'sampler-machine',
    sampler_machine_test,
    depends: sampler_target,
    suite: 'guest',
    kwargs: test_options,
  )
endif

foreach name, suites : sampler_suites
  test(
    'sampler-' + name,
    executable(name + '_test', name + '_test.c', dependencies: sampler_rig),
    depends: sampler_target,
    suite: suites,
    kwargs: test_options,
  )
endforeach

test(
  'sampler-parts',
  executable(
    'parts_test',
    'census_test.c',
    'nap_test.c',
    'stack_top_test.c',
    dependencies: [support, live],
  ),
  kwargs: test_options,
)
test(
  'sampler-old-kernel',
  executable('old_kernel_test', 'old_kernel_test.c', link_args: '-Wl,--wrap=syscall', dependencies: sampler_rig),
  depends: sampler_target,
  kwargs: test_options,
)
