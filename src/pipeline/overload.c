#include "src/pipeline/overload.h"

#include <inttypes.h>
#include <math.h>

#include "src/base/clock.h"

#define INTERVAL PT_SECOND
/* One stall in a long run, or the few losses a kernel reports anyway, is no cause for alarm. */
#define BAD_INTERVALS 2
#define FEW_LOSSES 20
#define BAD_SHARE 0.05
#define HEADROOM 0.7
#define LEAST_SHARE 0.01

static uint64_t two_digits(double number)
{
    double unit = pow(10, fmax(0, floor(log10(fmax(number, 1))) - 1));

    return (uint64_t)fmax(1, floor(number / unit) * unit);
}

static char *remedy_by_rate(const struct pt_metric *first, double kept_share)
{
    double share = fmax(kept_share, LEAST_SHARE) * HEADROOM;

    if (first->frequency)
        return g_strdup_printf("sample at a rate that it can hold: -F %" PRIu64,
                               two_digits((double)first->frequency * share));
    return g_strdup_printf("sample at a rate that it can hold: -c %" PRIu64,
                           two_digits(ceil((double)first->period / share)));
}

static void advise(struct pt_profile *profile, double kept_share, bool starved)
{
    g_autofree char *text = g_strdup_printf(
        "prof-top cannot keep up, and loses %.0f%% of the samples%s", 100 * (1 - kept_share),
        starved ? ": busy threads leave it too little CPU" : "");
    g_autofree char *remedy =
        starved ? g_strdup("run prof-top with sudo, or the target under `nice -n 19`")
                : remedy_by_rate(pt_profile_metric(profile, 0), kept_share);

    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, text, remedy});
}

static double kept_share_of(struct pt_overload_counts counts)
{
    return counts.lost ? (double)counts.samples / (double)(counts.samples + counts.lost) : 1;
}

static bool is_bad(struct pt_overload_counts counts)
{
    return kept_share_of(counts) < 1 - BAD_SHARE;
}

void pt_overload_check(struct pt_overload *overload, struct pt_profile *profile, uint64_t time,
                       bool starved)
{
    if (time < overload->since + INTERVAL)
        return;

    struct pt_overload_counts interval = overload->interval;
    overload->interval = (struct pt_overload_counts){0};
    overload->since = time;
    overload->run.samples += interval.samples;
    overload->run.lost += interval.lost;
    /* A ring tells of its losses only once it has room, so an empty interval proves nothing. */
    if (interval.samples || interval.lost)
        overload->bad_intervals = is_bad(interval) ? overload->bad_intervals + 1 : 0;

    bool persists = overload->bad_intervals >= BAD_INTERVALS;
    double kept_share = kept_share_of(persists && time != PT_TIME_END ? interval : overload->run);
    if (kept_share >= 1 - BAD_SHARE || overload->run.lost < FEW_LOSSES ||
        (overload->has_advised && kept_share >= overload->advised_share * HEADROOM))
        return;
    pt_profile_lock(profile);
    if (pt_profile_count(profile, PT_TABLE_METRICS)) {
        advise(profile, kept_share, starved);
        overload->has_advised = true;
        overload->advised_share = kept_share;
    }
    pt_profile_unlock(profile);
}
