future_node = executable('node-future', 'future_node.c', kwargs: workload_options)
node_test = executable('node_test', 'node_test.c', dependencies: support)
node_test_options = test_options + {'depends': [prof_top, agent_files, future_node]}

# Without NODE_VERSION, the tests use the node on PATH.
foreach version, suite : {'18': [], '20': 'matrix', '22': 'matrix', '24': 'matrix', '26': []}
  test(
    'agents-node-' + version,
    node_test,
    kwargs: node_test_options + {'suite': suite, 'env': {'NODE_VERSION': version}},
  )
endforeach

if meson.is_cross_build()
  test(
    'agents-node-guest',
    executable('guest_test', 'node_test.c', c_args: '-DEMULATED', dependencies: support),
    kwargs: node_test_options + {'suite': 'guest-runtimes', 'env': {'GUEST_PACKAGES': 'nodejs'}},
  )
endif
