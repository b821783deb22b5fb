foreach name : ['java_names', 'lock_poller', 'locks', 'memory', 'memory_snapshot']
  test(
    'agents-lib-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, agent_lib]),
    kwargs: test_options,
  )
endforeach

toy_args = ['-fno-optimize-sibling-calls']
toys = [
  shared_module('toy', 'toy.c', name_prefix: '', c_args: toy_args + '-DVERSION=1', kwargs: workload_options),
]
foreach version : ['1', '2', '3']
  toys += executable('toy' + version, 'toy.c', c_args: toy_args + ('-DVERSION=' + version), kwargs: workload_options)
endforeach

# A loaded file cannot reach the sanitizers that are linked into prof-top, so it has its own objects.
toy_agent_sources = files('toy_agent.c', '../../../src/base/error.c') + bpf_sources
foreach name : ['base/int_map', 'base/text', 'os/blocked_thread', 'os/procfs', 'os/sysfs', 'os/system']
  toy_agent_sources += files('../../../src' / name + '.c')
endforeach
foreach name : ['block_stacks', 'bpf_reader', 'capture', 'closed_memory', 'frame_cache', 'interleave', 'interpreter', 'interpreter_agent', 'late_read', 'lock_poller', 'memory', 'memory_snapshot', 'own_tids', 'poll_pace', 'still_blocked']
  toy_agent_sources += files('../../../agents/lib' / name + '.c')
endforeach
if have_bpf
  toy_agent_sources += custom_target(input: 'toy_stack.bpf.c', output: 'toy_stack.skel.h', kwargs: bpf_skeleton)
endif
toy_agent = shared_module(
  'agent',
  toy_agent_sources,
  name_prefix: '',
  c_args: bpf_args,
  link_args: '-Wl,--no-undefined',
  dependencies: [base_needs, libbpf],
  kwargs: workload_options,
)

test(
  'agents-lib-interpreter-agent',
  executable('interpreter_agent_test', 'interpreter_agent_test.c', dependencies: [support, bpf]),
  depends: [prof_top, agent_files, toys, toy_agent, witness],
  kwargs: test_options,
)
