/* Which stretch of time the screen shows. */
#pragma once

#include "src/profile/query.h"

enum pt_time_window {
    PT_WINDOW_10_S,
    PT_WINDOW_60_S, /* older samples are folded, and no longer have a time of their own */
    PT_WINDOW_SINCE_RESET,
    PT_WINDOW_SINCE_START,
    PT_WINDOW_2_S,
    PT_WINDOWS
};

struct pt_span {
    uint64_t from;
    uint64_t to; /* 0 for no span */
};

struct pt_period {
    enum pt_time_window window;
    bool paused;
    bool is_chosen;          /* the window, by the user */
    uint64_t reset;          /* when the user last reset, or 0 */
    struct pt_span observed; /* as of the last refresh that was not paused */
    struct pt_span range;    /* chosen on the timeline; it overrides the window */
};

/* Moves up to the profile's present, unless paused. */
void pt_period_advance(struct pt_period *period, const struct pt_profile *profile);
/* After the last sample, the whole run says more than its end, unless the user chose otherwise. */
void pt_period_end(struct pt_period *period);
void pt_period_next_window(struct pt_period *period);
void pt_period_reset(struct pt_period *period, uint64_t time);

struct pt_span pt_period_window(const struct pt_period *period, enum pt_time_window window);
struct pt_span pt_period_shown(const struct pt_period *period);

/* Seconds from the start of the profile. */
double pt_period_seconds(const struct pt_period *period, uint64_t time);

/* Such as "last 10 s". The caller frees it. */
char *pt_period_describe(const struct pt_period *period);
