pthread_sources = files(
  'agent.c',
  'blocked_call.c',
  'call_reason.c',
  'futex/wait_reason.c',
  'idleness.c',
  'interposed/level.c',
  'interposed/lock_thread.c',
  'polled/agent.c',
  'polled/poller.c',
  'polling.c',
  'spin_loop.c',
  'sync_libraries.c',
  'thread_states.c',
  'wait_causes.c',
)
if have_bpf
  pthread_sources += [
    files('futex/contested_words.c', 'futex/level.c', 'futex/tracer.c'),
    custom_target(input: 'futex/waits.bpf.c', output: 'waits.skel.h', kwargs: bpf_skeleton),
  ]
endif

built_in_agents += declare_dependency(
  link_with: static_library('pthread-agent', pthread_sources, dependencies: agent_lib),
  dependencies: agent_lib,
)
