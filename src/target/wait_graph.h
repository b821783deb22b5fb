/* Who waits for whom. It finds the deadlocks in that, and writes them to PT_LOG_DEADLOCKS. */
#pragma once

#include "src/profile/bounds.h"
#include "src/target/target.h"

struct pt_wait_graph;

struct pt_graph_party {
    struct pt_task *task; /* NULL if it is unknown */
    uint64_t key;         /* tells apart those on no thread */
};

struct pt_graph_wait {
    struct pt_graph_party waiter;
    struct pt_graph_party holder; /* without one, only an endless wait is a deadlock */
    uint32_t lock;                /* a datum; none if it waits for the holder to end */
    uint32_t context;
    bool endless;
    const void *reporter; /* only compared; each has its own pace */
};

/* Borrows @target. */
struct pt_wait_graph *pt_wait_graph_create(const struct pt_target *target);
void pt_wait_graph_destroy(struct pt_wait_graph *graph);

/* Says what a waiter was seen to wait for at @time. Unless that is said again soon, it lapses. */
void pt_wait_graph_see(struct pt_wait_graph *graph, const struct pt_graph_wait *wait,
                       uint64_t time);

/* Writes the deadlocks that are new or due, and withdraws those that have ended. */
void pt_wait_graph_review(struct pt_wait_graph *graph, uint64_t time);

void pt_wait_graph_forget(struct pt_wait_graph *graph, const struct pt_task *task);
void pt_wait_graph_renumber(struct pt_wait_graph *graph, struct pt_renumbering *renumbering);
