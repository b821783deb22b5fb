#include "src/pipeline/waits.h"

void pt_waits_init(struct pt_waits *waits, const struct pt_target *target)
{
    *waits = (struct pt_waits){target, .open = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void pt_waits_deinit(struct pt_waits *waits)
{
    g_hash_table_unref(waits->open);
}

static void begin_wait(struct pt_waits *waits, struct pt_host *host, const struct pt_event *event)
{
    const struct pt_target *target = waits->target;
    struct pt_task *task = pt_tasks_get(target->tasks, event->pid, event->tid);
    struct pt_sample row = {
        .time = event->time,
        .count = 1,
        .metric = pt_row_writer_metric_of(target->rows, waits->source, event->block.counter),
        .context = pt_host_context(host, task, event->time, &event->block.stack)};

    if (event->block.futex)
        row.datum = pt_locations_object(target->locations, &task->process->space,
                                        event->block.futex, "futex");
    g_hash_table_insert(waits->open, task, g_memdup2(&row, sizeof(row)));
}

/* @waker may be NULL. */
static void end_wait(struct pt_waits *waits, struct pt_task *task, struct pt_task *waker,
                     uint64_t time)
{
    const struct pt_target *target = waits->target;
    struct pt_sample *row = g_hash_table_lookup(waits->open, task);

    if (row && time > row->time) {
        row->value = row->length = time - row->time;
        row->time = time;
        row->other_thread = waker ? pt_task_row(target->tasks, waker) + 1 : 0;
        pt_row_writer_append(target->rows, PT_LOG_WAITS, task, *row);
    }
    g_hash_table_remove(waits->open, task);
}

/* NULL for one outside the target. */
static struct pt_task *find_thread(struct pt_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct pt_task_process *process = tid ? pt_tasks_find_process(tasks, pid) : NULL;

    return process ? pt_tasks_find_in(tasks, process, tid) : NULL;
}

void pt_waits_apply(struct pt_waits *waits, struct pt_host *host, uint32_t source,
                    const struct pt_event *event)
{
    struct pt_tasks *tasks = waits->target->tasks;

    if (event->kind == PT_EVENT_BLOCK) {
        waits->source = source;
        begin_wait(waits, host, event);
    } else if (event->kind == PT_EVENT_WAKE) {
        end_wait(waits, find_thread(tasks, event->pid, event->tid),
                 find_thread(tasks, event->wake.waker_pid, event->wake.waker_tid), event->time);
    } else if (source == waits->source) {
        g_hash_table_remove_all(waits->open); /* any of them may have ended unseen */
    }
}

void pt_waits_thread_gone(struct pt_waits *waits, struct pt_task *task, uint64_t time)
{
    /* One that has exited was woken, and nothing says when. */
    end_wait(waits, task, NULL, task->state == PT_THREAD_EXITED ? 0 : time);
}

void pt_waits_renumber(struct pt_waits *waits, const struct pt_renumbering *renumbering)
{
    GHashTableIter each;
    struct pt_sample *row;

    g_hash_table_iter_init(&each, waits->open);
    while (g_hash_table_iter_next(&each, NULL, (void **)&row)) {
        bool folded = false;

        row->context = pt_renumber(renumbering, row->context, &folded);
        if (folded)
            row->context = pt_profile_folded_context(waits->target->profile, row->context);
    }
}
