/* The table of metrics, and the times at which each formula holds. */
#include "src/base/topdown_shares.h"
#include "src/profile/internal.h"

PT_DEFINE_GETTER(pt_profile_metric, pt_metric, PT_TABLE_METRICS)

uint32_t pt_profile_find_metric(const struct pt_profile *profile, const char *name)
{
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        if (g_ascii_strcasecmp(pt_profile_metric(profile, id)->name, name) == 0)
            return id;
    }
    return PT_NONE;
}

static struct pt_error *check_room(const struct pt_profile *profile, const struct pt_metric *metric,
                                   uint32_t existing)
{
    if (existing == PT_NONE && pt_profile_count(profile, PT_TABLE_METRICS) == PT_MAX_METRICS) {
        return pt_error_advise(pt_error_create("no room for the metric '%s': the limit is %d",
                                               metric->name, PT_MAX_METRICS),
                               "use fewer events and formulas");
    }
    if (existing != PT_NONE && pt_profile_metric(profile, existing)->kind != metric->kind) {
        return pt_error_advise(
            pt_error_create("'%s' already names another kind of metric", metric->name),
            "choose another name");
    }
    return NULL;
}

static struct pt_error *compile(const struct pt_profile *profile, const char *text,
                                uint32_t known_metrics, struct pt_formula **formula)
{
    struct pt_formula_operand operands[PT_MAX_METRICS];

    for (uint32_t id = 0; id < known_metrics; id++) {
        operands[id] = (struct pt_formula_operand){pt_profile_metric(profile, id)->name,
                                                   profile->formulas[id]};
    }
    return pt_formula_compile(text, operands, known_metrics, formula);
}

static void find_overlap(struct pt_profile *profile, uint32_t derived)
{
    uint64_t operands = pt_formula_operands(profile->formulas[derived]);
    struct pt_overlap overlap = {0, PT_TIME_END};

    if (profile->samples_metric != PT_NONE && operands >> profile->samples_metric & 1)
        operands |= 1; /* it counts the first event's */
    for (uint64_t rest = operands; rest; rest &= rest - 1) {
        const struct pt_metric *operand = pt_profile_metric(profile, __builtin_ctzll(rest));

        overlap.since = MAX(overlap.since, operand->since);
        overlap.until = MIN(overlap.until, operand->until ?: PT_TIME_END);
    }
    profile->overlaps[derived] = overlap;
    if (!overlap.since && overlap.until == PT_TIME_END)
        return;
    for (uint64_t rest = operands; rest; rest &= rest - 1)
        profile->limited_formulas[__builtin_ctzll(rest)] |= UINT64_C(1) << derived;
}

static void find_overlaps(struct pt_profile *profile)
{
    memset(profile->limited_formulas, 0, sizeof(profile->limited_formulas));
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        if (profile->formulas[id])
            find_overlap(profile, id);
    }
}

static bool has_rate(const struct pt_metric *metric)
{
    return metric->frequency || metric->period;
}

/* In every source and in recordings of every age, such an event is one without a rate. */
static void note_if_read(struct pt_profile *profile, uint32_t id)
{
    const struct pt_metric *metric = pt_profile_metric(profile, id);

    if (metric->kind != PT_METRIC_EVENT || has_rate(metric) ||
        !has_rate(pt_profile_metric(profile, 0)))
        return;
    profile->read_metrics |= UINT64_C(1) << id;
    if (strstr(metric->name, "topdown-") || strstr(metric->name, "slots")) {
        profile->interval_metrics |= UINT64_C(1) << id;
        pt_profile_intern_note(
            profile, &(struct pt_note){PT_NOTE_INFO,
                                       "slots are read at another event's samples, so a function "
                                       "gets only the intervals that began and ended in it",
                                       "-e topdown, without :S, also covers brief functions"});
        return;
    }

    g_autofree char *text = g_strdup_printf(
        "%s was read at another event's samples: it is exact for a thread or a stretch of time, "
        "and blurred between functions, as is any ratio with it",
        metric->name);
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, text,
                                                      "let each event take its own samples: "
                                                      "-e a,b or -e '{a,b}', without :S"});
}

static bool is_topdown_share(const struct pt_metric *metric)
{
    for (int i = 0; i < PT_TOPDOWN_SHARES; i++)
        if (g_str_equal(metric->name, pt_topdown_names[i]))
            return metric->kind == PT_METRIC_DERIVED && metric->unit == PT_UNIT_PERCENT;
    return false;
}

struct pt_error *pt_profile_put_metric(struct pt_profile *profile, const struct pt_metric *metric,
                                       uint32_t *id)
{
    struct pt_metric row;

    memset(&row, 0, sizeof(row));
    /* Metrics of one name are one, so none may become "[too many]". */
    bool bounded = profile->bounded;
    profile->bounded = false;
    row.name = pt_profile_string(profile, metric->name);
    row.formula = pt_profile_string(profile, metric->formula);
    profile->bounded = bounded;
    row.kind = metric->kind;
    row.unit = metric->unit;
    row.frequency = metric->frequency;
    row.period = metric->period;
    row.precise = metric->precise;
    row.dropped = metric->dropped;
    row.counted = metric->counted;
    row.silent = metric->silent;
    row.spread = metric->spread;
    row.since = metric->since - metric->since % PT_MICROSECOND; /* as samples' times are */
    row.until = metric->until;

    uint32_t existing = pt_profile_find_metric(profile, row.name);
    struct pt_formula *formula = NULL;
    struct pt_error *error = check_room(profile, &row, existing);
    if (!error && row.kind == PT_METRIC_DERIVED) {
        /* Only earlier metrics, so that any query wide enough for this one has its operands. */
        error = compile(profile, row.formula,
                        MIN(existing, pt_profile_count(profile, PT_TABLE_METRICS)), &formula);
    }
    if (error)
        return error;

    uint32_t put = pt_table_put(profile, PT_TABLE_METRICS, existing, &row);
    g_free(profile->formulas[put]);
    profile->formulas[put] = formula;
    if (row.kind == PT_METRIC_SAMPLES)
        profile->samples_metric = put;
    profile->logs[PT_LOG_SAMPLES].spread |= (uint64_t)row.spread << put;
    profile->topdown_shares &= ~(UINT64_C(1) << put);
    profile->topdown_shares |= (uint64_t)is_topdown_share(&row) << put;
    find_overlaps(profile);
    note_if_read(profile, put);
    if (id)
        *id = put;
    return NULL;
}

bool pt_metric_takes_samples(const struct pt_profile *profile, uint32_t id)
{
    return pt_profile_metric(profile, id)->kind == PT_METRIC_EVENT &&
           !(profile->read_metrics >> id & 1);
}

uint32_t pt_profile_leading_metric(const struct pt_profile *profile)
{
    uint32_t elapsed = pt_profile_find_metric(profile, PT_ELAPSED_METRIC);
    bool counted = pt_profile_find_metric(profile, PT_CALLS_METRIC) != PT_NONE;

    return counted && elapsed != PT_NONE ? elapsed : 0;
}
