/* One source of a process's names, which is read again and again. */
#pragma once

#include "agents/jit/target.h"
#include "agents/jit/timestamps.h"

struct pt_jit_reader {
    /* Reads what is new. The samples have reached @time; with @last, none will follow. */
    void (*poll)(struct pt_jit_reader *reader, uint64_t time, bool last);
    void (*destroy)(struct pt_jit_reader *reader);
    bool found;     /* it has a file */
    bool inherited; /* it starts with a parent's, which is not worth reading before an exec */
};

/* Each borrows @target. */

/* /tmp/perf-PID.map, which need not be there yet. */
struct pt_jit_reader *pt_jit_map_reader_create(const struct pt_jit_target *target);
void pt_jit_map_reader_describe(struct pt_jit_reader *reader, bool java, bool has_better_source);
bool pt_jit_map_reader_has_names(const struct pt_jit_reader *reader);

/* Polls, even if it looked for its file only a moment ago. */
void pt_jit_map_reader_catch_up(struct pt_jit_reader *reader, uint64_t time);

/* For a forked child's new @reader: it starts with what @parents held at @time. */
void pt_jit_map_reader_inherit(struct pt_jit_reader *reader, const struct pt_jit_reader *parents,
                               uint64_t time);

/* Whether a mapped file's @name is a jitdump's. */
bool pt_jit_is_dump_name(const char *name);

/* NULL, with a warning, if it cannot be had. @started is a moment from the start of the run. */
struct pt_jit_reader *pt_jit_dump_reader_create(const struct pt_jit_target *target,
                                                const struct pt_agent_module *module,
                                                struct pt_jit_moment started);

/* The end of what may be read of a file, with a warning if that is not all of it. */
uint64_t pt_jit_readable_size(struct pt_jit_sink *sink, const struct stat *status);

/* The latest time of what a forked child may have inherited from the ancestor that calls itself
 * @writer. It tells @sink from when on that is unsure. */
uint64_t pt_jit_end_of_inheritance(const struct pt_jit_target *target, uint64_t writer,
                                   struct pt_jit_sink *sink);
