/* How JSON spells the values of metrics. */
#include <math.h>

#include "src/report/json.h"
#include "src/report/names.h"

json_t *pt_json_value(const struct pt_profile *profile, uint32_t metric,
                      const struct pt_cell *cells)
{
    if (!pt_is_derived(profile, metric))
        return json_integer(MIN(cells[metric].sum, INT64_MAX));

    double value = pt_metric_value(profile, metric, cells);
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *pt_json_unit(enum pt_unit unit)
{
    static const char *const names[] = {
        [PT_UNIT_COUNT] = "count",
        [PT_UNIT_NANOSECONDS] = "nanoseconds",
        [PT_UNIT_RATIO] = "ratio",
        [PT_UNIT_PERCENT] = "fraction",
    };

    G_STATIC_ASSERT(G_N_ELEMENTS(names) == PT_UNITS);
    return json_string(names[unit]);
}

json_t *pt_json_by_metric(const struct pt_profile *profile, const struct pt_cell *cells)
{
    json_t *values = json_object();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++)
        json_object_set_new(values, pt_profile_metric(profile, id)->name,
                            pt_json_value(profile, id, cells));
    return values;
}

char *pt_json_quote(const char *text)
{
    json_auto_t *string = json_string(text);

    return json_dumps(string, JSON_ENCODE_ANY);
}
