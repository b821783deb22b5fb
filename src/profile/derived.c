/* The value of a derived metric in a row, and how far chance may have moved it. */
#include "src/profile/derived.h"

#include <math.h>

#include "src/profile/derived_rule.h"
#include "src/profile/internal.h"

#define SIGMAS 2

/* A ratio misleads if its error exceeds both of these shares. The second keeps a figure such as
 * "no misses, among very many instructions". */
#define OF_ITS_VALUE 0.5
#define OF_THE_USUAL_VALUE 0.2
#define OF_ALL_SLOTS 0.2 /* the one limit for a top-down share */

/* A function that is often left between two samples is also often left and entered again. Its
 * intervals are then about as pure as they are many. */
#define LEAST_COVERAGE 0.75

static uint32_t lowest(uint64_t metrics)
{
    return __builtin_ctzll(metrics);
}

bool pt_metric_is_blurred(const struct pt_profile *profile, uint32_t metric)
{
    const struct pt_formula *formula = profile->formulas[metric];
    uint64_t operands = formula ? pt_formula_operands(formula) : UINT64_C(1) << metric;

    return operands & profile->read_metrics & ~profile->interval_metrics;
}

bool pt_metric_is_of_intervals(const struct pt_profile *profile, uint32_t metric)
{
    return metric < PT_MAX_METRICS && profile->interval_metrics >> metric & 1;
}

/* A group's metrics follow the one whose samples read them. */
static uint32_t reader_of_intervals(const struct pt_profile *profile)
{
    uint32_t reader = lowest(profile->interval_metrics);

    while (reader && !pt_metric_takes_samples(profile, reader))
        reader--;
    return reader;
}

double pt_metric_coverage(const struct pt_profile *profile, uint32_t derived,
                          const struct pt_cell *cells)
{
    uint64_t operands =
        profile->interval_metrics
            ? pt_formula_operands(profile->formulas[derived]) & profile->interval_metrics
            : 0;
    if (!operands)
        return NAN;

    uint32_t reader = reader_of_intervals(profile);
    if (!cells[reader].samples)
        return NAN;
    return fmin(1, (double)cells[lowest(operands)].samples / (double)cells[reader].samples);
}

static bool is_sampled(const struct pt_metric *metric)
{
    return metric->kind == PT_METRIC_EVENT && (metric->frequency || metric->period > 1);
}

uint32_t pt_metric_silent_operand(const struct pt_profile *profile, uint32_t derived)
{
    const struct pt_formula *formula = profile->formulas[derived];
    uint64_t operands = pt_formula_operands(formula), silent = 0;

    /* Older recordings and perf's files do not say that a counter was silent. */
    for (uint64_t rest = operands; rest; rest &= rest - 1) {
        const struct pt_metric *operand = pt_profile_metric(profile, lowest(rest));
        bool may_be_hardware =
            (is_sampled(operand) || pt_metric_is_blurred(profile, lowest(rest))) &&
            operand->unit == PT_UNIT_COUNT && !operand->counted;

        if (operand->silent || (may_be_hardware && pt_formula_is_ratio(formula) &&
                                !profile->ever_seen[lowest(rest)].sum))
            silent |= UINT64_C(1) << lowest(rest);
    }
    /* A preset that adds up kinds of operation holds in a program that lacks some kinds. */
    bool is_sum =
        pt_profile_metric(profile, derived)->unit == PT_UNIT_COUNT && !pt_formula_is_ratio(formula);
    return !silent || (is_sum && silent != operands) ? PT_NONE : lowest(silent);
}

/* Samples come independently, so n of them vary by the root of n. None could as well be one. */
static double deviation_of(const struct pt_profile *profile, uint32_t metric,
                           const struct pt_cell *cell)
{
    const struct pt_cell *ever = &profile->ever_seen[metric];

    if (cell->samples)
        return (double)cell->sum / sqrt((double)cell->samples);
    return ever->samples ? (double)ever->sum / (double)ever->samples
                         : (double)pt_profile_metric(profile, metric)->period;
}

static double error_of(const struct pt_profile *profile, const struct pt_formula *formula,
                       const struct pt_cell *cells)
{
    uint64_t operands = pt_formula_operands(formula);
    double deviations[PT_MAX_METRICS] = {0};
    bool by_chance = false;

    /* What is read at one sample goes together, so chance is the least of its faults. */
    if (operands & profile->read_metrics)
        return NAN;
    for (uint64_t rest = operands; rest; rest &= rest - 1) {
        if (is_sampled(pt_profile_metric(profile, lowest(rest)))) {
            deviations[lowest(rest)] = deviation_of(profile, lowest(rest), &cells[lowest(rest)]);
            by_chance = true;
        }
    }
    return by_chance ? SIGMAS * pt_formula_deviation(formula, cells, deviations) : NAN;
}

static bool is_ratio_of_events(const struct pt_profile *profile, const struct pt_formula *formula)
{
    for (uint64_t rest = pt_formula_operands(formula); rest; rest &= rest - 1)
        if (pt_profile_metric(profile, lowest(rest))->kind != PT_METRIC_EVENT)
            return false;
    return pt_formula_is_ratio(formula);
}

struct pt_estimate pt_metric_estimate(const struct pt_profile *profile, uint32_t metric,
                                      const struct pt_cell *cells)
{
    const struct pt_formula *formula = profile->formulas[metric];

    if (!formula)
        return (struct pt_estimate){(double)cells[metric].sum, NAN};
    if (cells[metric].samples || pt_metric_silent_operand(profile, metric) != PT_NONE ||
        pt_metric_coverage(profile, metric, cells) < LEAST_COVERAGE)
        return (struct pt_estimate){NAN, NAN};

    double value = pt_formula_evaluate(formula, cells);
    if (isnan(value) || !is_ratio_of_events(profile, formula))
        return (struct pt_estimate){value, NAN};

    double error = error_of(profile, formula, cells);
    if (profile->topdown_shares >> metric & 1)
        return error > OF_ALL_SLOTS ? (struct pt_estimate){NAN, NAN}
                                    : (struct pt_estimate){value, error};
    if (error > OF_ITS_VALUE * fabs(value) &&
        !(error <= OF_THE_USUAL_VALUE * fabs(pt_formula_evaluate(formula, profile->ever_seen))))
        return (struct pt_estimate){NAN, NAN};
    return (struct pt_estimate){value, error};
}

struct pt_derived_rule pt_derived_rule_of(const struct pt_profile *profile, uint32_t derived)
{
    const struct pt_formula *formula = profile->formulas[derived];
    uint64_t operands = pt_formula_operands(formula);
    uint64_t of_intervals = operands & profile->interval_metrics;
    bool is_share = profile->topdown_shares >> derived & 1;
    bool by_chance = is_ratio_of_events(profile, formula) && !(operands & profile->read_metrics);
    struct pt_derived_rule rule = {
        .formula = formula,
        .is_silent = pt_metric_silent_operand(profile, derived) != PT_NONE,
        .covered = of_intervals ? lowest(of_intervals) : PT_NONE,
        .reader = of_intervals ? reader_of_intervals(profile) : PT_NONE,
        .least_coverage = LEAST_COVERAGE,
        .most_relative = is_share ? 0 : OF_ITS_VALUE / SIGMAS,
        .most_absolute = (is_share ? OF_ALL_SLOTS
                                   : OF_THE_USUAL_VALUE *
                                         fabs(pt_formula_evaluate(formula, profile->ever_seen))) /
                         SIGMAS};

    for (uint64_t rest = operands; rest && by_chance; rest &= rest - 1) {
        if (is_sampled(pt_profile_metric(profile, lowest(rest))))
            rule.sample_size[lowest(rest)] =
                deviation_of(profile, lowest(rest), &(struct pt_cell){0});
        rule.sampled |= (uint64_t)is_sampled(pt_profile_metric(profile, lowest(rest)))
                        << lowest(rest);
    }
    return rule;
}

double pt_metric_value(const struct pt_profile *profile, uint32_t metric,
                       const struct pt_cell *cells)
{
    return profile->formulas[metric] ? pt_metric_estimate(profile, metric, cells).value
                                     : (double)cells[metric].sum;
}

char *pt_metric_why_blank(const struct pt_profile *profile, uint32_t derived,
                          const struct pt_cell *cells)
{
    uint32_t silent = pt_metric_silent_operand(profile, derived);

    if (cells[derived].samples)
        return g_strdup("its events cover different times");
    if (silent != PT_NONE && pt_profile_metric(profile, silent)->silent)
        return g_strdup_printf("%s never counted", pt_profile_metric(profile, silent)->name);
    if (pt_metric_coverage(profile, derived, cells) < LEAST_COVERAGE)
        return g_strdup("too few intervals began and ended here");
    return g_strdup("too few samples");
}
