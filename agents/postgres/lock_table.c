#include "agents/postgres/lock_table.h"

#define PROC_WORDS 64 /* its wait is described among these, at a place that varies by version */
#define MOST_CLAIMS 1024
#define SHARED_MEMORY_REACH (UINT64_C(1) << 42)

/* The start of a PROCLOCK: one process's claim to one lock. */
struct lock_claim {
    uint64_t lock;
    uint64_t proc;
    uint64_t group_leader;
    uint32_t held_modes; /* a bit for each */
    uint32_t released_modes;
    uint64_t previous; /* in the ring of the lock's claims, which leads to this member */
    uint64_t next;
};

#define MODES_FROM(mode) (0x1ffU >> (mode) << (mode))

/* Modes go from 1 for ACCESS SHARE to 8 for ACCESS EXCLUSIVE. */
static uint32_t modes_in_conflict(uint32_t mode)
{
    static const uint32_t conflicts[] = {0,
                                         MODES_FROM(8),
                                         MODES_FROM(7),
                                         MODES_FROM(5),
                                         MODES_FROM(4),
                                         MODES_FROM(3) & ~(1U << 5),
                                         MODES_FROM(3),
                                         MODES_FROM(2),
                                         MODES_FROM(1)};

    return mode < G_N_ELEMENTS(conflicts) ? conflicts[mode] : 0;
}

static uint64_t search_ring(const struct pt_memory *memory, const struct lock_claim *own,
                            uint32_t conflicts)
{
    struct lock_claim claim = *own;

    /* The ring's head lies in the lock, and reads as a claim to no lock. */
    for (int i = 0; i < MOST_CLAIMS &&
                    pt_memory_read(memory, claim.next - offsetof(struct lock_claim, previous),
                                   &claim, sizeof(claim));
         i++) {
        if (claim.lock == own->lock && claim.proc == own->proc)
            break;
        if (claim.lock == own->lock && claim.held_modes & conflicts)
            return claim.proc;
    }
    return 0;
}

/* The process points to the lock, then to its claim, and then has the mode. That the claim points
 * back to both shows which words those are. */
uint64_t pt_postgres_find_holder(const struct pt_memory *memory, uint64_t proc)
{
    uint64_t words[PROC_WORDS];
    struct lock_claim claim;

    if (!pt_memory_read(memory, proc, words, sizeof(words)))
        return 0;
    for (int i = 1; i + 1 < PROC_WORDS; i++) {
        if (words[i - 1] && words[i] - proc + SHARED_MEMORY_REACH < 2 * SHARED_MEMORY_REACH &&
            pt_memory_read(memory, words[i], &claim, sizeof(claim)) && claim.proc == proc &&
            claim.lock == words[i - 1])
            return search_ring(memory, &claim, modes_in_conflict((uint32_t)words[i + 1]));
    }
    return 0;
}
