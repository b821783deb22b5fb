agent_lib_sources = files(
  'block_stacks.c',
  'blocked_message.c',
  'bpf_reader.c',
  'capture.c',
  'closed_memory.c',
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
  'locks/name_roles.c',
  'locks/runtimes.c',
  'lock_poller.c',
  'memory.c',
  'memory_snapshot.c',
  'own_tids.c',
  'poll_pace.c',
  'postgres_events.c',
  'still_blocked.c',
  'sums.c',
)
if have_bpf
  agent_lib_sources += files('block_maps.c')
endif

agent_lib = declare_dependency(
  link_with: static_library('agent-lib', agent_lib_sources, dependencies: [bpf, process]),
  dependencies: [bpf, process],
)
