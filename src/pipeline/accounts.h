/* Keeps the profile's books: its metrics, the values of samples, and the readings that say how
 * well they cover the target. Functions here take the profile's lock themselves. */
#pragma once

#include "src/pipeline/tasks.h"

struct pt_accounts;

/* Borrows @profile and @tasks. */
struct pt_accounts *pt_accounts_create(struct pt_profile *profile, struct pt_tasks *tasks);
void pt_accounts_destroy(struct pt_accounts *accounts);

/* Adds a metric of the user's as soon as its operands are there. */
void pt_accounts_derive(struct pt_accounts *accounts, const char *name, const char *formula);

/* Applies a counter, counter time, throttle, CPU time, loss, note or fact. */
void pt_accounts_apply(struct pt_accounts *accounts, uint32_t source, const struct pt_event *event);

/* Appends a row for each of the sample's values. */
void pt_accounts_add_sample(struct pt_accounts *accounts, uint32_t source,
                            const struct pt_event *event, struct pt_task *task, uint32_t context,
                            uint32_t datum);

/* Books the run time of the thread's samples since its last CPU time. */
void pt_accounts_settle_thread(struct pt_accounts *accounts, struct pt_task *task);

/* Adds the metrics that come after the events. Cheap when there is nothing to add. */
void pt_accounts_settle_metrics(struct pt_accounts *accounts);

/* Books prof-top's own CPU time, and the passing of time up to @time. */
void pt_accounts_tick(struct pt_accounts *accounts, uint64_t time);

/* Reports each formula whose operands never came. */
void pt_accounts_close(struct pt_accounts *accounts);
