#include "src/profile/topdown.h"

#include <math.h>

#include "src/profile/derived.h"
#include "src/profile/internal.h"
#include "src/profile/totals.h"

#define LEAST_BOTTLENECK 0.2 /* of all slots */

/* Level 2 is named only where it changes the advice. */
static const struct pt_bottleneck bottlenecks[PT_TOPDOWN_SHARES] = {
    [PT_TOPDOWN_RETIRING] = {PT_TOPDOWN_RETIRING, "none", "instructions"},
    [PT_TOPDOWN_BAD_SPECULATION] = {PT_TOPDOWN_BAD_SPECULATION, "bad speculation", "branch"},
    [PT_TOPDOWN_FRONTEND] = {PT_TOPDOWN_FRONTEND, "the front end", "frontend"},
    [PT_TOPDOWN_BACKEND] = {PT_TOPDOWN_BACKEND, "the back end", "cache"},
    [PT_TOPDOWN_MACHINE_CLEARS] = {PT_TOPDOWN_MACHINE_CLEARS, "machine clears", "memory"},
    [PT_TOPDOWN_MEMORY] = {PT_TOPDOWN_MEMORY, "memory", "cache"},
    [PT_TOPDOWN_CORE] = {PT_TOPDOWN_CORE, "execution", "instructions"},
};

static uint32_t find_share(const struct pt_profile *profile, int share, uint32_t width)
{
    for (uint64_t rest = profile->topdown_shares; rest; rest &= rest - 1) {
        uint32_t id = __builtin_ctzll(rest);

        if (id < width &&
            g_str_equal(pt_profile_metric(profile, id)->name, pt_topdown_names[share]))
            return id;
    }
    return PT_NONE;
}

uint32_t pt_topdown_find(const struct pt_profile *profile, uint32_t width)
{
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++)
        if (find_share(profile, share, width) == PT_NONE)
            return PT_NONE;
    return find_share(profile, PT_TOPDOWN_RETIRING, width);
}

bool pt_topdown_owns(const struct pt_profile *profile, uint32_t metric)
{
    uint64_t owned = profile->topdown_shares | profile->interval_metrics, others = 1;

    if (pt_topdown_find(profile, PT_MAX_METRICS) == PT_NONE)
        return false;
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++)
        if (profile->formulas[id])
            *(profile->topdown_shares >> id & 1 ? &owned : &others) |=
                pt_formula_operands(profile->formulas[id]);
    return (owned & ~others) >> metric & 1;
}

bool pt_topdown_is_running(const struct pt_profile *profile)
{
    uint32_t retiring = pt_topdown_find(profile, PT_MAX_METRICS);

    return retiring != PT_NONE && profile->overlaps[retiring].until == PT_TIME_END;
}

bool pt_topdown_is_known(const struct pt_topdown *topdown)
{
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++)
        if (isnan(topdown->share[share]))
            return false;
    return true;
}

bool pt_topdown_of_row(const struct pt_profile *profile, const struct pt_cell *cells,
                       uint32_t width, struct pt_topdown *topdown)
{
    uint32_t retiring = find_share(profile, PT_TOPDOWN_RETIRING, width);

    for (int share = 0; share < PT_TOPDOWN_SHARES; share++) {
        uint32_t id = find_share(profile, share, width);

        topdown->share[share] = id == PT_NONE ? NAN : pt_metric_value(profile, id, cells);
    }
    topdown->coverage = retiring == PT_NONE ? NAN : pt_metric_coverage(profile, retiring, cells);
    return pt_topdown_is_known(topdown);
}

bool pt_topdown_of_total(const struct pt_profile *profile, const struct pt_quality *quality,
                         const struct pt_cell *whole, uint32_t width, struct pt_topdown *topdown)
{
    for (int share = 0; share < PT_TOPDOWN_SHARES; share++) {
        uint32_t id = find_share(profile, share, width);

        topdown->share[share] =
            id == PT_NONE ? NAN : pt_total_of(profile, quality, whole, id).value;
    }
    topdown->coverage = NAN;
    return pt_topdown_is_known(topdown);
}

bool pt_topdown_of_values(const struct pt_profile *profile, const double *values,
                          struct pt_topdown *topdown)
{
    for (int share = 0; share < PT_TOPDOWN_SHARES; share++) {
        uint32_t id = find_share(profile, share, PT_MAX_METRICS);

        topdown->share[share] = id == PT_NONE ? NAN : values[id];
    }
    topdown->coverage = NAN;
    return pt_topdown_is_known(topdown);
}

char *pt_topdown_why_blank(const struct pt_profile *profile, const struct pt_cell *cells)
{
    uint32_t id = PT_NONE;

    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++) {
        id = find_share(profile, share, PT_MAX_METRICS);
        if (isnan(pt_metric_value(profile, id, cells)))
            break;
    }
    return pt_metric_why_blank(profile, id, cells);
}

struct pt_bottleneck pt_topdown_bottleneck(const struct pt_topdown *topdown)
{
    const double *share = topdown->share;
    int worst = PT_TOPDOWN_BAD_SPECULATION;

    for (int other = worst + 1; other < PT_TOPDOWN_LEVEL_1; other++)
        if (share[other] > share[worst])
            worst = other;
    if (share[worst] < LEAST_BOTTLENECK)
        return bottlenecks[PT_TOPDOWN_RETIRING];

    int part = PT_TOPDOWN_FIRST_PART(worst);
    part += share[part + 1] > share[part];
    return bottlenecks[!isnan(share[part]) && bottlenecks[part].words ? part : worst];
}

char *pt_topdown_sentence(const struct pt_topdown *topdown)
{
    struct pt_bottleneck bottleneck = pt_topdown_bottleneck(topdown);
    double percent = 100 * topdown->share[bottleneck.share];

    if (bottleneck.share == PT_TOPDOWN_RETIRING)
        return g_strdup_printf("Nothing stalls much (%.0f%% of slots retire): try -e %s next.",
                               percent, bottleneck.next);
    return g_strdup_printf("The bottleneck is %s (%.0f%% of slots): try -e %s next.",
                           bottleneck.words, percent, bottleneck.next);
}

enum pt_topdown_share pt_topdown_share_at(const struct pt_topdown *topdown, int cell, int cells)
{
    double rest = (cell + 0.5) / cells;
    int share = 0;

    for (; share < PT_TOPDOWN_BACKEND && rest >= topdown->share[share]; share++)
        rest -= topdown->share[share];
    return share;
}
