toy_jit = executable(
  'toy',
  'toy.c',
  'toy_code.c',
  link_with: jit_client,
  build_rpath: '$ORIGIN',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)
sgemm = executable('sgemm', 'sgemm.c', dependencies: dependency('dl'), kwargs: workload_options)

test(
  'agents-jit-parsers',
  executable('parsers_test', 'parsers_test.c', dependencies: [jit, support]),
  kwargs: test_options,
)

jit_shares = static_library('shares', 'shares.c', dependencies: support)
foreach name : ['files', 'ijit', 'runtimes']
  test(
    'agents-jit-' + name,
    executable(
      name + '_test',
      name + '_test.c',
      link_with: [jit_shares, jit_client],
      dependencies: support,
    ),
    depends: [prof_top, agent_files, toy_jit, sgemm],
    kwargs: test_options,
  )
endforeach
