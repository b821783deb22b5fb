/* Writes the profile's metrics, the values of samples, and the readings that say how
 * well they cover the target. Functions here take the profile's lock themselves. */
#pragma once

#include "src/profile/samples.h"
#include "src/target/tasks.h"

struct pt_row_writer;

/* Borrows @profile and @tasks. */
struct pt_row_writer *pt_row_writer_create(struct pt_profile *profile, struct pt_tasks *tasks);
void pt_row_writer_destroy(struct pt_row_writer *writer);

/* Adds an agent's or a derived metric, as soon as the events and its operands are there. */
void pt_row_writer_add_metric(struct pt_row_writer *writer, const struct pt_metric *metric);

/* The names of the metrics that still wait for that. The caller frees the array alone. */
GPtrArray *pt_row_writer_waiting_metrics(const struct pt_row_writer *writer);

/* Applies a counter, its count or time, a throttle, CPU time, loss, note or fact. */
void pt_row_writer_apply(struct pt_row_writer *writer, uint32_t source,
                         const struct pt_event *event);

/* Appends a row for each of the sample's values, with the context and optional columns of @row. */
void pt_row_writer_add_sample(struct pt_row_writer *writer, uint32_t source,
                              const struct pt_event *event, struct pt_task *task,
                              struct pt_sample row, double weight);

/* Call it when contexts get new ids: see pt_metric_is_of_intervals. */
void pt_row_writer_forget_intervals(struct pt_row_writer *writer);

/* Appends @row for the thread, unless its metric is PT_NONE. */
void pt_row_writer_append(struct pt_row_writer *writer, enum pt_log log, struct pt_task *task,
                          struct pt_sample row);

/* The agents' metric of that name; PT_NONE while the events are unknown, or if the name was taken.
 */
uint32_t pt_row_writer_agent_metric(struct pt_row_writer *writer, const char *name);

/* The metric that a source's counter became, or PT_NONE. */
uint32_t pt_row_writer_metric_of(const struct pt_row_writer *writer, uint32_t source,
                                 uint32_t counter);

/* An agent's word that the thread spent @length in @state, up to @time. */
void pt_row_writer_add_state(struct pt_row_writer *writer, struct pt_task *task,
                             enum pt_thread_state state, uint64_t time, uint64_t length);

/* Adds the run time of the thread's samples since its last CPU time. */
void pt_row_writer_flush_thread(struct pt_row_writer *writer, struct pt_task *task);

/* Adds the metrics that come after the events. Cheap when there is nothing to add. */
void pt_row_writer_flush_metrics(struct pt_row_writer *writer);

/* Adds prof-top's own CPU time, and the passing of time up to @time. */
void pt_row_writer_tick(struct pt_row_writer *writer, uint64_t time);

/* Reports each metric that could never be added. */
void pt_row_writer_close(struct pt_row_writer *writer);
