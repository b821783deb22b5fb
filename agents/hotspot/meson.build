hotspot_needs = [base, agent_lib, process, unwind]
hotspot_skeleton = []
if have_bpf
  hotspot_skeleton = custom_target(input: 'chunks.bpf.c', output: 'chunks.skel.h', kwargs: bpf_skeleton)
endif
hotspot = declare_dependency(
  link_with: static_library(
    'hotspot-agent',
    'agent.c',
    'blob.c',
    'bytecodes.c',
    'call_sites.c',
    'callers.c',
    'chunk_capture.c',
    'code_cache.c',
    'collector.c',
    'compressed_stream.c',
    'inlining.c',
    'layout.c',
    'locks.c',
    'logical_frames.c',
    'methods.c',
    'nearby_records.c',
    'objects.c',
    'physical_frames.c',
    'stack_chunks.c',
    'stub_names.c',
    'thread_names.c',
    'threads.c',
    'unloading.c',
    'virtual_threads.c',
    'emulation_@0@.c'.format(host_machine.cpu_family()),
    'machine_@0@.c'.format(host_machine.cpu_family()),
    hotspot_skeleton,
    dependencies: hotspot_needs,
  ),
  dependencies: hotspot_needs,
)
built_in_agents += hotspot
