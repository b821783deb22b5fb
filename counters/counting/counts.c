#include "counters/counting/counts.h"

#include <math.h>

#include "counters/threads/cpu_time.h"

struct pt_counts *pt_counts_create(size_t counters)
{
    return g_malloc0(sizeof(struct pt_counts) + counters * sizeof(struct pt_count));
}

void pt_count_add(struct pt_count *count, struct pt_counter_totals part, bool scalable)
{
    bool is_partial = scalable && part.running && part.running < part.enabled;

    count->measured = true;
    count->value +=
        (double)part.count * (is_partial ? (double)part.enabled / (double)part.running : 1);
    count->enabled += part.enabled;
    count->running += MIN(part.running, part.enabled);
    if (scalable && !part.running)
        count->starved += part.enabled;
}

double pt_count_estimate(const struct pt_count *count)
{
    if (!count->measured || count->evicted || (count->enabled && !count->running))
        return NAN;
    if (!count->starved)
        return round(count->value);
    return round(count->value * (double)count->enabled / (double)(count->enabled - count->starved));
}

double pt_count_running_share(const struct pt_count *count)
{
    return count->enabled ? (double)count->running / (double)count->enabled : NAN;
}

struct pt_counter_totals pt_counter_totals_sum(struct pt_counter_totals one,
                                               struct pt_counter_totals other)
{
    return (struct pt_counter_totals){one.enabled + other.enabled, one.running + other.running,
                                      one.count + other.count};
}

struct pt_counter_totals pt_counter_totals_less(struct pt_counter_totals amount,
                                                struct pt_counter_totals base)
{
    return (struct pt_counter_totals){pt_excess(amount.enabled, base.enabled),
                                      pt_excess(amount.running, base.running),
                                      pt_excess(amount.count, base.count)};
}

void pt_counter_totals_join(struct pt_counter_totals *totals, struct pt_counter_totals kind)
{
    totals->enabled = MAX(totals->enabled, kind.enabled);
    totals->running += kind.running;
    totals->count += kind.count;
}
