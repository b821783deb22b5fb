test(
  'load',
  executable('load_test', 'load_test.c', dependencies: support),
  depends: [prof_top, agent_files, scenes, contend],
  kwargs: test_options,
)
swap = executable('swap', 'swap.c', dependencies: dependency('dl'), kwargs: workload_options)
test(
  'gaps',
  executable('gaps_test', 'gaps_test.c', dependencies: support),
  depends: [prof_top, agent_files, sampler_target, swap, scene_plugins],
  kwargs: test_options,
)
test(
  'load-runtimes',
  executable('runtimes_test', 'runtimes_test.c', dependencies: support),
  depends: [prof_top, agent_files],
  suite: 'matrix',
  kwargs: test_options,
)
