abyss = executable(
  'abyss',
  'abyss.c',
  c_args: ['-fomit-frame-pointer', '-fno-stack-clash-protection'],
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

witness = []
if have_bpf
  witness = shared_module(
    'witness',
    'witness.c',
    custom_target(input: 'witness.bpf.c', output: 'witness.skel.h', kwargs: bpf_skeleton),
    name_prefix: '',
    dependencies: libbpf,
    kwargs: workload_options,
  )
endif

test(
  'counters-perf-overflow-deep-stacks',
  executable('deep_stacks_test', 'deep_stacks_test.c', dependencies: [support, bpf]),
  depends: [prof_top, agent_files, abyss, witness],
  kwargs: test_options,
)
test(
  'counters-perf-overflow-gaps',
  executable('gaps_test', 'gaps_test.c', dependencies: [support, overflow, pipeline]),
  kwargs: test_options,
)
