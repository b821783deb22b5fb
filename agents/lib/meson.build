agent_lib_sources = files(
  'java_names.c',
  'jruby_names.c',
  'memory.c',
)

agent_lib = declare_dependency(
  link_with: static_library('agent-lib', agent_lib_sources, dependencies: bpf),
  dependencies: bpf,
)
