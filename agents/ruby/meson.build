ruby_sources = files(
  'agent.c',
  'callees.c',
  'calls.c',
  'frames.c',
  'glance.c',
  'heap.c',
  'launch.c',
  'layout.c',
  'names.c',
  'overflow.c',
  'extension_stacks.c',
  'vm.c',
  'weave.c',
)
if have_bpf
  ruby_sources += custom_target(input: 'stack.bpf.c', output: 'stack.skel.h', kwargs: bpf_skeleton)
endif

built_in_agents += declare_dependency(
  link_with: static_library('ruby-agent', ruby_sources, dependencies: bpf),
  dependencies: bpf,
)
