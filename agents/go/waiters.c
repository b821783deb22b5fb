/* Each slot of the table has a tree of addresses, and each of those a queue. All are sudogs. */
#include "agents/go/waiters.h"

#include <string.h>

#include "agents/go/read_thread.h"

#define TREE_OFFSET 8
#define LARGEST_STACK (64 << 10) /* as much as a sample has */
#define LOCKING_FRAMES 6         /* from the innermost to the caller of a mutex's slow path */

/* Indexes of words in a sudog. From Go 1.26 on, its address takes two. */
enum sudog_word {
    GOROUTINE = 0,
    HIGHER = 1,
    LOWER = 2,
    ADDRESS = 3,
    NEXT_IN_QUEUE = 8,
    SUDOG_WORDS = 10,
};

/* Wait groups, files and the runtime have semaphores too, so the waiter's stack has to tell. */
static const struct {
    const char *name;
    uint32_t semaphore; /* its offset in the lock */
} lockers[] = {
    {"sync.(*Mutex).lockSlow", 4},
    {"internal/sync.(*Mutex).lockSlow", 4},
    {"sync.(*RWMutex).Lock", 8},
    {"sync.(*RWMutex).RLock", 12},
};

/* What a return address in a waiter's stack says. */
struct call_site {
    int32_t frame_size; /* negative if that is unknown */
    uint32_t semaphore; /* 0 unless it is in one of the lockers */
    bool in_rw_mutex;
};

struct waiter_search {
    const struct pt_go_program *program;
    uint64_t bias;
    const struct pt_memory *memory;
    pt_go_waiter_visitor *visit;
    void *user;

    uint32_t sudogs_left;
    GHashTable *seen;  /* sudogs, to which a tree that changes meanwhile can lead twice */
    GHashTable *sites; /* of struct call_site, by address */
    uint8_t *stack;
};

static struct call_site describe_site(const struct pt_go_table *table, uint64_t elf_addr)
{
    struct pt_go_frame frames[PT_MOST_GO_INLINES];
    struct pt_go_function function;
    struct call_site site = {.frame_size = -1};

    if (pt_go_function_at(table, elf_addr, &function) && !function.is_root)
        site.frame_size = pt_go_frame_size(table, &function, elf_addr);
    for (uint32_t i = pt_go_frames(table, elf_addr, frames); i--;) {
        site.in_rw_mutex |= g_str_has_prefix(frames[i].name, "sync.(*RWMutex).");
        for (size_t j = 0; j < G_N_ELEMENTS(lockers); j++) {
            if (g_str_equal(frames[i].name, lockers[j].name))
                site.semaphore = lockers[j].semaphore;
        }
    }
    return site;
}

static const struct call_site *site_at(struct waiter_search *search, uint64_t address)
{
    struct call_site *site = g_hash_table_lookup(search->sites, GSIZE_TO_POINTER(address));

    if (!site) {
        site = g_new(struct call_site, 1);
        *site = describe_site(search->program->table, address - search->bias);
        g_hash_table_insert(search->sites, GSIZE_TO_POINTER(address), site);
    }
    return site;
}

/* False unless the stack shows a lock. */
static bool find_lock(struct waiter_search *search, uint64_t semaphore, struct pt_go_waiter *waiter)
{
    uint64_t address = waiter->pc, depth = 0;

    for (int i = 0; i < LOCKING_FRAMES; i++) {
        const struct call_site *site = site_at(search, address);
        uint64_t slot = depth + PT_GO_RETURN_OFFSET(site->frame_size);

        if (site->semaphore && !waiter->lock)
            waiter->lock = semaphore - site->semaphore;
        waiter->is_rw_mutex |= site->in_rw_mutex;
        if (site->frame_size < 0 || slot + sizeof(address) > waiter->stack_size)
            break;
        memcpy(&address, waiter->stack + slot, sizeof(address));
        address--;
        depth += PT_GO_CALLER_OFFSET(site->frame_size);
    }
    return waiter->lock;
}

/* False if it waits for something else. One that has run meanwhile is passed over. */
static bool visit_goroutine(struct waiter_search *search, uint64_t address, uint64_t semaphore)
{
    const struct pt_go_layout *layout = &search->program->layout;
    struct pt_goroutine goroutine, again;

    if (!pt_go_read_goroutine(search->memory, layout, address, &goroutine) || goroutine.m ||
        !pt_go_range_has(goroutine.stack, goroutine.sp))
        return true;

    struct pt_go_waiter waiter = {.goroutine = address,
                                  .pc = goroutine.pc - 1,
                                  .sp = goroutine.sp,
                                  .stack = search->stack,
                                  .stack_size =
                                      MIN(goroutine.stack.end - goroutine.sp, LARGEST_STACK)};
    if (!pt_memory_read(search->memory, waiter.sp, search->stack, waiter.stack_size) ||
        !pt_go_read_goroutine(search->memory, layout, address, &again) ||
        memcmp(&goroutine, &again, sizeof(again)) != 0)
        return true;
    if (!find_lock(search, semaphore, &waiter))
        return false;
    search->visit(search->user, &waiter);
    return true;
}

static bool read_sudog(struct waiter_search *search, uint64_t address, uint64_t words[SUDOG_WORDS])
{
    if (!address || !search->sudogs_left ||
        !g_hash_table_add(search->seen, GSIZE_TO_POINTER(address)))
        return false;
    search->sudogs_left--;
    if (!pt_memory_read(search->memory, address, words, SUDOG_WORDS * sizeof(*words)))
        return false;
    if (search->program->table->version >= 26)
        memmove(words + ADDRESS, words + ADDRESS + 1,
                (NEXT_IN_QUEUE + 1 - ADDRESS) * sizeof(*words));
    return true;
}

/* A sudog that has been used again since may lead anywhere, so each must belong to this @slot. */
static void visit_tree(struct waiter_search *search, uint32_t slot, uint64_t root)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint64_t));
    uint64_t sudog[SUDOG_WORDS];

    g_array_append_val(pending, root);
    for (uint32_t i = 0; i < pending->len; i++) {
        if (!read_sudog(search, g_array_index(pending, uint64_t, i), sudog) || !sudog[ADDRESS] ||
            sudog[ADDRESS] / 8 % PT_GO_SEMAPHORE_SLOTS != slot)
            continue;

        uint64_t semaphore = sudog[ADDRESS];
        g_array_append_val(pending, sudog[HIGHER]);
        g_array_append_val(pending, sudog[LOWER]);
        while (sudog[ADDRESS] == semaphore &&
               visit_goroutine(search, sudog[GOROUTINE], semaphore) &&
               read_sudog(search, sudog[NEXT_IN_QUEUE], sudog))
            continue;
    }
}

enum pt_go_search pt_go_visit_waiters(const struct pt_go_program *program, uint64_t bias,
                                      const struct pt_memory *memory, pt_go_waiter_visitor *visit,
                                      void *user)
{
    size_t slot_size = pt_go_semaphore_slot_size(program);
    g_autofree uint64_t *slots = g_malloc(PT_GO_SEMAPHORE_SLOTS * slot_size);
    g_autofree uint8_t *stack = g_malloc(LARGEST_STACK);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct waiter_search search = {program, bias,  memory, visit, user, PT_GO_MOST_WAITERS,
                                   seen,    sites, stack};

    if (!pt_memory_read(memory, program->semaphores + bias, slots,
                        PT_GO_SEMAPHORE_SLOTS * slot_size))
        return PT_GO_UNREADABLE;
    for (uint32_t slot = 0; slot < PT_GO_SEMAPHORE_SLOTS; slot++) {
        uint64_t root = slots[(slot * slot_size + TREE_OFFSET) / sizeof(*slots)];

        if (root)
            visit_tree(&search, slot, root);
    }
    return search.sudogs_left ? PT_GO_ALL_FOUND : PT_GO_TOO_MANY;
}
