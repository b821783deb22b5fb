agent_lib_sources = files(
  'capture.c',
  'frame_cache.c',
  'interleave.c',
  'interpreter.c',
  'interpreter_agent.c',
  'java_names.c',
  'jruby_names.c',
  'late_read.c',
  'locks/blame_estimate.c',
  'locks/blame_exact.c',
  'locks/blame_weights.c',
  'locks/holder_history.c',
  'locks/metrics.c',
  'lock_poller.c',
  'memory.c',
  'own_tids.c',
  'sums.c',
)

agent_lib = declare_dependency(
  link_with: static_library('agent-lib', agent_lib_sources, dependencies: bpf),
  dependencies: bpf,
)
