/* Where the parsers put what they find in one of a process's files. */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

/* A time before every sample, for code that was there when we came. */
#define PT_JIT_LONG_AGO 1

struct pt_jit_sink {
    struct pt_agent_host *host;
    struct pt_agent_process *process;
    const char *path; /* for messages */
    bool warned;
    uint64_t unsure_from; /* later code may not be this process's; 0 if all is */
};

/* Says "PATH TEXT". Only a file's first fault is told, so that a bad one cannot flood the notes. */
void pt_jit_warn(struct pt_jit_sink *sink, const char *remedy, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Declares @code, with what its name says about its frame. */
void pt_jit_declare(const struct pt_jit_sink *sink, struct pt_agent_code code);
void pt_jit_move(const struct pt_jit_sink *sink, uint64_t from, uint64_t to, uint64_t size,
                 uint64_t time);
