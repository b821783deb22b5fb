/* Events that a launched command and its descendants report of themselves. */
#pragma once

#include "src/base/source.h"

struct pt_feed {
    /* Emits what has come, without waiting. Returns a time that no later event will precede. */
    uint64_t (*drain)(struct pt_feed *feed, struct pt_sink *sink);

    /* Emits the notes that sum the run up. */
    void (*conclude)(struct pt_feed *feed, struct pt_sink *sink);

    /* Whether any process may still report, even one that has not been heard of. */
    bool (*has_reporters)(struct pt_feed *feed);

    /* Why the process cannot report; NULL if nothing is known to keep it from that. */
    struct pt_error *(*explain_silence)(struct pt_feed *feed, uint32_t pid);

    void (*destroy)(struct pt_feed *feed);
};
