hotspot_needs = [base, process, agent_lib, dependency('capstone', include_type: 'system')]
hotspot = declare_dependency(
  link_with: static_library(
    'hotspot-agent',
    files(
      'agent.c',
      'blob.c',
      'bytecodes.c',
      'code_cache.c',
      'frames.c',
      'inlining.c',
      'instruction.c',
      'java_names.c',
      'layout.c',
      'memory.c',
      'methods.c',
      'naming.c',
      'records.c',
      'rehearsal.c',
      'stream.c',
      'unloading.c',
    ),
    dependencies: hotspot_needs,
  ),
  dependencies: hotspot_needs,
)
built_in_agents += hotspot
