#include "src/report/gate.h"

#include <math.h>

#include "src/report/diff_totals.h"

/* How often sampling alone may make two equal runs differ by enough. */
#define GATE_FALSE_ALARM_RATE 0.001

/* Whether equal work gives about the same count, whatever else the machine does. */
static bool is_repeatable(const struct pt_metric *metric)
{
    return g_regex_match_simple("^(instructions|branches|branch-instructions|(page|minor)-faults)"
                                "(:|$)",
                                metric->name, 0, 0);
}

/* How much of the total counts as one random event; 0 if no sample tells. */
static double weight_of(const struct pt_metric *metric, struct pt_cell whole, double squares,
                        bool counted)
{
    double weight = !whole.sum ? 0
                    : squares  ? squares / (double)whole.sum
                               : (double)whole.sum / (double)MAX(whole.samples, 1);

    if (counted && is_repeatable(metric))
        return 1;
    /* Waits are measured, not sampled. They get the allowance of a clock at the usual rate. */
    if (metric->unit == PT_UNIT_NANOSECONDS && (metric->kind != PT_METRIC_EVENT || !weight))
        return PT_MILLISECOND;
    return weight;
}

struct pt_error *pt_gate_check(const struct pt_diff_side *before, const struct pt_diff_side *after,
                               const char *metric, double percent, bool *fails, char **verdict)
{
    const struct pt_diff_side *sides[PT_SIDES] = {before, after};
    uint32_t ids[PT_SIDES];
    struct pt_error *error = pt_diff_find_metrics(sides, metric, ids);

    if (error)
        return error;

    const struct pt_metric *metrics[PT_SIDES];
    struct pt_cell wholes[PT_SIDES], totals[PT_SIDES];
    double squares[PT_SIDES], weights[PT_SIDES];
    uint64_t gaps[PT_SIDES];

    for (int side = 0; side < PT_SIDES; side++) {
        g_autofree double *by_node = NULL;
        g_autoptr(pt_tree) tree = pt_diff_side_tree(sides[side], ids[side], &by_node);

        metrics[side] = pt_profile_metric(sides[side]->profile, ids[side]);
        wholes[side] = pt_tree_total(tree, 0)[ids[side]];
        squares[side] = 0;
        for (uint32_t node = 0; node < tree->count; node++)
            squares[side] += by_node[node];
    }

    bool counted = pt_diff_totals(sides, ids, wholes, totals, gaps);
    struct pt_sampled_amount amounts[PT_SIDES];

    for (int side = 0; side < PT_SIDES; side++)
        weights[side] = weight_of(metrics[side], wholes[side], squares[side], counted);
    for (int side = 0; side < PT_SIDES; side++) {
        double weight = weights[side] > 0 ? weights[side] : fmax(weights[!side], 1);

        amounts[side] = (struct pt_sampled_amount){(double)totals[side].sum / weight, weight};
    }

    double old = (double)totals[PT_BEFORE].sum, new = (double)totals[PT_AFTER].sum;
    bool is_over = 100 * (new - old) > percent * old;
    bool is_exact = pt_metric_is_exact(metrics[PT_BEFORE]) && pt_metric_is_exact(metrics[PT_AFTER]);

    *fails = is_over && (is_exact || pt_noise_chance(amounts[PT_BEFORE], amounts[PT_AFTER]) <
                                         GATE_FALSE_ALARM_RATE);
    *verdict = g_strdup_printf(
        "%s: %s went from %s to %s (%s), which is %s the limit of +%g%%%s",
        *fails ? "failed" : "passed", metrics[PT_BEFORE]->name,
        pt_value_text(metrics[PT_BEFORE]->unit, old).text,
        pt_value_text(metrics[PT_BEFORE]->unit, new).text, pt_change_text(totals).text,
        is_over ? "over" : "within", percent,
        is_over && !*fails ? " but could be noise; record for longer to be sure" : "");
    return NULL;
}
