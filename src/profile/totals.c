#include "src/profile/totals.h"

#include "src/profile/derived.h"
#include "src/profile/internal.h"

#define SLIGHT_GAP 0.01

/* The scheduler's clocks and a counter's are read at slightly different moments. */
#define SLIGHT_MISS_SHARE 0.02
#define SLIGHT_MISS (10 * PT_MILLISECOND)

static struct pt_total total_of_event(const struct pt_profile *profile,
                                      const struct pt_quality *quality, const struct pt_cell *whole,
                                      uint32_t metric)
{
    const struct pt_counter_quality *counter = &quality->counters[metric];
    uint64_t sampled = whole[metric].sum;

    if (!quality->of_whole_target || !pt_profile_metric(profile, metric)->counted ||
        (counter->enabled && !counter->running))
        return (struct pt_total){PT_TOTAL_OF_SAMPLES, .value = (double)sampled};

    /* Over a whole run the two sums of samples are one. A range cuts through a reading at each end,
     * and there only what no sample covers is a matter of apportioning. */
    uint64_t counted =
        sampled + counter->counted - MIN(counter->covered, sampled + counter->counted);
    bool has_missed =
        counter->missed_time > MAX(SLIGHT_MISS, SLIGHT_MISS_SHARE * (double)quality->cpu_time);

    return (struct pt_total){has_missed ? PT_TOTAL_AT_LEAST : PT_TOTAL_COUNTED, (double)counted,
                             counted, counted - MIN(sampled, counted)};
}

static bool ran_throughout(const struct pt_overlap *overlap, const struct pt_quality *quality)
{
    return overlap->since <= quality->from && overlap->until >= quality->from + quality->duration;
}

/* Counts and samples are never mixed in one formula. */
static struct pt_total total_of_formula(const struct pt_profile *profile,
                                        const struct pt_quality *quality,
                                        const struct pt_cell *whole, uint32_t metric)
{
    uint64_t operands = pt_formula_operands(profile->formulas[metric]);
    bool counted = operands && ran_throughout(&profile->overlaps[metric], quality);
    struct pt_cell counts[PT_MAX_METRICS] = {0};

    for (uint64_t rest = operands; rest && counted; rest &= rest - 1) {
        uint32_t operand = __builtin_ctzll(rest);
        struct pt_total total = total_of_event(profile, quality, whole, operand);

        counted = total.basis == PT_TOTAL_COUNTED;
        /* Each event of a count is as good as a sample. */
        counts[operand] = (struct pt_cell){.sum = total.counted, .samples = total.counted};
    }
    if (counted && pt_metric_silent_operand(profile, metric) == PT_NONE)
        return (struct pt_total){PT_TOTAL_COUNTED,
                                 .value = pt_formula_evaluate(profile->formulas[metric], counts)};
    return (struct pt_total){PT_TOTAL_OF_SAMPLES, .value = pt_metric_value(profile, metric, whole)};
}

struct pt_total pt_total_of(const struct pt_profile *profile, const struct pt_quality *quality,
                            const struct pt_cell *whole, uint32_t metric)
{
    return profile->formulas[metric] ? total_of_formula(profile, quality, whole, metric)
                                     : total_of_event(profile, quality, whole, metric);
}

uint64_t pt_total_gap(const struct pt_profile *profile, const struct pt_quality *quality,
                      const struct pt_cell *whole, uint32_t metric)
{
    struct pt_total total = pt_total_of(profile, quality, whole, metric);

    if (pt_profile_metric(profile, metric)->unit == PT_UNIT_NANOSECONDS)
        return 0;
    return (double)total.not_sampled > SLIGHT_GAP * total.value ? total.not_sampled : 0;
}
