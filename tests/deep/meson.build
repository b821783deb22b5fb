abyss = executable(
  'abyss',
  'abyss.c',
  c_args: ['-fomit-frame-pointer', '-fno-stack-clash-protection'],
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

test(
  'deep',
  executable('deep_test', 'deep_test.c', dependencies: [support, bpf]),
  depends: [prof_top, agent_files, abyss],
  kwargs: test_options,
)
test(
  'deep-parts',
  executable('parts_test', 'gaps_test.c', 'mirror_test.c', dependencies: [support, deep, pipeline]),
  kwargs: test_options,
)
