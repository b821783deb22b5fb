#include "agents/jit/ijit/call_tree.h"

#include <sys/mman.h>
#include <unistd.h>

#include "src/base/clock.h"

#define SLOTS ((size_t)2 * PT_IJIT_MAX_NODES)
#define CHECK_INTERVAL (20 * PT_MILLISECOND)

static struct {
    struct pt_ijit_calls *shared;
    uint32_t *slots; /* nodes, hashed by parent, key and thread */
    uint32_t node_count;
    uint64_t step_count;
    uint64_t now;
    uint64_t next_check;
    bool counting;
} tree;

/* Rises whenever counting starts, since no stack from before then can be trusted. */
static uint32_t epoch;

static __thread struct {
    uint32_t epoch;
    uint32_t tid;
    uint32_t node;
    uint64_t unrecorded; /* entries above it, for which there was no node left */
} here;

static bool map_tree(const struct pt_ijit_writer *writer)
{
    if (!tree.slots) {
        void *slots = mmap(NULL, SLOTS * sizeof(*tree.slots), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        tree.slots = slots == MAP_FAILED ? NULL : slots;
    }
    tree.shared = tree.shared ?: pt_ijit_writer_map_calls(writer);
    if (!tree.slots || !tree.shared)
        writer->header->nodes_full = true;
    return tree.slots && tree.shared;
}

bool pt_ijit_is_counting(struct pt_ijit_writer *writer, bool at_once)
{
    tree.now = pt_now();
    if (at_once || tree.now >= tree.next_check) {
        bool counting = pt_ijit_writer_is_locked(writer, PT_IJIT_COUNTING) && map_tree(writer);

        epoch += counting && !tree.counting;
        tree.counting = counting;
        tree.next_check = tree.now + CHECK_INTERVAL;
    }
    if (tree.counting && here.epoch != epoch)
        here = (__typeof__(here)){epoch, .tid = gettid()};
    return tree.counting;
}

static void step_to(struct pt_ijit_writer *writer, uint32_t node)
{
    here.node = node;
    tree.shared->ring[tree.step_count % PT_IJIT_RING_SIZE] =
        (struct pt_ijit_step){tree.now, here.tid, node};
    __atomic_store_n(&writer->header->step_count, ++tree.step_count, __ATOMIC_RELEASE);
}

static uint32_t *find_slot(uint64_t key)
{
    uint64_t hash = (key + ((uint64_t)here.node << 40) + ((uint64_t)here.tid << 18)) *
                    UINT64_C(0x9e3779b97f4a7c15);

    for (size_t index = hash >> 43;; index++) {
        uint32_t *slot = &tree.slots[index % SLOTS];
        const struct pt_ijit_node *node = &tree.shared->nodes[*slot];

        if (!*slot || (node->key == key && node->parent == here.node && node->tid == here.tid))
            return slot;
    }
}

static uint32_t add_node(struct pt_ijit_writer *writer, uint64_t key, const char *name)
{
    if (tree.node_count + 1 == PT_IJIT_MAX_NODES) {
        writer->header->nodes_full = true;
        return 0;
    }
    if (name)
        pt_ijit_writer_add(writer, (struct pt_ijit_record){.kind = PT_IJIT_NAME, .key = key}, NULL,
                           (const char *[PT_IJIT_STRINGS]){name});
    tree.shared->nodes[++tree.node_count] = (struct pt_ijit_node){key, 0, here.node, here.tid};
    __atomic_store_n(&writer->header->node_count, tree.node_count, __ATOMIC_RELEASE);
    return tree.node_count;
}

void pt_ijit_enter(struct pt_ijit_writer *writer, uint64_t key, const char *name)
{
    uint32_t *slot = find_slot(key);

    *slot = *slot ?: add_node(writer, key, name);
    if (!*slot || here.unrecorded) {
        here.unrecorded++;
        return;
    }
    tree.shared->nodes[*slot].calls++;
    step_to(writer, *slot);
}

void pt_ijit_leave(struct pt_ijit_writer *writer, uint64_t key)
{
    uint32_t node = here.node;

    if (here.unrecorded) {
        here.unrecorded--;
        return;
    }
    while (node && tree.shared->nodes[node].key != key)
        node = tree.shared->nodes[node].parent;
    if (node)
        step_to(writer, tree.shared->nodes[node].parent);
}

void pt_ijit_leave_all(struct pt_ijit_writer *writer)
{
    here.unrecorded = 0;
    step_to(writer, 0);
}

void pt_ijit_forget_calls(void)
{
    if (tree.shared)
        munmap(tree.shared, sizeof(*tree.shared));
    if (tree.slots)
        munmap(tree.slots, SLOTS * sizeof(*tree.slots));
    memset(&tree, 0, sizeof(tree));
}
