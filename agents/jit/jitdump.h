/* Parses jitdump files, as tools/perf/Documentation/jitdump-specification.txt in Linux has them. */
#pragma once

#include "agents/jit/sink.h"
#include "agents/jit/timestamps.h"

struct pt_jitdump {
    struct pt_jit_sink sink;

    /* The caller's to set. Without .timed, nothing is known of the samples' clock. */
    bool timed;
    struct pt_jit_moment first; /* these two only when live; the second after every record */
    struct pt_jit_moment latest;
    uint64_t until; /* later records are left out */

    enum {
        PT_JITDUMP_HEADER,
        PT_JITDUMP_RECORDS,
        PT_JITDUMP_LOST, /* looking for a record, after damage */
        PT_JITDUMP_REFUSED,
    } stage;
    uint64_t offset; /* of what comes next */
    uint32_t pid;
    bool in_ticks;
    bool our_machine;
    int line_bias; /* -1 until it is known */

    GBytes *lines; /* records that wait for their load; or NULL */
    GBytes *unwinding;
};

void pt_jitdump_init(struct pt_jitdump *dump, struct pt_jit_sink sink);
void pt_jitdump_deinit(struct pt_jitdump *dump);

/* Takes the whole records, and returns their length. @user is the struct above. */
size_t pt_jitdump_take(void *user, const uint8_t *bytes, size_t size);

/* The file ends with these bytes, which were not taken. */
void pt_jitdump_end(struct pt_jitdump *dump, const uint8_t *bytes, size_t size);
