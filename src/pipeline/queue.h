/* Reads each source on a thread of its own, and hands all their events on in time order. */
#pragma once

#include "src/base/source.h"

struct pt_queue;

struct pt_queue *pt_queue_create(void);

/* Stops and joins the readers, and destroys their sources. NULL is fine. */
void pt_queue_destroy(struct pt_queue *queue);

/* Takes @source over and starts reading it, unless the last batch has been taken. Its events must
 * be later than those delivered so far. Sources are numbered from 0 as they are added. */
void pt_queue_add(struct pt_queue *queue, struct pt_source *source);

/* Asks every source for its end, from any thread. The first source's end does so too. */
void pt_queue_stop(struct pt_queue *queue);

/* From now on the first source hurries, and its reader calls @preview before it queues a sample. */
typedef void pt_preview_fn(void *user, const struct pt_event *sample, struct pt_sink *sink);
void pt_queue_preview(struct pt_queue *queue, pt_preview_fn *preview, void *user);

#define PT_QUEUE_SLICE 2048

struct pt_queue_consumer {
    void (*prepare)(void *user); /* before each batch */
    /* Shows the next events, at most a slice, of a batch of @batch_size. */
    void (*look_ahead)(void *user, const struct pt_event *const *events, size_t count,
                       size_t batch_size);
    void (*deliver)(void *user, uint32_t source, const struct pt_event *event);
    void *user;
};

/* Waits for a batch, then delivers the events that every source has passed. Returns that horizon,
 * which is PT_TIME_END when nothing is left. Short of @awaited_horizon, which must be 0 unless the
 * sources are live, only a large batch ends the wait. */
uint64_t pt_queue_deliver_batch(struct pt_queue *queue, const struct pt_queue_consumer *consumer,
                                uint64_t awaited_horizon);

/* Whether the first reader, for want of a higher priority, has ever mostly waited for a CPU. */
bool pt_queue_was_starved(const struct pt_queue *queue);

/* After the end: the first error that a source gave, or NULL. The caller owns it. */
struct pt_error *pt_queue_take_error(struct pt_queue *queue);
