hotspot_needs = [base, agent_lib, process, unwind]
hotspot = declare_dependency(
  link_with: static_library(
    'hotspot-agent',
    'agent.c',
    'blob.c',
    'bytecodes.c',
    'code_cache.c',
    'physical_frames.c',
    'inlining.c',
    'layout.c',
    'locks.c',
    'objects.c',
    'threads.c',
    'methods.c',
    'logical_frames.c',
    'nearby_records.c',
    'compressed_stream.c',
    'unloading.c',
    dependencies: hotspot_needs,
  ),
  dependencies: hotspot_needs,
)
built_in_agents += hotspot
