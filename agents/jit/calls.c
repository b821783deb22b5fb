#include "agents/jit/calls.h"

#include <stddef.h>
#include <unistd.h>

#define MAX_WAITING_STEPS (4 * PT_IJIT_RING_SIZE)
#define EVERY_THREAD 0

struct node {
    uint64_t calls;
    uint64_t emitted;
    uint32_t parent;
    uint32_t tid;
    pt_agent_frame_id frame;
    pt_agent_context_id context;
};

struct pt_jit_calls {
    struct pt_jit_sink sink;
    int fd;
    GHashTable *names;
    GArray *nodes;
    GArray *steps;      /* read, and ahead of the samples from next_step on */
    GHashTable *places; /* a thread's id to its node, unless that is 0 */
    guint next_step;
    uint64_t step_count; /* as in the header, at the last read */
    uint64_t last_step_time;
    bool skips_first_counts;
};

static struct node *node_of(const struct pt_jit_calls *calls, uint32_t number)
{
    return &g_array_index(calls->nodes, struct node, number);
}

static bool read_part(const struct pt_jit_calls *calls, size_t offset, void *bytes, size_t size)
{
    return pread(calls->fd, bytes, size, (off_t)(PT_IJIT_CALLS_START + offset)) == (ssize_t)size;
}

static void add_node(struct pt_jit_calls *calls, const struct pt_ijit_node *shared)
{
    struct pt_agent_host *host = calls->sink.host;
    const char *name = g_hash_table_lookup(calls->names, (void *)shared->key);
    g_autofree char *number = name ? NULL : g_strdup_printf("method %u", (uint32_t)shared->key);
    struct node node = {
        .parent = shared->parent < calls->nodes->len ? shared->parent : 0,
        .tid = shared->tid,
        .emitted = calls->skips_first_counts ? shared->calls : 0,
        .frame = host->intern_frame(
            host, &(struct pt_agent_frame){.name = name ?: number, .module = "[jit]"}),
    };

    node.context = host->extend_context(host, node_of(calls, node.parent)->context, node.frame);
    g_array_append_val(calls->nodes, node);
}

static void read_nodes(struct pt_jit_calls *calls, uint64_t highest)
{
    size_t count = MIN(highest, PT_IJIT_MAX_NODES - 1) + 1;
    g_autofree struct pt_ijit_node *shared = g_new(struct pt_ijit_node, count);

    if (!read_part(calls, offsetof(struct pt_ijit_calls, nodes), shared, count * sizeof(*shared)))
        return;
    for (size_t i = 1; i < count; i++) {
        if (i == calls->nodes->len)
            add_node(calls, &shared[i]);
        node_of(calls, i)->calls = shared[i].calls;
    }
}

struct pt_jit_calls *pt_jit_calls_create(struct pt_jit_sink sink, int fd,
                                         const struct pt_ijit_header *header, bool from_now)
{
    struct pt_jit_calls *calls = g_new(struct pt_jit_calls, 1);

    *calls = (struct pt_jit_calls){
        .sink = sink,
        .fd = fd,
        .names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .nodes = g_array_set_size(g_array_new(false, true, sizeof(struct node)), 1),
        .steps = g_array_new(false, false, sizeof(struct pt_ijit_step)),
        .places = g_hash_table_new(NULL, NULL),
        .step_count = from_now ? header->step_count : 0,
        .skips_first_counts = from_now,
    };
    return calls;
}

void pt_jit_calls_destroy(struct pt_jit_calls *calls)
{
    if (!calls)
        return;
    g_hash_table_unref(calls->places);
    g_array_unref(calls->steps);
    g_array_unref(calls->nodes);
    g_hash_table_unref(calls->names);
    g_free(calls);
}

GHashTable *pt_jit_calls_names(struct pt_jit_calls *calls)
{
    return calls->names;
}

/* False if the writer may have overtaken us. */
static bool copy_steps(struct pt_jit_calls *calls, uint64_t first, uint64_t end)
{
    uint64_t written;

    if (end - first >= PT_IJIT_RING_SIZE || calls->steps->len + (end - first) > MAX_WAITING_STEPS)
        return false;
    for (uint64_t next = first, count; next != end; next += count) {
        size_t index = next % PT_IJIT_RING_SIZE;
        guint known = calls->steps->len;

        count = MIN(end - next, PT_IJIT_RING_SIZE - index);
        g_array_set_size(calls->steps, known + count);
        if (!read_part(calls,
                       offsetof(struct pt_ijit_calls, ring) + index * sizeof(struct pt_ijit_step),
                       &g_array_index(calls->steps, struct pt_ijit_step, known),
                       count * sizeof(struct pt_ijit_step)))
            return false;
    }
    return pread(calls->fd, &written, sizeof(written),
                 offsetof(struct pt_ijit_header, step_count)) == sizeof(written) &&
           written - first < PT_IJIT_RING_SIZE;
}

static void read_steps(struct pt_jit_calls *calls, uint64_t end)
{
    guint known = calls->steps->len;

    if (!copy_steps(calls, calls->step_count, end)) {
        g_array_set_size(calls->steps, known);
        g_array_append_vals(calls->steps,
                            &(struct pt_ijit_step){calls->last_step_time, EVERY_THREAD, 0}, 1);
        calls->sink.host->note(calls->sink.host, true,
                               "methods were entered faster than they could be followed: some "
                               "samples lack them, though their calls are exact",
                               NULL);
    }
    calls->step_count = end;
    calls->last_step_time =
        g_array_index(calls->steps, struct pt_ijit_step, calls->steps->len - 1).time;
}

static void advance(struct pt_jit_calls *calls, uint64_t time)
{
    for (; calls->next_step < calls->steps->len; calls->next_step++) {
        const struct pt_ijit_step *step =
            &g_array_index(calls->steps, struct pt_ijit_step, calls->next_step);

        if (step->time > time)
            break;
        if (step->tid == EVERY_THREAD)
            g_hash_table_remove_all(calls->places);
        else if (step->node < calls->nodes->len && node_of(calls, step->node)->tid == step->tid)
            g_hash_table_insert(calls->places, GUINT_TO_POINTER(step->tid),
                                GUINT_TO_POINTER(step->node));
        else
            g_hash_table_remove(calls->places, GUINT_TO_POINTER(step->tid));
    }
}

void pt_jit_calls_read(struct pt_jit_calls *calls, const struct pt_ijit_header *header,
                       uint64_t time)
{
    advance(calls, time);
    if (calls->next_step)
        g_array_remove_range(calls->steps, 0, calls->next_step);
    calls->next_step = 0;
    if (header->step_count != calls->step_count || calls->skips_first_counts)
        read_nodes(calls, header->node_count);
    if (header->step_count != calls->step_count)
        read_steps(calls, header->step_count);
    calls->skips_first_counts = false;
    if (header->nodes_full)
        pt_jit_warn(&calls->sink, NULL,
                    "has no room for more stacks of entered methods: their calls are not counted");
}

void pt_jit_calls_emit(struct pt_jit_calls *calls, pt_agent_metric_id metric, GHashTable *threads)
{
    for (guint i = 1; i < calls->nodes->len; i++) {
        struct node *node = node_of(calls, i);
        struct pt_agent_thread *thread =
            node->calls > node->emitted ? g_hash_table_lookup(threads, GUINT_TO_POINTER(node->tid))
                                        : NULL;

        if (!thread)
            continue;
        calls->sink.host->emit(calls->sink.host, thread,
                               &(struct pt_agent_value){.metric = metric,
                                                        .context = node->context,
                                                        .value = node->calls - node->emitted});
        node->emitted = node->calls;
    }
}

uint32_t pt_jit_calls_node_at(struct pt_jit_calls *calls, uint32_t tid, uint64_t time)
{
    advance(calls, time);
    return GPOINTER_TO_UINT(g_hash_table_lookup(calls->places, GUINT_TO_POINTER(tid)));
}

void pt_jit_calls_push(const struct pt_jit_calls *calls, uint32_t node)
{
    for (; node; node = node_of(calls, node)->parent)
        calls->sink.host->push_frame(calls->sink.host, node_of(calls, node)->frame);
}
