#include "counters/records/running_totals.h"

#include <glib.h>
#include <stdbool.h>

#include "src/base/clock.h"

struct stream {
    uint64_t id; /* first, since the stream is its own key */
    struct pt_stream_totals totals;
};

struct thread {
    uint64_t exit_time; /* PT_TIME_END while it lives */
    GHashTable *streams;
};

struct exit {
    uint32_t tid;
    uint64_t time;
};

struct pt_running_totals {
    GHashTable *threads; /* by tid */
    GArray *exits;       /* of struct exit: those not yet settled */
};

static void destroy_thread(void *data)
{
    struct thread *thread = data;

    g_hash_table_unref(thread->streams);
    g_free(thread);
}

struct pt_running_totals *pt_running_totals_create(void)
{
    struct pt_running_totals *totals = g_new(struct pt_running_totals, 1);

    totals->threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
    totals->exits = g_array_new(false, false, sizeof(struct exit));
    return totals;
}

void pt_running_totals_destroy(struct pt_running_totals *totals)
{
    g_hash_table_unref(totals->threads);
    g_array_unref(totals->exits);
    g_free(totals);
}

struct pt_stream_totals *pt_running_totals_find(struct pt_running_totals *totals, uint64_t id,
                                                uint32_t tid, uint64_t time)
{
    struct thread *thread = g_hash_table_lookup(totals->threads, GUINT_TO_POINTER(tid));

    /* A sample after the exit is from a new thread with the old one's number. */
    if (!thread || time > thread->exit_time) {
        thread = g_new(struct thread, 1);
        thread->exit_time = PT_TIME_END;
        thread->streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
        g_hash_table_insert(totals->threads, GUINT_TO_POINTER(tid), thread);
    }

    struct stream *stream = g_hash_table_lookup(thread->streams, &id);
    if (!stream) {
        stream = g_new0(struct stream, 1);
        stream->id = id;
        g_hash_table_add(thread->streams, stream);
    }
    return &stream->totals;
}

void pt_running_totals_forget_id(struct pt_running_totals *totals, uint64_t id)
{
    struct thread *all = g_hash_table_lookup(totals->threads, GUINT_TO_POINTER(PT_EVERY_THREAD));

    if (all)
        g_hash_table_remove(all->streams, &id);
}

void pt_running_totals_mark_exit(struct pt_running_totals *totals, uint32_t tid, uint64_t time)
{
    struct thread *thread = g_hash_table_lookup(totals->threads, GUINT_TO_POINTER(tid));
    struct exit exit = {.tid = tid, .time = time};

    if (tid == PT_EVERY_THREAD)
        return;
    if (thread)
        thread->exit_time = time;
    g_array_append_val(totals->exits, exit);
}

static void forget_thread(struct pt_running_totals *totals, const struct exit *exit)
{
    struct thread *thread = g_hash_table_lookup(totals->threads, GUINT_TO_POINTER(exit->tid));
    GHashTableIter iterator;
    void *stream;

    if (!thread)
        return;
    g_hash_table_iter_init(&iterator, thread->streams);
    while (g_hash_table_iter_next(&iterator, &stream, NULL)) {
        if (((struct stream *)stream)->totals.time > exit->time)
            return;
    }
    g_hash_table_remove(totals->threads, GUINT_TO_POINTER(exit->tid));
}

void pt_running_totals_settle(struct pt_running_totals *totals, uint64_t horizon)
{
    for (guint index = totals->exits->len; index-- > 0;) {
        const struct exit *exit = &g_array_index(totals->exits, struct exit, index);

        if (exit->time < horizon) {
            forget_thread(totals, exit);
            g_array_remove_index_fast(totals->exits, index);
        }
    }
}
