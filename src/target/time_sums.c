#include "src/target/time_sums.h"

#include "src/base/clock.h"
#include "src/base/sort.h"
#include "src/profile/thread_states.h"

/* Samples that fall short of the time on a CPU by more than both of these did not see all of it,
 * as where the kernel is not sampled. A smaller gap is chance. */
#define CHANCE_SAMPLES 3
#define CHANCE_DIVISOR 10

struct time_part {
    enum pt_thread_state state;
    uint32_t context;
    uint32_t label;
    uint64_t time;
};

struct timed_sample {
    uint64_t context; /* first, for sorting */
    uint64_t run_time;
};

/* As the log keeps times, so that neighbouring rows meet exactly. */
static uint64_t rounded(uint64_t time)
{
    return time - time % PT_MICROSECOND;
}

uint32_t pt_spell_context(struct pt_profile *profile, const struct pt_spell *spell)
{
    const char *marker = pt_thread_state_marker(spell->state);

    if (!marker)
        return spell->context;
    return pt_profile_intern_context(profile, spell->context,
                                     spell->label ?: pt_profile_intern_marker(profile, marker));
}

void pt_time_sums_clear(struct pt_time_sums *sums)
{
    g_clear_pointer(&sums->parts, g_array_unref);
    g_clear_pointer(&sums->samples, g_array_unref);
}

void pt_time_sums_add(struct pt_time_sums *sums, const struct pt_spell *spell)
{
    struct time_part fresh = {spell->state, spell->context, spell->label,
                              rounded(spell->end) - rounded(spell->begin)};

    if (sums->begin == sums->end)
        sums->begin = rounded(spell->begin);
    sums->end = rounded(spell->end);
    sums->covered_samples = sums->samples ? sums->samples->len : 0;
    if (!fresh.time)
        return;
    sums->parts = sums->parts ?: g_array_new(false, false, sizeof(fresh));
    for (guint i = sums->parts->len; i-- > 0;) {
        struct time_part *part = &g_array_index(sums->parts, struct time_part, i);

        if (part->state == fresh.state && part->context == fresh.context &&
            part->label == fresh.label) {
            part->time += fresh.time;
            return;
        }
    }
    g_array_append_val(sums->parts, fresh);
}

void pt_time_sums_add_sample(struct pt_time_sums *sums, uint32_t context, uint64_t run_time)
{
    struct timed_sample sample = {context, run_time};

    sums->samples = sums->samples ?: g_array_new(false, false, sizeof(sample));
    g_array_append_val(sums->samples, sample);
}

/* @row has its time, length and thread. */
static void append(struct pt_profile *profile, enum pt_log log, struct pt_sample row,
                   uint32_t metric, uint32_t context, uint64_t value)
{
    row.metric = metric;
    row.context = context;
    row.value = value;
    if (value && metric != PT_NONE)
        pt_profile_append(profile, log, &row);
}

/* Shares @time on a CPU among the samples, with a row for each stack. */
static void write_running(const struct pt_time_sums *sums, const struct pt_time_destination *to,
                          struct pt_sample row, uint64_t time)
{
    g_autoptr(GArray) sorted =
        g_array_sized_new(false, false, sizeof(struct timed_sample), sums->covered_samples);
    uint64_t seen = 0;

    pt_sort_by_key(g_array_append_vals(sorted, sums->samples->data, sums->covered_samples));

    const struct timed_sample *samples = (const struct timed_sample *)sorted->data;
    for (guint i = 0; i < sorted->len; i++)
        seen += samples[i].run_time;

    bool saw_all =
        time <= seen + seen / MAX(sorted->len, 1) * CHANCE_SAMPLES + seen / CHANCE_DIVISOR;
    double scale = saw_all ? (double)time / (double)MAX(seen, 1) : 1;
    uint64_t share = 0;
    for (guint i = 0; i < sorted->len; i++) {
        bool is_last = i + 1 == sorted->len;

        share += samples[i].run_time;
        if (!is_last && samples[i + 1].context == samples[i].context)
            continue;
        /* Equal shares stay equal, which packs well, and the last takes what rounding has left. */
        share = is_last && saw_all ? time : MIN(rounded((uint64_t)((double)share * scale)), time);
        append(to->profile, PT_LOG_SAMPLES, row, to->wall, samples[i].context, share);
        time -= share;
        share = 0;
    }
    append(to->profile, PT_LOG_SAMPLES, row, to->wall, PT_CONTEXT_ROOT, time);
}

static uint32_t metric_of_wait(const struct pt_time_destination *to, enum pt_thread_state state)
{
    return pt_thread_state_is_queued(state) ? to->run_queue : to->off_cpu;
}

static void write_wait(const struct pt_time_destination *to, struct pt_sample row,
                       const struct time_part *part)
{
    struct pt_spell spell = {part->state, .context = part->context, .label = part->label};
    uint32_t context = pt_spell_context(to->profile, &spell);

    append(to->profile, PT_LOG_SAMPLES, row, to->wall, context, part->time);
    append(to->profile, PT_LOG_SAMPLES, row, metric_of_wait(to, part->state), context, part->time);
}

void pt_time_sums_write(struct pt_time_sums *sums, const struct pt_time_destination *to,
                        uint32_t last_context)
{
    struct pt_sample row = {sums->end, .length = sums->end - sums->begin, .count = 1,
                            .thread = to->thread};
    uint64_t in_state[PT_THREAD_STATES] = {0};

    if (!row.length)
        return;
    pt_profile_observe(to->profile, sums->begin);
    for (guint i = 0; i < sums->parts->len; i++) {
        const struct time_part *part = &g_array_index(sums->parts, struct time_part, i);

        in_state[part->state] += part->time;
        if (!pt_thread_state_is_on_cpu(part->state))
            write_wait(to, row, part);
    }
    for (int state = 0; state < PT_THREAD_STATES; state++)
        append(to->profile, PT_LOG_READINGS, row, PT_READING_STATE, state, in_state[state]);

    uint64_t on_cpu = in_state[PT_THREAD_RUNNING] + in_state[PT_THREAD_SPINNING];
    if (sums->covered_samples) {
        write_running(sums, to, row, on_cpu);
        g_array_remove_range(sums->samples, 0, sums->covered_samples);
    } else {
        append(to->profile, PT_LOG_SAMPLES, row, to->wall, last_context, on_cpu);
    }
    g_array_set_size(sums->parts, 0);
    sums->covered_samples = 0;
    sums->begin = sums->end;
}

void pt_time_sums_renumber(struct pt_time_sums *sums, uint32_t (*change)(void *, uint32_t),
                           void *user)
{
    for (guint i = 0; sums->parts && i < sums->parts->len; i++) {
        struct time_part *part = &g_array_index(sums->parts, struct time_part, i);

        part->context = change(user, part->context);
    }
    for (guint i = 0; sums->samples && i < sums->samples->len; i++) {
        struct timed_sample *sample = &g_array_index(sums->samples, struct timed_sample, i);

        sample->context = change(user, sample->context);
    }
}

static void show(const struct pt_time_destination *to, enum pt_log log, uint32_t metric,
                 uint32_t context, uint64_t since)
{
    if (metric != PT_NONE)
        pt_profile_begin_ongoing(to->profile, log, to->thread, metric, context, rounded(since));
}

void pt_time_show_ongoing(const struct pt_time_destination *to, const struct pt_spell *spell)
{
    uint32_t context = pt_spell_context(to->profile, spell);

    show(to, PT_LOG_READINGS, PT_READING_STATE, spell->state, spell->begin);
    show(to, PT_LOG_SAMPLES, to->wall, context, spell->begin);
    if (!pt_thread_state_is_on_cpu(spell->state))
        show(to, PT_LOG_SAMPLES, metric_of_wait(to, spell->state), context, spell->begin);
}

void pt_time_hide_ongoing(const struct pt_time_destination *to)
{
    const uint32_t metrics[] = {to->wall, to->run_queue, to->off_cpu};

    pt_profile_end_ongoing(to->profile, PT_LOG_READINGS, to->thread, PT_READING_STATE);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        pt_profile_end_ongoing(to->profile, PT_LOG_SAMPLES, to->thread, metrics[i]);
}
