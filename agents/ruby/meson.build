ruby_sources = files(
  'agent.c',
  'callees.c',
  'calls.c',
  'extension_gvl.c',
  'extension_stacks.c',
  'heap.c',
  'locks.c',
  'names.c',
  'native_frames.c',
  'start_gate.c',
  'vm.c',
)
if have_bpf
  ruby_sources += custom_target(input: 'stack.bpf.c', output: 'stack.skel.h', kwargs: bpf_skeleton)
endif

built_in_agents += declare_dependency(
  link_with: static_library('ruby-agent', ruby_sources, dependencies: agent_lib),
  dependencies: agent_lib,
)
