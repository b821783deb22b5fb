#include "src/pipeline/branch_tally.h"

#include "src/base/clock.h"
#include "src/profile/samples.h"

#define LONGEST_SPAN (100 * PT_MILLISECOND)
#define TICK_INTERVAL (250 * PT_MILLISECOND)
#define MOST_RECORDS UINT16_MAX /* so that a row's cycles fit its 32 bits */

static bool are_one_branch(const struct pt_sample *a, const struct pt_sample *b)
{
    return a->context == b->context && a->other_context == b->other_context &&
           a->thread == b->thread && a->metric == b->metric && a->unjudged == b->unjudged &&
           !a->latency == !b->latency;
}

static void add_row(struct pt_branch_tally *tally, const struct pt_sample *row)
{
    for (uint64_t hash = pt_int_hash(pt_int_pair(row->context, row->other_context)) +
                         pt_int_pair(row->thread, 0);
         ; hash++) {
        uint32_t index = pt_int_map_intern(&tally->indices, hash, tally->rows->len + 1) - 1;

        if (index == tally->rows->len) {
            g_array_append_vals(tally->rows, row, 1);
            return;
        }

        struct pt_sample *sum = &g_array_index(tally->rows, struct pt_sample, index);
        if (are_one_branch(sum, row)) {
            sum->count += row->count;
            sum->value += row->value;
            sum->latency += row->latency;
            return;
        }
    }
}

void pt_branch_tally_add(struct pt_branch_tally *tally, const struct pt_target *target,
                         struct pt_walker *walker, struct pt_task *task, uint32_t metric,
                         const struct pt_event *event)
{
    const struct pt_sample_event *sample = &event->sample;
    struct pt_sample row = {
        .count = 1, .metric = metric, .thread = pt_task_row(target->tasks, task)};

    if (event->time >= tally->first_time + LONGEST_SPAN ||
        tally->records + sample->branch_count > MOST_RECORDS)
        pt_branch_tally_flush(tally, target->profile);
    if (!tally->rows) {
        tally->rows = g_array_new(false, false, sizeof(struct pt_sample));
        tally->first_time = tally->last_time = event->time;
    }
    tally->last_time = MAX(tally->last_time, event->time);
    tally->records += sample->branch_count;
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        const struct pt_branch *branch = &sample->branches[i];
        uint32_t block = branch->block_start
                             ? pt_walker_intern_address(walker, task->process, event->time,
                                                        PT_CONTEXT_ROOT, branch->block_start)
                             : PT_CONTEXT_ROOT;

        row.context =
            pt_walker_intern_address(walker, task->process, event->time, block, branch->from);
        row.other_context = pt_walker_intern_address(walker, task->process, event->time,
                                                     PT_CONTEXT_ROOT, branch->to);
        row.value = branch->mispredicted;
        row.unjudged = branch->unjudged;
        row.latency = branch->cycles;
        add_row(tally, &row);
    }
}

void pt_branch_tally_flush(struct pt_branch_tally *tally, struct pt_profile *profile)
{
    if (!tally->rows)
        return;
    pt_profile_lock(profile);
    for (guint i = 0; i < tally->rows->len; i++) {
        struct pt_sample *row = &g_array_index(tally->rows, struct pt_sample, i);

        row->time = tally->last_time;
        row->length = tally->last_time - tally->first_time;
        pt_profile_append(profile, PT_LOG_BRANCHES, row);
    }
    pt_profile_unlock(profile);
    g_clear_pointer(&tally->rows, g_array_unref);
    pt_int_map_clear(&tally->indices);
    tally->records = 0;
}

bool pt_branch_tally_tick(struct pt_branch_tally *tally, struct pt_profile *profile, uint64_t time)
{
    if (time >= tally->ticked_at + TICK_INTERVAL) {
        tally->ticked_at = time;
        pt_branch_tally_flush(tally, profile);
    }
    return !tally->rows;
}
