built_in_agents += declare_dependency(
  link_with: static_library('postgres-agent', 'agent.c', 'lock_table.c', dependencies: agent_lib),
  dependencies: agent_lib,
)
