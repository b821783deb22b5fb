#include "cli/stat_sheet.h"

#include <math.h>

#include "cli/inputs.h"
#include "counters/counting/caveats.h"
#include "src/base/emit.h"
#include "src/base/text.h"
#include "src/profile/exact_values.h"

static void keep_event(struct pt_sink *sink, const struct pt_event *event)
{
    struct pt_profile *profile = ((struct pt_stat_sheet *)sink)->sheet.profile;

    if (event->kind == PT_EVENT_FACT)
        pt_profile_put_fact(profile, event->fact.key, event->fact.value);
    else if (event->kind == PT_EVENT_NOTE)
        pt_profile_intern_note(
            profile, &(struct pt_note){event->note.level, event->note.text, event->note.remedy});
}

void pt_stat_sheet_init(struct pt_stat_sheet *stat)
{
    *stat = (struct pt_stat_sheet){.sink.emit = keep_event, .sheet.profile = pt_profile_create()};
    /* The user's formulas are added without a word on their role. */
    for (uint32_t id = 0; id < PT_MAX_METRICS; id++)
        stat->sheet.metrics[id].role = PT_ROLE_DERIVED;
}

void pt_stat_sheet_deinit(struct pt_stat_sheet *stat)
{
    pt_profile_destroy(stat->sheet.profile);
}

static struct pt_error *add_metric(struct pt_stat_sheet *stat, struct pt_metric metric,
                                   struct pt_count_metric more, uint32_t *id)
{
    struct pt_error *error = pt_profile_put_metric(stat->sheet.profile, &metric, id);

    if (!error)
        stat->sheet.metrics[*id] = more;
    return error;
}

/* Formulas take whole counts, so a count in a PMU's own unit is itself a formula. */
static struct pt_error *add_counter(struct pt_stat_sheet *stat, uint32_t index)
{
    const struct pt_counter *counter = stat->layouts->counters->pdata[index];
    struct pt_count_metric shown = {PT_ROLE_EVENT, counter->scaled_unit,
                                    .is_scaled = counter->scale != 0,
                                    .user_only = pt_counter_lacks_kernel(counter)};
    g_autofree char *raw_name = g_strconcat(counter->name, shown.is_scaled ? " raw" : NULL, NULL);
    struct pt_metric metric = {raw_name, .unit = counter->unit, .counted = true};
    uint32_t id;

    struct pt_error *error =
        add_metric(stat, metric,
                   shown.is_scaled ? (struct pt_count_metric){.role = PT_ROLE_HIDDEN} : shown, &id);
    if (error)
        return error;
    stat->raw_metrics[index] = stat->shown_metrics[index] = id;
    if (!shown.is_scaled)
        return NULL;

    g_autofree char *formula = g_strdup_printf("%.17g * %s", counter->scale, raw_name);
    return add_metric(stat, (struct pt_metric){counter->name, formula, .kind = PT_METRIC_DERIVED},
                      shown, &stat->shown_metrics[index]);
}

static struct pt_error *add_time(struct pt_stat_sheet *stat, const char *name, uint32_t *id)
{
    return add_metric(
        stat, (struct pt_metric){name, .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        (struct pt_count_metric){.role = PT_ROLE_TIME}, id);
}

struct pt_error *pt_stat_sheet_add_metrics(struct pt_stat_sheet *stat, const struct pt_plan *plan,
                                           const struct pt_count_layouts *layouts,
                                           const struct pt_options *options)
{
    struct pt_profile *profile = stat->sheet.profile;
    struct pt_error *error = NULL;

    stat->layouts = layouts;
    for (guint i = 0; !error && i < layouts->counters->len; i++)
        error = add_counter(stat, i);
    for (guint i = 0; !error && i < plan->refused->len; i++) {
        const struct pt_refused_event *refused = plan->refused->pdata[i];
        struct pt_count_metric shown = {PT_ROLE_EVENT, .reason = refused->error->cause};

        if (pt_profile_find_metric(profile, refused->name) == PT_NONE)
            error =
                add_metric(stat, (struct pt_metric){.name = refused->name}, shown, &(uint32_t){0});
    }
    error = error ?: add_time(stat, PT_ELAPSED_METRIC, &stat->sheet.elapsed);
    error = error ?: add_time(stat, "user-time", &stat->user_time);
    error = error ?: add_time(stat, "system-time", &stat->system_time);
    for (guint i = 0; !error && i < plan->formulas->len; i++) {
        const struct pt_planned_formula *planned = plan->formulas->pdata[i];
        struct pt_metric metric = {planned->name, planned->formula, .kind = PT_METRIC_DERIVED,
                                   .unit = planned->unit};

        error = pt_profile_put_metric(profile, &metric, NULL);
    }
    return error ?: pt_inputs_derive(profile, options);
}

static struct pt_count_row *create_row(const struct pt_stat_sheet *stat,
                                       const struct pt_counts *counts, uint64_t elapsed,
                                       const struct pt_cpu_split *cpu_time)
{
    struct pt_count_row *row = pt_count_row_create(&stat->sheet);

    for (guint i = 0; i < stat->layouts->counters->len; i++) {
        row->values[stat->raw_metrics[i]] = pt_count_estimate(&counts->of[i]);
        row->running_shares[stat->shown_metrics[i]] = pt_count_running_share(&counts->of[i]);
    }
    row->values[stat->sheet.elapsed] = (double)elapsed;
    if (cpu_time) {
        row->values[stat->user_time] = cpu_time->user;
        row->values[stat->system_time] = cpu_time->system;
    }
    pt_exact_values_derive(stat->sheet.profile, row->values);
    return row;
}

static int by_first_event(const void *one, const void *other)
{
    const struct pt_count_row *first = *(struct pt_count_row *const *)one;
    const struct pt_count_row *second = *(struct pt_count_row *const *)other;
    double difference = fmax(second->values[0], -1) - fmax(first->values[0], -1);

    return difference != 0 ? (difference > 0 ? 1 : -1) : (int)(first->tid - second->tid);
}

static GPtrArray *create_thread_rows(struct pt_stat_sheet *stat, const GPtrArray *threads,
                                     uint64_t elapsed)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func(pt_count_row_destroy);

    for (guint i = 0; i < threads->len; i++) {
        const struct pt_counts *counts = threads->pdata[i];
        struct pt_count_row *row = create_row(stat, counts, elapsed, NULL);

        row->pid = counts->pid;
        row->tid = counts->tid;
        row->is_partial = counts->is_partial;
        row->name = pt_text_printable(counts->tid ? counts->name : "[other]");
        g_ptr_array_add(rows, row);
        if (!counts->tid)
            pt_emit_note(&stat->sink, PT_NOTE_INFO, NULL,
                         "[other] is what threads counted before prof-top could read each of them "
                         "apart. Rows marked partial lack their part of it; the totals do not");
    }
    g_ptr_array_sort(rows, by_first_event);
    return rows;
}

void pt_stat_sheet_add_rows(struct pt_stat_sheet *stat, const struct pt_counting *counting,
                            const struct pt_cpu_split *cpu_time, struct pt_count_rows *rows)
{
    enum pt_count_span span = cpu_time ? PT_SINCE_START : PT_SINCE_MARK;
    uint64_t elapsed = pt_counting_elapsed(counting, span);
    g_autofree struct pt_counts *whole = pt_counting_whole(counting, span);
    g_autoptr(GPtrArray) threads = pt_counting_threads(counting, span);
    struct pt_count_row *row = create_row(stat, whole, elapsed, cpu_time);

    for (guint i = 0; i < stat->layouts->counters->len; i++)
        stat->sheet.metrics[stat->shown_metrics[i]].reason =
            pt_count_why_missing(stat->layouts->counters->pdata[i], &whole->of[i]);
    if (span == PT_SINCE_START)
        pt_caveats_of_counts(stat->layouts, whole, &stat->sink);

    row->name = threads ? g_strdup("[all]") : NULL;
    rows->runs = rows->runs ?: g_ptr_array_new_with_free_func(pt_count_row_destroy);
    g_ptr_array_add(rows->runs, row);
    g_clear_pointer(&rows->threads, g_ptr_array_unref);
    rows->threads = threads ? create_thread_rows(stat, threads, elapsed) : NULL;
    rows->end = pt_counting_elapsed(counting, PT_SINCE_START);
}

void pt_count_rows_clear(struct pt_count_rows *rows)
{
    g_clear_pointer(&rows->runs, g_ptr_array_unref);
    g_clear_pointer(&rows->threads, g_ptr_array_unref);
}
