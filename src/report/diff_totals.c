#include "src/report/diff_totals.h"

#include "src/profile/totals.h"
#include "src/report/report.h"

/* Precision changes where a sample lands, but not what is counted. The caller frees the result. */
static char *without_precision(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon && !colon[1 + strspn(colon + 1, "pP")] ? g_strndup(name, colon - name)
                                                        : g_strdup(name);
}

/* @name, or else what @profile calls the same event. */
static const char *counterpart(const struct pt_profile *profile, const char *name)
{
    if (!name || pt_profile_find_metric(profile, name) != PT_NONE)
        return name;

    g_autofree char *wanted = without_precision(name);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        g_autofree char *known = without_precision(pt_profile_metric(profile, id)->name);

        if (g_str_equal(known, wanted))
            return pt_profile_metric(profile, id)->name;
    }
    return name;
}

struct pt_error *pt_diff_find_metrics(const struct pt_diff_side *const sides[PT_SIDES],
                                      const char *name, uint32_t ids[PT_SIDES])
{
    for (int side = 0; side < PT_SIDES; side++) {
        const struct pt_profile *profile = sides[side]->profile;
        g_autofree char *label = pt_text_printable(sides[side]->label);
        uint32_t *id = &ids[side];
        g_autoptr(pt_error) missing =
            pt_report_find_metric(profile, counterpart(profile, name), id);

        if (!pt_profile_count(profile, PT_TABLE_METRICS))
            return pt_error_create("%s holds no events to compare", label);
        if (missing)
            return pt_error_advise(pt_error_create("%s has no metric named '%s'", label, name),
                                   "record both with the same -e, or with --metric %s",
                                   missing->remedy);
        if (pt_is_derived(profile, *id))
            return pt_error_as_usage(pt_error_advise(
                pt_error_create("'%s' is a derived metric, which has no sums to compare", name),
                "compare the metrics that it is made of: %s",
                pt_profile_metric(profile, *id)->formula));
        name = pt_profile_metric(profile, *id)->name;
    }
    return NULL;
}

bool pt_metric_is_exact(const struct pt_metric *metric)
{
    return metric->period == 1 || !strcmp(metric->name, PT_CALLS_METRIC);
}

/* What one sample stood for: in this row, else in this run, else in the other run. */
static double weight_of(const struct pt_cell *cells, const struct pt_cell *wholes, int side)
{
    const struct pt_cell *cell = cells[side].sum    ? &cells[side]
                                 : wholes[side].sum ? &wholes[side]
                                                    : &cells[!side];

    return (double)cell->sum / MAX(cell->samples, 1);
}

struct pt_sampled_amount pt_diff_estimate(const struct pt_cell cells[PT_SIDES],
                                          const double squares[PT_SIDES],
                                          const struct pt_cell wholes[PT_SIDES], int side)
{
    if (!squares[side])
        return (struct pt_sampled_amount){(double)cells[side].samples,
                                          weight_of(cells, wholes, side)};

    /* Samples of unlike values vary as much as fewer and heavier ones that are alike. */
    double weight = squares[side] / (double)cells[side].sum;
    return (struct pt_sampled_amount){(double)cells[side].sum / weight, weight};
}

bool pt_diff_totals(const struct pt_diff_side *const sides[PT_SIDES], const uint32_t ids[PT_SIDES],
                    const struct pt_cell wholes[PT_SIDES], struct pt_cell totals[PT_SIDES],
                    uint64_t gaps[PT_SIDES])
{
    bool counted = true;

    for (int side = 0; side < PT_SIDES; side++) {
        const struct pt_diff_side *run = sides[side];
        struct pt_cell whole[PT_MAX_METRICS] = {0};
        struct pt_quality quality;

        whole[ids[side]] = wholes[side];
        pt_quality_measure(run->profile, &run->filter, &quality);

        struct pt_total total = pt_total_of(run->profile, &quality, whole, ids[side]);
        counted &= total.basis == PT_TOTAL_COUNTED;
        totals[side] = (struct pt_cell){.sum = total.counted};
        gaps[side] = pt_total_gap(run->profile, &quality, whole, ids[side]);
    }
    if (!counted)
        memcpy(totals, wholes, PT_SIDES * sizeof(*totals));
    return counted;
}

char *pt_diff_totals_text(const struct pt_diff_side *const sides[PT_SIDES],
                          const uint32_t ids[PT_SIDES], const struct pt_cell wholes[PT_SIDES])
{
    const struct pt_metric *metric = pt_profile_metric(sides[PT_BEFORE]->profile, ids[PT_BEFORE]);
    struct pt_cell totals[PT_SIDES];
    uint64_t gaps[PT_SIDES];
    bool counted = pt_diff_totals(sides, ids, wholes, totals, gaps);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "In all, %s went from %s to %s (%s).\n", metric->name,
                    pt_value_text(metric->unit, totals[PT_BEFORE].sum).text,
                    pt_value_text(metric->unit, totals[PT_AFTER].sum).text,
                    pt_change_text(totals).text);
    if (counted && (gaps[PT_BEFORE] || gaps[PT_AFTER]))
        g_string_append_printf(text,
                               "Of that, [not sampled] went from %s to %s, and is in no row.\n",
                               pt_value_text(metric->unit, gaps[PT_BEFORE]).text,
                               pt_value_text(metric->unit, gaps[PT_AFTER]).text);
    return g_string_free(text, false);
}
