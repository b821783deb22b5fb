test_agents = []
foreach name, flags : {
  'faulty': ['-DVERSIONS_AHEAD=0'],
  'future': ['-DVERSIONS_AHEAD=1'],
  'no_agent': ['-DVERSIONS_AHEAD=0', '-Dpt_agent=misspelt'],
}
  test_agents += shared_module(name, 'faulty.c', name_prefix: '', c_args: flags, kwargs: workload_options)
endforeach

test(
  'host-interface',
  executable('interface_test', 'interface_test.c', dependencies: support),
  depends: [prof_top, agent_files, scenes, test_agents, man_pages],
  kwargs: test_options,
)

foreach language, standard : {'c': 'c99', 'c++': 'c++11'}
  test(
    'host-agent-header-' + standard,
    find_program('gcc'),
    args: ['-x', language, '-std=' + standard, '-pedantic-errors', '-Wall', '-Wextra', '-Werror', '-fsyntax-only', agent_header],
  )
endforeach

test(
  'host-context-ids',
  executable('context_ids_test', 'context_ids_test.c', dependencies: [support, host]),
  kwargs: test_options,
)
