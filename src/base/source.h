/* What a source of events implements. The pipeline reads each source on a thread of its own. */
#pragma once

#include "src/base/error.h"
#include "src/base/event.h"

struct pt_sink {
    /* Copies @event, and returns without waiting for anything slow. */
    void (*emit)(struct pt_sink *sink, const struct pt_event *event);

    /* Copies the stacks that were lent, which must be done within the read that emitted them. NULL
     * in a sink that copies everything at once. */
    void (*settle)(struct pt_sink *sink);
};

struct pt_source {
    /* The events describe processes that run on this machine now. Such a source is never made
     * to wait: when the pipeline falls behind, its samples are dropped and counted as lost. */
    bool live;

    /*
     * Emits what has happened since the previous call, in any order, waiting at most about a
     * tenth of a second for it. *horizon becomes a time that no later event will precede, or
     * PT_TIME_END once the source is exhausted. After an error it is not called again.
     */
    struct pt_error *(*read)(struct pt_source *source, struct pt_sink *sink, uint64_t *horizon);

    /* Asks for the end, from any thread: read() then hands over what is left. May be NULL. */
    void (*stop)(struct pt_source *source);

    void (*destroy)(struct pt_source *source);

    /* From any thread: asks that each sample be emitted as soon as it is taken. May be NULL. */
    void (*hurry)(struct pt_source *source);

    /* Memory that stays until destroy(). A sample's stack that lies in it need not be copied. */
    const uint8_t *lasting;
    size_t lasting_size;
};
