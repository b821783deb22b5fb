/* Sends the pages of a thread's own stack that prof-top's copy lacks. Async-signal-safe. */
#pragma once

#include "agents/runtime/signal/engine.h"

/* What the copy holds. All zero, it is empty. */
struct pt_sent_pages {
    uint32_t count;  /* in the latest sample's stack */
    uint32_t most;   /* in any sample's */
    uint32_t turn;   /* the latest to be sent again, in case prof-top dropped it */
    uint64_t digest; /* of the latest sample's stack */
    uint64_t fingerprints[PT_MAX_DEEP_PAGES];
};

/* Brings the copy up to date from @sp to @limit; what lies between there and @top is left as it
 * was. @top is a page's end, and at most PT_MAX_DEEP_PAGES above. False if some page was lost. */
bool pt_pages_send(struct pt_sent_pages *sent, uint64_t sp, uint64_t limit, uint64_t top);

/* In the child of a fork, which has no copy yet. */
void pt_pages_forget(struct pt_sent_pages *sent);
