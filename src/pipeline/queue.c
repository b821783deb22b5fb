#include "src/pipeline/queue.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/sort.h"
#include "src/base/thread.h"
#include "src/base/worker_pool.h"
#include "src/os/priority.h"

#define SLAB_SIZE ((size_t)256 << 10)
#define SPARE_SLABS 16
#define PREFETCHED_STACK 4096
#define CACHE_LINE 64
/* Beyond this backlog a live source's samples are dropped. */
#define LIVE_BACKLOG ((size_t)128 << 20)
/* A patient consumer is woken all the same by this many bytes, which stay in the CPU's cache. */
#define PATIENT_BACKLOG ((size_t)2 << 20)
/* A file's reader stays at most this many reads ahead. */
#define FILE_READS_AHEAD 2
/* Copying this much takes about a millisecond, which is worth waking a thread for. */
#define BYTES_PER_COPIER ((size_t)4 << 20)
#define CROWD_CHECK_INTERVAL (25 * PT_MILLISECOND)
/* We are starved if our threads wait for a CPU for half of this long, and twice as long as they
 * run. */
#define STARVING_TIME (250 * PT_MILLISECOND)

/* Memory for many events, reused so that a steady stream causes no page faults. */
struct slab {
    size_t size;
    size_t used;
    atomic_uint users; /* its undelivered events, and the reader while it still fills it */
    uint64_t memory[];
};

struct queue_entry {
    uint64_t time;
    const struct pt_event *event;
    struct slab *slab;
    uint32_t source;
};

/* A lent stack, and its place in a slab. */
struct lent_stack {
    uint8_t *place;
    const uint8_t *stack;
    size_t size;
};

struct source_reader {
    struct pt_sink sink;
    struct pt_queue *queue;
    struct pt_source *source;
    pthread_t thread;
    bool started;
    uint32_t index;
    struct slab *slab;
    GArray *entries; /* from the current read */
    GArray *lent_stacks;
    size_t lent_bytes;
    struct pt_worker_pool *copiers;
    struct pt_event dropped;
    bool raised;          /* in priority */
    int load_fd;          /* if so, and if it is the first */
    uint64_t checked_at;  /* for a crowd if so, and else for starving */
    uint64_t waited, ran; /* our threads, until then */
    uint64_t horizon;     /* under the queue's lock */
};

struct pt_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GPtrArray *readers;
    GArray *arrived;
    uint32_t untaken_reads;
    uint64_t awaited_horizon; /* the consumer wants no batch short of this one */
    uint64_t taken_horizon;
    GPtrArray *spare_slabs;
    struct pt_error *error;
    atomic_size_t backlog; /* bytes in slabs that are in use */
    atomic_bool stopping;
    atomic_bool was_starved;
    pt_preview_fn *_Atomic preview;
    void *_Atomic preview_user;

    GArray *waiting; /* the consumer's own: in order, but not yet behind the horizon */
    const struct pt_event *slice[PT_QUEUE_SLICE];
};

static struct slab *take_slab(struct pt_queue *queue, size_t least_size)
{
    size_t size = MAX(least_size, SLAB_SIZE);
    struct slab *slab = NULL;

    pthread_mutex_lock(&queue->lock);
    if (size == SLAB_SIZE && queue->spare_slabs->len)
        slab = g_ptr_array_steal_index(queue->spare_slabs, queue->spare_slabs->len - 1);
    pthread_mutex_unlock(&queue->lock);

    slab = slab ?: g_malloc(sizeof(*slab) + size);
    slab->size = size;
    slab->used = 0;
    slab->users = 1;
    queue->backlog += size;
    return slab;
}

static void release_slab(struct pt_queue *queue, struct slab *slab)
{
    if (!slab || --slab->users)
        return;
    queue->backlog -= slab->size;
    pthread_mutex_lock(&queue->lock);
    if (slab->size == SLAB_SIZE && queue->spare_slabs->len < SPARE_SLABS)
        g_ptr_array_add(queue->spare_slabs, g_steal_pointer(&slab));
    pthread_mutex_unlock(&queue->lock);
    g_free(slab);
}

/* The @room bytes that follow the copy are left for the caller, at the end of the reader's slab. */
static struct pt_event *store_event(struct source_reader *reader, const struct pt_event *event,
                                    size_t room)
{
    size_t size = pt_event_size(event) + room;

    if (!reader->slab || reader->slab->size - reader->slab->used < size) {
        release_slab(reader->queue, reader->slab);
        reader->slab = take_slab(reader->queue, size);
    }

    struct slab *slab = reader->slab;
    struct pt_event *copy = pt_event_copy(event, (char *)slab->memory + slab->used);
    struct queue_entry entry = {event->time, copy, slab, reader->index};
    slab->used += size;
    slab->users++;
    g_array_append_val(reader->entries, entry);
    return copy;
}

static bool has_lasting_stack(const struct pt_source *source, const struct pt_event *event)
{
    return event->kind == PT_EVENT_SAMPLE &&
           (uintptr_t)event->sample.stack - (uintptr_t)source->lasting < source->lasting_size;
}

static void store_without_stack(struct source_reader *reader, struct pt_event event)
{
    const uint8_t *stack = g_steal_pointer(&event.sample.stack);

    store_event(reader, &event, 0)->sample.stack = stack;
}

static void store_with_lent_stack(struct source_reader *reader, struct pt_event event)
{
    struct lent_stack lent = {.stack = g_steal_pointer(&event.sample.stack),
                              .size = event.sample.stack_size};
    size_t room = (lent.size + 7) & ~(size_t)7;
    struct pt_event *copy = store_event(reader, &event, room);

    copy->sample.stack = lent.place = (uint8_t *)reader->slab->memory + reader->slab->used - room;
    g_array_append_val(reader->lent_stacks, lent);
    reader->lent_bytes += lent.size;
}

static void copy_stack(void *lent_stacks, uint32_t worker, size_t index)
{
    const struct lent_stack *lent = (const struct lent_stack *)lent_stacks + index;

    memcpy(lent->place, lent->stack, lent->size);
}

/* Our other threads compete with the target as equals until that would starve them. One that
 * starved with a lock held would hold up the reader too. */
static void check_for_crowd(struct source_reader *reader)
{
    if (!reader->raised || reader->index || pt_now() < reader->checked_at + CROWD_CHECK_INTERVAL)
        return;
    reader->checked_at = pt_now();
    if (pt_cpus_are_crowded(reader->load_fd))
        pt_priority_raise_all();
}

static void settle(struct pt_sink *sink)
{
    struct source_reader *reader = (struct source_reader *)sink;
    uint32_t copiers =
        pt_worker_pool_size_for(reader->copiers, reader->lent_bytes / BYTES_PER_COPIER);

    check_for_crowd(reader);
    if (reader->lent_stacks->len)
        pt_worker_pool_run(reader->copiers, copiers, copy_stack, reader->lent_stacks->data,
                           reader->lent_stacks->len);
    g_array_set_size(reader->lent_stacks, 0);
    reader->lent_bytes = 0;
}

static void emit(struct pt_sink *sink, const struct pt_event *event)
{
    struct source_reader *reader = (struct source_reader *)sink;
    bool dispensable = event->kind == PT_EVENT_SAMPLE || event->kind == PT_EVENT_SWITCH ||
                       event->kind == PT_EVENT_MESSAGE || event->kind == PT_EVENT_STACK_PAGES ||
                       event->kind == PT_EVENT_RETURN || event->kind == PT_EVENT_WAKE;

    pt_preview_fn *preview = reader->queue->preview;

    if (preview && event->kind == PT_EVENT_SAMPLE && reader->index == 0)
        preview(reader->queue->preview_user, event, sink);
    if (dispensable && reader->source->live && reader->queue->backlog > LIVE_BACKLOG) {
        reader->dropped.time = event->time;
        reader->dropped.lost += event->kind != PT_EVENT_STACK_PAGES;
    } else if (has_lasting_stack(reader->source, event)) {
        store_without_stack(reader, *event);
    } else if (event->kind == PT_EVENT_SAMPLE && event->sample.stack_is_lent &&
               event->sample.stack) {
        store_with_lent_stack(reader, *event);
    } else {
        store_event(reader, event, 0);
    }
}

/* These two need the lock. */

static uint64_t common_horizon(const struct pt_queue *queue)
{
    uint64_t horizon = PT_TIME_END;

    for (uint32_t i = 0; i < queue->readers->len; i++)
        horizon = MIN(horizon, ((struct source_reader *)queue->readers->pdata[i])->horizon);
    return horizon;
}

static bool has_batch(const struct pt_queue *queue)
{
    return queue->untaken_reads &&
           (common_horizon(queue) >= queue->awaited_horizon || queue->backlog > PATIENT_BACKLOG);
}

static void publish(struct source_reader *reader, uint64_t horizon, struct pt_error *error)
{
    struct pt_queue *queue = reader->queue;

    if (reader->dropped.lost)
        store_event(reader, &reader->dropped, 0);
    reader->dropped.lost = 0;

    pthread_mutex_lock(&queue->lock);
    g_array_append_vals(queue->arrived, reader->entries->data, reader->entries->len);
    reader->horizon = horizon;
    queue->error = pt_error_first(queue->error, error);
    queue->untaken_reads++;
    if (has_batch(queue))
        pthread_cond_broadcast(&queue->changed);
    while (!reader->source->live && !queue->stopping && horizon != PT_TIME_END &&
           queue->untaken_reads >= FILE_READS_AHEAD)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);

    g_array_set_size(reader->entries, 0);
}

static void check_for_starving(struct source_reader *reader)
{
    uint64_t elapsed = pt_now() - reader->checked_at;

    if (elapsed < STARVING_TIME)
        return;

    /* Not the reader's own wait alone: it may need a lock that a starved thread holds. */
    uint64_t waited = pt_time_waited_for_cpu(), ran = pt_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    if (waited > reader->waited + MAX(elapsed / 2, 2 * (ran - reader->ran)))
        reader->queue->was_starved = true;
    reader->waited = waited;
    reader->ran = ran;
    reader->checked_at += elapsed;
}

static void *run_reader(void *data)
{
    struct source_reader *reader = data;
    struct pt_source *source = reader->source;

    /* What a reader comes too late for is gone. */
    reader->raised = source->live && pt_priority_raise();
    reader->load_fd = reader->raised && !reader->index ? pt_load_open() : -1;
    for (uint64_t horizon = 0; horizon != PT_TIME_END;) {
        struct pt_error *error = source->read(source, &reader->sink, &horizon);

        if (error || (reader->queue->stopping && !source->stop))
            horizon = PT_TIME_END;
        if (source->live && reader->index == 0 && !reader->raised)
            check_for_starving(reader);
        check_for_crowd(reader);
        publish(reader, horizon, error);
    }
    if (reader->load_fd >= 0)
        close(reader->load_fd);
    if (reader->index == 0)
        pt_queue_stop(reader->queue);
    return NULL;
}

struct pt_queue *pt_queue_create(void)
{
    struct pt_queue *queue = g_new0(struct pt_queue, 1);

    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    queue->readers = g_ptr_array_new_with_free_func(g_free);
    queue->arrived = g_array_new(false, false, sizeof(struct queue_entry));
    queue->waiting = g_array_new(false, false, sizeof(struct queue_entry));
    queue->spare_slabs = g_ptr_array_new_with_free_func(g_free);
    return queue;
}

void pt_queue_add(struct pt_queue *queue, struct pt_source *source)
{
    struct source_reader *reader = g_new(struct source_reader, 1);

    pthread_mutex_lock(&queue->lock);
    *reader =
        (struct source_reader){.sink = {emit, settle},
                               .queue = queue,
                               .source = source,
                               .index = queue->readers->len,
                               .entries = g_array_new(false, false, sizeof(struct queue_entry)),
                               .lent_stacks = g_array_new(false, false, sizeof(struct lent_stack)),
                               .copiers = pt_worker_pool_create("pt-read"),
                               .checked_at = pt_now(),
                               .horizon = queue->taken_horizon,
                               .started = queue->taken_horizon != PT_TIME_END,
                               .dropped.kind = PT_EVENT_LOST};
    g_ptr_array_add(queue->readers, reader);
    if (queue->stopping && source->stop)
        source->stop(source);
    pthread_mutex_unlock(&queue->lock);
    if (reader->started)
        reader->thread = pt_thread_start("pt-read", run_reader, reader);
}

void pt_queue_stop(struct pt_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    for (uint32_t i = 0; i < queue->readers->len; i++) {
        struct source_reader *reader = queue->readers->pdata[i];

        if (reader->source->stop && reader->horizon != PT_TIME_END)
            reader->source->stop(reader->source);
    }
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void pt_queue_preview(struct pt_queue *queue, pt_preview_fn *preview, void *user)
{
    queue->preview_user = user;
    queue->preview = preview;
    pthread_mutex_lock(&queue->lock);
    struct pt_source *source = ((struct source_reader *)queue->readers->pdata[0])->source;
    pthread_mutex_unlock(&queue->lock);
    if (source->hurry)
        source->hurry(source);
}

static uint64_t take_arrivals(struct pt_queue *queue, uint64_t awaited_horizon)
{
    pthread_mutex_lock(&queue->lock);
    queue->awaited_horizon = awaited_horizon;
    while (!has_batch(queue))
        pthread_cond_wait(&queue->changed, &queue->lock);
    g_array_append_vals(queue->waiting, queue->arrived->data, queue->arrived->len);
    g_array_set_size(queue->arrived, 0);
    queue->untaken_reads = 0;

    uint64_t horizon = queue->taken_horizon = common_horizon(queue);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return horizon;
}

/* The unwinder reads a word at a time, each at a place that depends on the one before.
 * GCC would drop a call to this as having no effect. */
__attribute__((always_inline)) static inline void prefetch_stack(const struct pt_event *event)
{
    uint32_t size = event->kind == PT_EVENT_SAMPLE ? event->sample.stack_size : 0;

    for (uint32_t offset = 0; offset < MIN(size, PREFETCHED_STACK); offset += CACHE_LINE)
        __builtin_prefetch(event->sample.stack + offset);
}

static void deliver_slice(struct pt_queue *queue, const struct pt_queue_consumer *consumer,
                          const struct queue_entry *entries, size_t count, size_t batch_size)
{
    const struct pt_event **events = queue->slice;

    for (size_t i = 0; i < count; i++)
        events[i] = entries[i].event;
    consumer->look_ahead(consumer->user, events, count, batch_size);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            prefetch_stack(events[i + 1]);
        consumer->deliver(consumer->user, entries[i].source, events[i]);
        release_slab(queue, entries[i].slab);
    }
}

uint64_t pt_queue_deliver_batch(struct pt_queue *queue, const struct pt_queue_consumer *consumer,
                                uint64_t awaited_horizon)
{
    uint64_t horizon = take_arrivals(queue, awaited_horizon);
    size_t due = 0;

    pt_sort_by_key(queue->waiting); /* stable, so equal times keep their order */

    const struct queue_entry *entries = (const struct queue_entry *)queue->waiting->data;
    while (due < queue->waiting->len && entries[due].time <= horizon)
        due++;
    consumer->prepare(consumer->user);
    for (size_t first = 0; first < due; first += PT_QUEUE_SLICE)
        deliver_slice(queue, consumer, &entries[first], MIN(due - first, PT_QUEUE_SLICE), due);
    g_array_remove_range(queue->waiting, 0, due);
    return horizon;
}

bool pt_queue_was_starved(const struct pt_queue *queue)
{
    return queue->was_starved;
}

struct pt_error *pt_queue_take_error(struct pt_queue *queue)
{
    return g_steal_pointer(&queue->error);
}

void pt_queue_destroy(struct pt_queue *queue)
{
    if (!queue)
        return;
    pt_queue_stop(queue);
    for (uint32_t i = 0; i < queue->readers->len; i++) {
        const struct source_reader *reader = queue->readers->pdata[i];

        if (reader->started)
            pthread_join(reader->thread, NULL);
    }
    for (uint32_t i = 0; i < queue->readers->len; i++) {
        struct source_reader *reader = queue->readers->pdata[i];

        release_slab(queue, reader->slab);
        g_array_unref(reader->entries);
        g_array_unref(reader->lent_stacks);
        pt_worker_pool_destroy(reader->copiers);
        reader->source->destroy(reader->source);
    }
    g_array_append_vals(queue->waiting, queue->arrived->data, queue->arrived->len);
    for (uint32_t i = 0; i < queue->waiting->len; i++)
        release_slab(queue, g_array_index(queue->waiting, struct queue_entry, i).slab);

    g_array_unref(queue->waiting);
    g_array_unref(queue->arrived);
    g_ptr_array_unref(queue->readers);
    g_ptr_array_unref(queue->spare_slabs);
    pt_error_destroy(queue->error);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    g_free(queue);
}
