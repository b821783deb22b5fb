/* Finds the files that come with prof-top, wherever it was built, installed or copied. */
#pragma once

/* The absolute path of @name among the agents' files, or NULL. The caller frees it. */
char *pt_agent_file(const char *name);
