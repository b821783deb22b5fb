#include "src/pipeline/pace.h"

#include <inttypes.h>
#include <math.h>

#include "src/base/clock.h"

#define SPELL PT_SECOND
/* One stall, or the few losses that a kernel reports anyway, is no reason to lower the rate. */
#define BAD_SPELLS 2
#define BAD_SHARE 0.05
#define HEADROOM 0.7

static uint64_t two_digits(double number)
{
    double unit = pow(10, fmax(0, floor(log10(fmax(number, 1))) - 1));

    return (uint64_t)fmax(1, floor(number / unit) * unit);
}

static void advise(struct pt_profile *profile, double kept_share)
{
    const struct pt_metric *first = pt_profile_metric(profile, 0);
    double share = kept_share * HEADROOM;
    g_autofree char *text = g_strdup_printf(
        "prof-top cannot keep up, and loses %.0f%% of the samples", 100 * (1 - kept_share));
    g_autofree char *remedy =
        first->frequency ? g_strdup_printf("sample at a rate that it can hold: -F %" PRIu64,
                                           two_digits((double)first->frequency * share))
                         : g_strdup_printf("sample at a rate that it can hold: -c %" PRIu64,
                                           two_digits(ceil((double)first->period / share)));

    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, text, remedy});
}

void pt_pace_judge(struct pt_pace *pace, struct pt_profile *profile, uint64_t time)
{
    if (time < pace->since + SPELL)
        return;

    double kept_share = (double)pace->samples / (double)MAX(pace->samples + pace->lost, 1);
    pace->bad_spells = pace->samples && kept_share < 1 - BAD_SHARE ? pace->bad_spells + 1 : 0;
    if (pace->bad_spells >= BAD_SPELLS &&
        (!pace->advised_share || kept_share < pace->advised_share * HEADROOM)) {
        pace->advised_share = kept_share;
        pt_profile_lock(profile);
        if (pt_profile_count(profile, PT_TABLE_METRICS))
            advise(profile, kept_share);
        pt_profile_unlock(profile);
    }
    pace->samples = pace->lost = 0;
    pace->since = time;
}
