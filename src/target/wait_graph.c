/* The waits of a circle are read one after another, so a single look can show one that never was.
 * A wait therefore counts only once several looks in a row have agreed on it. Reporters need not
 * say that a wait has ended, so what they say of other waits can break that row too. */
#include "src/target/wait_graph.h"

#include "src/profile/deadlocks.h"
#include "src/profile/waiting.h"

#define LEAST_LOOKS 4
#define LEAST_TIME (300 * PT_MILLISECOND)
#define LONGEST_GAP PT_SECOND
#define SAME_POLL (5 * PT_MILLISECOND)
/* Killing a process breaks its circles a moment before its threads end. */
#define WITHDRAWAL_DELAY (500 * PT_MILLISECOND)

struct graph_edge {
    struct pt_graph_wait wait; /* its waiter comes first, and is the key */
    uint64_t since;
    uint64_t seen_at;
    uint32_t looks;
    uint64_t held_at; /* when, since then, it was first said to hold a lock of that name; or 0 */

    struct pt_sample row;   /* as last written; its time is 0 if it is not in the profile */
    uint64_t doubted_since; /* or 0 */

    /* Within a review. */
    uint32_t walk;
    bool deadlocked;
};

struct pt_wait_graph {
    const struct pt_target *target;
    GHashTable *edges; /* a set */
    uint64_t time;     /* of the latest review */
};

static guint hash_party(const void *key)
{
    const struct pt_graph_party *party = key;

    return g_direct_hash(party->task) ^ g_int64_hash(&party->key);
}

static gboolean is_same_party(const void *left, const void *right)
{
    const struct pt_graph_party *a = left, *b = right;

    return a->task == b->task && a->key == b->key;
}

struct pt_wait_graph *pt_wait_graph_create(const struct pt_target *target)
{
    struct pt_wait_graph *graph = g_new(struct pt_wait_graph, 1);

    *graph = (struct pt_wait_graph){
        target, .edges = g_hash_table_new_full(hash_party, is_same_party, g_free, NULL)};
    return graph;
}

void pt_wait_graph_destroy(struct pt_wait_graph *graph)
{
    g_hash_table_unref(graph->edges);
    g_free(graph);
}

static void withdraw(struct pt_wait_graph *graph, struct graph_edge *edge, uint64_t time)
{
    if (edge->row.time) {
        edge->row.time = MAX(edge->row.time, time);
        edge->row.value = 1;
        pt_row_writer_append(graph->target->rows, PT_LOG_DEADLOCKS, edge->wait.waiter.task,
                             edge->row);
    }
    edge->row.time = edge->doubted_since = 0;
}

static struct graph_edge *edge_of_holder(const struct pt_wait_graph *graph,
                                         const struct graph_edge *edge)
{
    return g_hash_table_lookup(graph->edges, &edge->wait.holder);
}

/* Threads that take turns must not seem to wait for each other. @edge has just been seen at @time,
 * and before that at its seen_at. */
static void doubt_holders_wait(const struct pt_wait_graph *graph, const struct graph_edge *edge,
                               uint64_t time)
{
    struct graph_edge *next = edge_of_holder(graph, edge);

    if (!next || next == edge)
        return;
    /* A whole poll has left it out. */
    if (next->wait.reporter == edge->wait.reporter && next->seen_at < edge->seen_at)
        next->looks = 0;
    /* It has got its lock, unless this poll shows that there are two of that name. */
    if (edge->wait.lock && next->wait.lock == edge->wait.lock && time > next->seen_at + SAME_POLL)
        next->held_at = next->held_at ?: time;
}

void pt_wait_graph_see(struct pt_wait_graph *graph, const struct pt_graph_wait *wait, uint64_t time)
{
    struct graph_edge *edge = g_hash_table_lookup(graph->edges, &wait->waiter);

    if (!edge && !wait->holder.task && !wait->endless)
        return;
    if (!edge) {
        edge = g_new0(struct graph_edge, 1);
        edge->wait = *wait;
        g_hash_table_add(graph->edges, edge);
    }
    if (edge->wait.lock != wait->lock)
        withdraw(graph, edge, time);
    if (edge->wait.lock != wait->lock || !is_same_party(&edge->wait.holder, &wait->holder) ||
        edge->wait.endless < wait->endless || time > edge->seen_at + LONGEST_GAP ||
        (edge->held_at && time > edge->held_at + SAME_POLL))
        edge->looks = 0;

    uint32_t context = wait->context || !edge->looks ? wait->context : edge->wait.context;
    edge->since = edge->looks ? edge->since : time;
    edge->looks += edge->looks < LEAST_LOOKS;
    edge->held_at = 0;
    edge->wait = *wait;
    edge->wait.context = context;
    doubt_holders_wait(graph, edge, time);
    edge->seen_at = MAX(edge->seen_at, time);
}

static bool is_confirmed(const struct pt_wait_graph *graph, const struct graph_edge *edge)
{
    return edge && edge->looks == LEAST_LOOKS && edge->seen_at >= edge->since + LEAST_TIME &&
           edge->seen_at + LONGEST_GAP >= graph->time && !edge->wait.waiter.task->exit_time;
}

static void mark_circle(struct pt_wait_graph *graph, struct graph_edge *edge, uint32_t walk)
{
    for (; is_confirmed(graph, edge) && !edge->walk; edge = edge_of_holder(graph, edge))
        edge->walk = walk;
    if (!edge || edge->walk != walk)
        return;

    /* An agent may just stop telling of a wait that has ended, so all must have been seen at once.
     */
    uint64_t since = 0, until = UINT64_MAX;
    const struct graph_edge *member = edge;
    do {
        since = MAX(since, member->since);
        until = MIN(until, member->seen_at);
        member = edge_of_holder(graph, member);
    } while (member != edge);
    for (; since + LEAST_TIME <= until && !edge->deadlocked; edge = edge_of_holder(graph, edge))
        edge->deadlocked = true;
}

static void write_edge(struct pt_wait_graph *graph, struct graph_edge *edge)
{
    const struct pt_target *target = graph->target;
    const struct graph_edge *next = edge_of_holder(graph, edge);
    struct pt_task *holder = edge->wait.holder.task;
    uint64_t since = edge->row.time ? edge->row.time - edge->row.length : edge->since;

    edge->row =
        (struct pt_sample){.time = edge->seen_at,
                           .length = edge->seen_at - since,
                           .count = 1,
                           .metric = pt_row_writer_agent_metric(target->rows, PT_LOCK_WAIT_METRIC),
                           .context = edge->wait.context,
                           .datum = edge->wait.lock,
                           .other_thread = holder ? pt_task_row(target->tasks, holder) + 1 : 0,
                           .other_context = next ? next->wait.context : 0};
    pt_row_writer_append(target->rows, PT_LOG_DEADLOCKS, edge->wait.waiter.task, edge->row);
}

/* Returns whether the edge can be forgotten. */
static gboolean conclude(void *key, void *unused, void *user)
{
    struct pt_wait_graph *graph = user;
    struct graph_edge *edge = key;

    if (edge->wait.waiter.task->exit_time)
        return true;
    if (edge->deadlocked || (edge->wait.endless && is_confirmed(graph, edge))) {
        edge->doubted_since = 0;
        if (!edge->row.time || edge->seen_at >= edge->row.time + PT_DEADLOCK_INTERVAL)
            write_edge(graph, edge);
    } else if (edge->row.time) {
        edge->doubted_since = edge->doubted_since ?: graph->time;
        if (graph->time >= edge->doubted_since + WITHDRAWAL_DELAY)
            withdraw(graph, edge, graph->time);
    }
    edge->walk = 0;
    edge->deadlocked = false;
    return !edge->row.time && graph->time > edge->seen_at + LONGEST_GAP;
}

void pt_wait_graph_review(struct pt_wait_graph *graph, uint64_t time)
{
    GHashTableIter each;
    struct graph_edge *edge;

    graph->time = time;
    g_hash_table_iter_init(&each, graph->edges);
    for (uint32_t walk = 1; g_hash_table_iter_next(&each, (void **)&edge, NULL); walk++)
        mark_circle(graph, edge, walk);
    g_hash_table_foreach_remove(graph->edges, conclude, graph);
}

static gboolean forget_task(void *key, void *unused, void *task)
{
    struct graph_edge *edge = key;

    if (edge->wait.holder.task == task)
        edge->wait.holder.task = NULL;
    return edge->wait.waiter.task == task;
}

void pt_wait_graph_forget(struct pt_wait_graph *graph, const struct pt_task *task)
{
    g_hash_table_foreach_remove(graph->edges, forget_task, (void *)task);
}

void pt_wait_graph_renumber(struct pt_wait_graph *graph, struct pt_renumbering *renumbering)
{
    struct pt_profile *profile = graph->target->profile;
    GHashTableIter each;
    struct graph_edge *edge;

    pt_profile_lock(profile);
    g_hash_table_iter_init(&each, graph->edges);
    while (g_hash_table_iter_next(&each, (void **)&edge, NULL)) {
        uint32_t *contexts[] = {&edge->wait.context, &edge->row.context, &edge->row.other_context};

        for (size_t i = 0; i < G_N_ELEMENTS(contexts); i++)
            *contexts[i] = pt_profile_restore_context(profile, renumbering, *contexts[i]);
    }
    pt_profile_unlock(profile);
}
