node_needs = [base, agent_lib, process, unwind]
node = declare_dependency(
  link_with: static_library(
    'node-agent',
    'agent.c',
    'builtins.c',
    'checkpoints.c',
    'code.c',
    'collections.c',
    'frame_rule_' + host_machine.cpu_family() + '.c',
    'frames.c',
    'functions.c',
    'heap.c',
    'layout.c',
    'native_frames.c',
    'positions.c',
    'probation.c',
    'records.c',
    'scripts.c',
    'sites.c',
    'v8.c',
    'workers.c',
    dependencies: node_needs,
  ),
  dependencies: node_needs,
)
built_in_agents += node
