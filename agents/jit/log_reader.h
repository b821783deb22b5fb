/* Finds and follows the logs of a process's iJIT collector. */
#pragma once

#include "agents/jit/calls.h"
#include "agents/jit/inbox.h"
#include "agents/jit/reader.h"

/* Whether a mapped file's @name is such a log's. */
bool pt_jit_is_log_name(const char *name);

/* Adds to @readers those of the target's logs that it lacks, oldest first. @inbox may be NULL. */
void pt_jit_find_logs(const struct pt_jit_target *target, struct pt_jit_inbox *inbox,
                      GPtrArray *readers);

/* NULL unless @reader is a log in which calls are counted. */
struct pt_jit_calls *pt_jit_reader_calls(const struct pt_jit_reader *reader);
