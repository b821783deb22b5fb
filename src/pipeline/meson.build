pipeline_needs = [bpf, process, unwind, profile]
probe_skeleton = []
if have_bpf
  probe_skeleton = custom_target(input: 'host/probe.bpf.c', output: 'probe.skel.h', kwargs: bpf_skeleton)
endif

pipeline = declare_dependency(
  link_with: static_library(
    'pipeline',
    files(
      'accounts.c',
      'call_sites.c',
      'code/method.c',
      'code/occupancy.c',
      'code/sites.c',
      'code/table.c',
      'crew.c',
      'findings.c',
      'host/code_services.c',
      'host/context_ids.c',
      'host/host.c',
      'host/listener.c',
      'host/overflow_services.c',
      'host/probes.c',
      'host/profile_services.c',
      'host/run_services.c',
      'host/shield.c',
      'host/stepping.c',
      'host/target_services.c',
      'mappings.c',
      'mirror.c',
      'moved_code.c',
      'naming.c',
      'pace.c',
      'pipeline.c',
      'queue.c',
      'returns.c',
      'samples.c',
      'short_threads.c',
      'tasks.c',
      'trail.c',
      'user.c',
      'walker.c',
    ),
    probe_skeleton,
    dependencies: pipeline_needs,
  ),
  dependencies: pipeline_needs,
)
