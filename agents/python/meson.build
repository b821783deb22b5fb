python_sources = files(
  'agent.c',
  'codes.c',
  'command.c',
  'correction.c',
  'gil.c',
  'line_table.c',
  'loop_variables.c',
  'native_frames.c',
  'objects.c',
  'pairing.c',
  'scopes.c',
  'source_files.c',
  'thread_names.c',
  'vm.c',
  'walk.c',
)
if have_bpf
  foreach name : ['blocks', 'stack']
    python_sources += custom_target(input: name + '.bpf.c', output: name + '.skel.h', kwargs: bpf_skeleton)
  endforeach
endif

python_agent = declare_dependency(
  link_with: static_library('python-agent', python_sources, dependencies: agent_lib),
  dependencies: agent_lib,
)
built_in_agents += python_agent
