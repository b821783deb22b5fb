go_sources = files(
  'agent.c',
  'capture.c',
  'late_read.c',
  'locks.c',
  'program.c',
  'runtime_code_@0@.c'.format(host_machine.cpu_family()),
  'switches.c',
  'waiters.c',
)
if have_bpf
  go_sources += custom_target(input: 'snapshot.bpf.c', output: 'snapshot.skel.h', kwargs: bpf_skeleton)
endif

built_in_agents += declare_dependency(
  link_with: static_library('go-agent', go_sources, dependencies: agent_lib),
  dependencies: agent_lib,
)
