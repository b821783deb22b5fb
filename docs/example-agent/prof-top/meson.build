import('fs').copyfile(agent_header)
