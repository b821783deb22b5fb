hotspot_needs = [base, agent_lib, process, dependency('capstone', include_type: 'system')]
hotspot = declare_dependency(
  link_with: static_library(
    'hotspot-agent',
    files(
      'agent.c',
      'blob.c',
      'bytecodes.c',
      'code_cache.c',
      'physical_frames.c',
      'inlining.c',
      'instruction.c',
      'layout.c',
      'methods.c',
      'logical_frames.c',
      'nearby_records.c',
      'rehearsal.c',
      'compressed_stream.c',
      'unloading.c',
    ),
    dependencies: hotspot_needs,
  ),
  dependencies: hotspot_needs,
)
built_in_agents += hotspot
