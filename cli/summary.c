#include "cli/summary.h"

#include <inttypes.h>
#include <math.h>

#include "cli/message.h"
#include "src/base/text.h"
#include "src/profile/deadlocks.h"
#include "src/profile/summary.h"

static bool has_calls(const struct pt_profile *profile)
{
    uint32_t calls = pt_profile_find_metric(profile, PT_CALLS_METRIC);
    g_autofree uint64_t *sum =
        calls == PT_NONE
            ? NULL
            : pt_trend_measure(profile, &PT_FILTER_ALL, PT_TREND_OF_METRICS, 0, &calls, 1, 1);

    return sum && *sum;
}

/* A line for each, which the caller frees with the array. */
static GPtrArray *describe_deadlocks(const struct pt_profile *profile,
                                     const struct pt_filter *range)
{
    g_autoptr(GPtrArray) deadlocks = pt_deadlocks_find(profile, range);
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t i = 0; i < deadlocks->len; i++)
        g_ptr_array_add(lines, pt_deadlock_describe(deadlocks->pdata[i]));
    return lines;
}

void pt_say_summary(const struct pt_run *run, const struct pt_filter *range, const char *path,
                    const struct pt_recorder_status *written)
{
    g_autoptr(GString) figures = g_string_new(NULL);
    struct pt_quality quality;

    pt_profile_lock(run->profile);
    pt_quality_measure(run->profile, range, &quality);
    double seen = pt_quality_seen_share(run->profile, &quality);
    bool lacks_calls = run->options->count_calls && !has_calls(run->profile);
    g_autoptr(GPtrArray) deadlocks = describe_deadlocks(run->profile, range);
    pt_profile_unlock(run->profile);

    for (uint32_t i = 0; i < deadlocks->len; i++)
        pt_say("deadlock: %s; a report has their locks and stacks", (char *)deadlocks->pdata[i]);
    if (lacks_calls)
        pt_say("no calls were counted: that takes Ruby, JRuby, or a JIT that reports them by iJIT");
    if (!isnan(seen))
        g_string_append_printf(figures, "sampled %.0f%% of CPU, ", floor(100 * seen));
    if (quality.samples) {
        g_string_append_printf(figures, "whole stacks %" PRIu64 "%%, named %" PRIu64 "%%, ",
                               100 * (quality.samples - quality.truncated) / quality.samples,
                               100 * (quality.samples - quality.unnamed) / quality.samples);
    }
    pt_say("wrote %" PRIu64 " sample%s over %s to %s (%s)", written->samples,
           written->samples == 1 ? "" : "s", pt_text_duration((double)quality.duration).text, path,
           pt_text_bytes((double)written->bytes).text);
    if (!quality.samples && !quality.cpu_time && !quality.lost)
        pt_say("the target used no CPU time");
    else
        pt_say("%slost %" PRIu64, figures->str, quality.lost);
}
