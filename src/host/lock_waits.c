#include "src/host/lock_waits.h"

#include "src/profile/locks.h"
#include "src/profile/thread_states.h"
#include "src/profile/waiting.h"
#include "src/target/wait_graph.h"
#include "src/target/wall_time.h"

#define SAMPLE_TIMEOUT (500 * PT_MILLISECOND) /* then a party that was running gets no stack */

struct party_charge {
    struct pt_hosted_agent *hosted;
    struct pt_agent_thread *thread;
    struct pt_agent_value value;
};

struct pt_lock_waits {
    struct pt_wait_graph *graph;
    GHashTable *sums;     /* a set of this batch's charges */
    GHashTable *unplaced; /* a task to an array of the charges that await its next sample */
    uint64_t time;        /* of the latest batch */
    bool has_polled;
};

static guint hash_charge(const void *key)
{
    const struct party_charge *charge = key;

    return (g_direct_hash(charge->thread) + (guint)charge->value.context) * 8191 +
           charge->value.datum * 2 + charge->value.metric;
}

static gboolean is_same_charge(const void *left, const void *right)
{
    const struct party_charge *a = left, *b = right;

    return a->thread == b->thread && a->value.metric == b->value.metric &&
           a->value.context == b->value.context && a->value.datum == b->value.datum;
}

struct pt_lock_waits *pt_lock_waits_create(const struct pt_target *target)
{
    struct pt_lock_waits *waits = g_new0(struct pt_lock_waits, 1);

    waits->graph = pt_wait_graph_create(target);
    waits->sums = g_hash_table_new_full(hash_charge, is_same_charge, g_free, NULL);
    waits->unplaced = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return waits;
}

void pt_lock_waits_destroy(struct pt_lock_waits *waits)
{
    pt_wait_graph_destroy(waits->graph);
    g_hash_table_unref(waits->sums);
    g_hash_table_unref(waits->unplaced);
    g_free(waits);
}

static void add_to_sums(struct pt_lock_waits *waits, const struct party_charge *charge)
{
    struct party_charge *sum = g_hash_table_lookup(waits->sums, charge);

    if (!sum) {
        g_hash_table_add(waits->sums, g_memdup2(charge, sizeof(*charge)));
        return;
    }

    uint64_t start =
        MIN(sum->value.time - sum->value.length, charge->value.time - charge->value.length);
    sum->value.time = MAX(sum->value.time, charge->value.time);
    sum->value.length = sum->value.time - start;
    sum->value.value += charge->value.value;
}

static void place_charges(struct pt_lock_waits *waits, GArray *charges, pt_agent_context_id context)
{
    for (uint32_t i = 0; i < charges->len; i++) {
        g_array_index(charges, struct party_charge, i).value.context = context;
        add_to_sums(waits, &g_array_index(charges, struct party_charge, i));
    }
}

void pt_lock_waits_sample(struct pt_lock_waits *waits, struct pt_task *task,
                          pt_agent_context_id context)
{
    GArray *charges =
        g_hash_table_size(waits->unplaced) ? g_hash_table_lookup(waits->unplaced, task) : NULL;

    if (charges) {
        place_charges(waits, charges, context);
        g_hash_table_remove(waits->unplaced, task);
    }
}

static struct pt_spell spell_of(const struct pt_hosted_agent *hosted,
                                const struct pt_agent_lock_party *party)
{
    return pt_wall_time_present(hosted->host->target->wall_time, pt_task_of(party->thread));
}

/* False if the party is on a CPU or ready for one, and only its next sample can tell. */
static bool find_context(struct pt_hosted_agent *hosted, const struct pt_agent_lock_party *party,
                         pt_agent_context_id *context)
{
    struct pt_spell spell = spell_of(hosted, party);

    *context = party->context ?: pt_host_show_context(hosted->host, spell.context);
    return *context || !party->thread->tid || pt_thread_state_is_blocked(spell.state);
}

static void charge_party(struct pt_hosted_agent *hosted, const struct pt_agent_lock_party *party,
                         struct pt_agent_value value)
{
    struct pt_lock_waits *waits = hosted->host->lock_waits;
    struct party_charge charge = {hosted, party->thread, value};

    if (find_context(hosted, party, &charge.value.context)) {
        add_to_sums(waits, &charge);
        return;
    }

    GArray *charges = g_hash_table_lookup(waits->unplaced, pt_task_of(party->thread));
    if (!charges) {
        charges = g_array_new(false, false, sizeof(charge));
        g_hash_table_insert(waits->unplaced, pt_task_of(party->thread), charges);
    }
    g_array_append_val(charges, charge);
}

static struct pt_agent_lock_party unknown_holder(struct pt_agent_host *services,
                                                 const struct pt_agent_thread *waiter)
{
    static const struct pt_agent_frame frame = {.name = "[unknown holder]"};

    return (struct pt_agent_lock_party){
        services->find_thread(services, waiter->process, 0),
        .context = services->extend_context(services, 0, services->intern_frame(services, &frame))};
}

static void count_wait(struct pt_hosted_agent *hosted, const struct pt_agent_lock_wait *wait,
                       uint64_t time)
{
    struct pt_agent_host *services = &hosted->services;
    struct pt_lock_waits *waits = hosted->host->lock_waits;
    uint64_t length = MIN(wait->length, time);
    struct pt_agent_value value = {
        .metric = services->add_metric(services, PT_LOCK_WAIT_METRIC, PT_AGENT_NANOSECONDS),
        .datum = wait->lock,
        .time = time,
        .length = length,
        .value = length};
    struct pt_agent_lock_party holder = wait->holder;

    if (!length || !wait->lock)
        return;
    if (!holder.thread)
        holder = unknown_holder(services, wait->waiter.thread);
    charge_party(hosted, &wait->waiter, value);
    value.metric = services->add_metric(services, PT_LOCK_BLAME_METRIC, PT_AGENT_NANOSECONDS);
    charge_party(hosted, &holder, value);

    if (wait->flags & PT_AGENT_LOCK_POLLED && !waits->has_polled) {
        waits->has_polled = true;
        services->set_fact(services, PT_ESTIMATED_LOCKS_FACT,
                           PT_LOCK_WAIT_METRIC ", " PT_LOCK_BLAME_METRIC);
    } else if (!holder.context && !*services->fact(services, PT_ESTIMATED_LOCKS_FACT)) {
        services->set_fact(services, PT_ESTIMATED_LOCKS_FACT, PT_LOCK_BLAME_METRIC);
    }
}

static void add_edge(struct pt_hosted_agent *hosted, const struct pt_agent_lock_wait *wait,
                     uint64_t time)
{
    bool may_end = wait->flags & PT_AGENT_LOCK_MAY_END;
    struct pt_graph_wait edge = {.waiter = {pt_task_of(wait->waiter.thread), wait->waiter.key},
                                 .lock = wait->lock,
                                 .endless = !may_end && wait->flags & PT_AGENT_LOCK_ENDLESS,
                                 .reporter = hosted};
    pt_agent_context_id context;

    if (wait->holder.thread && !may_end)
        edge.holder = (struct pt_graph_party){pt_task_of(wait->holder.thread), wait->holder.key};
    find_context(hosted, &wait->waiter, &context);
    if (pt_hosted_take_context(hosted, context, &edge.context))
        pt_wait_graph_see(hosted->host->lock_waits->graph, &edge, time);
}

static void add_lock_wait(struct pt_agent_host *services, const struct pt_agent_lock_wait *wait)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    uint64_t time = wait->time ?: hosted->host->time;

    if (!wait->waiter.thread) {
        services->fail(services, "it gave a wait for a lock without a waiter", NULL);
        return;
    }
    if (hosted->failed || !pt_hosted_has_row(hosted, PT_TABLE_DATA, wait->lock) ||
        (wait->holder.thread == wait->waiter.thread && wait->holder.key == wait->waiter.key &&
         !(wait->flags & PT_AGENT_LOCK_NOT_REENTRANT)))
        return;

    enum pt_thread_state state = spell_of(hosted, &wait->waiter).state;
    if (wait->lock && pt_thread_state_is_blocked(state) && state != PT_THREAD_ON_LOCK)
        services->explain_wait(services, wait->waiter.thread,
                               &(struct pt_agent_wait){PT_AGENT_ON_LOCK, .from_runtime = true});
    count_wait(hosted, wait, time);
    add_edge(hosted, wait, time);
}

static pt_agent_datum_id name_lock(struct pt_agent_host *services, const char *name,
                                   const char *place)
{
    struct pt_profile *profile = pt_target_of(services)->profile;

    pt_profile_lock(profile);
    uint32_t datum = pt_profile_intern_datum(profile, &(struct pt_datum){name, place});
    pt_profile_unlock(profile);
    return datum;
}

void pt_offer_lock_wait_services(struct pt_agent_host *services)
{
    services->name_lock = name_lock;
    services->add_lock_wait = add_lock_wait;
}

static gboolean place_if_overdue(void *task, void *charges, void *user)
{
    struct pt_lock_waits *waits = user;
    const struct party_charge *first = (const struct party_charge *)((GArray *)charges)->data;
    bool overdue = first->value.time + SAMPLE_TIMEOUT < waits->time;

    if (overdue)
        place_charges(waits, charges, 0);
    return overdue;
}

static gboolean emit_sum(void *key, void *unused, void *nothing)
{
    struct party_charge *sum = key;

    sum->hosted->services.emit(&sum->hosted->services, sum->thread, &sum->value);
    return true;
}

void pt_lock_waits_after_batch(struct pt_lock_waits *waits, uint64_t time)
{
    waits->time = time;
    g_hash_table_foreach_remove(waits->unplaced, place_if_overdue, waits);
    g_hash_table_foreach_remove(waits->sums, emit_sum, NULL);
    pt_wait_graph_review(waits->graph, time);
}

void pt_lock_waits_thread_gone(struct pt_lock_waits *waits, struct pt_task *task)
{
    pt_lock_waits_sample(waits, task, 0);
    g_hash_table_foreach_remove(waits->sums, emit_sum, NULL);
    pt_wait_graph_forget(waits->graph, task);
}

void pt_lock_waits_renumber(struct pt_lock_waits *waits, struct pt_renumbering *renumbering)
{
    pt_wait_graph_renumber(waits->graph, renumbering);
}
