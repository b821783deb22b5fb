host_needs = [bpf, stack]
probe_skeleton = []
if have_bpf
  probe_skeleton = custom_target(input: 'probe.bpf.c', output: 'probe.skel.h', kwargs: bpf_skeleton)
endif

host = declare_dependency(
  link_with: static_library(
    'host',
    'code_services.c',
    'context_ids.c',
    'crash_guard.c',
    'host.c',
    'hosted_agent.c',
    'listener.c',
    'lock_waits.c',
    'overflow_services.c',
    'probes.c',
    'profile_services.c',
    'run_services.c',
    'stack_services.c',
    'stepping.c',
    'target_services.c',
    'unseen_locks.c',
    'wait_services.c',
    probe_skeleton,
    dependencies: host_needs,
  ),
  dependencies: host_needs,
)
