abyss = executable(
  'abyss',
  'abyss.c',
  c_args: ['-fomit-frame-pointer', '-fno-stack-clash-protection'],
  dependencies: dependency('threads'),
  kwargs: workload_options,
)
