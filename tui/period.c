#include "tui/period.h"

#include "src/base/text.h"

static const unsigned window_seconds[PT_WINDOWS] = {
    [PT_WINDOW_2_S] = 2,
    [PT_WINDOW_10_S] = 10,
    [PT_WINDOW_60_S] = 60,
};

void pt_period_advance(struct pt_period *period, const struct pt_profile *profile)
{
    if (!period->paused)
        period->observed = (struct pt_span){pt_profile_start(profile), pt_profile_end(profile) + 1};
}

void pt_period_end(struct pt_period *period)
{
    if (!period->is_chosen && !period->paused)
        period->window = period->reset ? PT_WINDOW_SINCE_RESET : PT_WINDOW_SINCE_START;
}

void pt_period_next_window(struct pt_period *period)
{
    period->is_chosen = true;
    if (!period->range.to)
        period->window = (period->window + 1) % PT_WINDOWS;
    if (period->window == PT_WINDOW_SINCE_RESET && !period->reset)
        period->window = PT_WINDOW_SINCE_START;
    period->range = (struct pt_span){0};
}

void pt_period_reset(struct pt_period *period, uint64_t time)
{
    period->reset = time;
    period->paused = false;
    period->range = (struct pt_span){0};
    if (period->window == PT_WINDOW_SINCE_START)
        period->window = PT_WINDOW_SINCE_RESET;
}

struct pt_span pt_period_window(const struct pt_period *period, enum pt_time_window window)
{
    struct pt_span span = period->observed;
    uint64_t length = window_seconds[window] * PT_SECOND;

    if (length && span.to - span.from > length)
        span.from = span.to - length;
    if (window != PT_WINDOW_SINCE_START)
        span.from = CLAMP(period->reset, span.from, span.to);
    return span;
}

struct pt_span pt_period_shown(const struct pt_period *period)
{
    return period->range.to ? period->range : pt_period_window(period, period->window);
}

double pt_period_seconds(const struct pt_period *period, uint64_t time)
{
    return time > period->observed.from ? (double)(time - period->observed.from) / PT_SECOND : 0;
}

char *pt_period_describe(const struct pt_period *period)
{
    struct pt_span span = pt_period_shown(period);
    struct pt_short_text length = pt_text_duration(span.to - span.from);

    if (period->range.to)
        return g_strdup_printf("range %s", length.text);
    if (period->window == PT_WINDOW_SINCE_START)
        return g_strdup_printf("all %s", length.text);
    if (period->reset >= span.from || period->window == PT_WINDOW_SINCE_RESET)
        return g_strdup("since reset");
    return g_strdup_printf("last %u s", window_seconds[period->window]);
}
