/* The built-in agent for PostgreSQL's waits. It must start after the pthread agent. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_postgres_agent;
