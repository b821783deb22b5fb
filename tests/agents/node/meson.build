future_node = executable('node-future', 'future_node.c', kwargs: workload_options)
node_test = executable('node_test', 'node_test.c', dependencies: support)
node_test_options = test_options + {'depends': [prof_top, agent_files, future_node]}

# Without NODE_VERSION, the tests use the node on PATH.
foreach version : ['18', '20', '22', '24', '26']
  test(
    'agents-node-all-' + version,
    node_test,
    kwargs: node_test_options + {'suite': 'matrix', 'env': {'NODE_VERSION': version}},
  )
endforeach

foreach version, names : {
  '18': ['optimised_code_shows_what_was_inlined', 'replaced_code_lends_no_name_at_a_low_rate'],
  '26': [
    'the_second_tier_is_read_without_privileges',
    'native_code_stands_under_its_caller',
    'replaced_code_lends_no_name_at_a_low_rate',
    'a_launched_worker_has_its_name_and_its_functions',
    'the_functions_of_a_node_that_ended_unread_are_marked_unknown',
    'an_unknown_v8_gets_native_frames_and_a_note',
    'a_heap_that_is_overwritten_and_then_gone_does_no_harm',
  ],
}
  test(
    'agents-node-' + version,
    node_test,
    args: names,
    kwargs: node_test_options + {'env': {'NODE_VERSION': version}},
  )
endforeach

if meson.is_cross_build()
  test(
    'agents-node-guest',
    executable('guest_test', 'node_test.c', c_args: '-DEMULATED', dependencies: support),
    kwargs: node_test_options + {'suite': 'guest-runtimes', 'env': {'GUEST_PACKAGES': 'nodejs'}},
  )
endif
