ruby_sources = files(
  'agent.c',
  'callees.c',
  'calls.c',
  'collector.c',
  'extension_stacks.c',
  'fit.c',
  'heap.c',
  'locks.c',
  'machine_code.c',
  'names.c',
  'native_frames.c',
  'start_gate.c',
  'thread_names.c',
  'threads.c',
  'vm.c',
)
if have_bpf
  foreach name : ['blocks', 'stack']
    ruby_sources += custom_target(input: name + '.bpf.c', output: name + '.skel.h', kwargs: bpf_skeleton)
  endforeach
endif

ruby_needs = [agent_lib, dependency('capstone', include_type: 'system')]
built_in_agents += declare_dependency(
  link_with: static_library('ruby-agent', ruby_sources, dependencies: ruby_needs),
  dependencies: ruby_needs,
)
