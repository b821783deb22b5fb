/* What each stream of samples last reported, so that running totals can become increments. */
#pragma once

#include <stdint.h>

#define PT_EVERY_THREAD UINT32_MAX

struct pt_stream_totals {
    uint64_t time;
    uint64_t enabled;
    uint64_t running;
    uint64_t count;
    uint64_t period; /* that the latest sample gave */
    uint64_t losses; /* the decoder's, at the latest sample */
};

struct pt_running_totals;

struct pt_running_totals *pt_running_totals_create(void);
void pt_running_totals_destroy(struct pt_running_totals *totals);

/* The totals of event @id in thread @tid as of a sample at @time; zero when first asked for. */
struct pt_stream_totals *pt_running_totals_find(struct pt_running_totals *totals, uint64_t id,
                                                uint32_t tid, uint64_t time);

/* Forgets those kept under PT_EVERY_THREAD. The others go with their threads. */
void pt_running_totals_forget_id(struct pt_running_totals *totals, uint64_t id);

/* Other rings may still hold samples of a thread that exits, so it is forgotten in two steps. */
void pt_running_totals_mark_exit(struct pt_running_totals *totals, uint32_t tid, uint64_t time);
void pt_running_totals_settle(struct pt_running_totals *totals, uint64_t horizon);
