#include "agents/lib/memory_snapshot.h"

#include <stdlib.h>
#include <sys/uio.h>

#define PAGE UINT64_C(4096)
#define GRAIN UINT64_C(256)
#define COPIED_TWICE 12 /* the pieces that are needed first are those that change */
#define LONGEST_DISUSE 16

struct copied_piece {
    uint64_t start;
    uint64_t size;
    const uint8_t *copies[2];
};

struct pt_memory_snapshot {
    struct pt_memory process;
    struct pt_snapshot_plan *plan;
    struct copied_piece copied[PT_MOST_PIECES]; /* in the plan's order */
    uint32_t count;
    uint32_t latest; /* the piece of the latest read */
    uint16_t needed; /* how many pieces have been so far */
    bool second;
    bool lacked;
    uint8_t bytes[(PT_MOST_PIECES + COPIED_TWICE) * PAGE];
};

struct pt_memory_snapshot *pt_memory_snapshot_create(void)
{
    return g_new0(struct pt_memory_snapshot, 1);
}

void pt_memory_snapshot_destroy(struct pt_memory_snapshot *snapshot)
{
    g_free(snapshot);
}

/* The plan's piece in the page of @address, which may be new; or NULL if there is no room. */
static struct pt_snapshot_piece *piece_for(struct pt_memory_snapshot *snapshot, uint64_t address)
{
    struct pt_snapshot_plan *plan = snapshot->plan;
    struct pt_snapshot_piece *spare = NULL;

    for (uint32_t n = 0, i = snapshot->latest; n < plan->count; n++, i++) {
        i = i < plan->count ? i : 0;
        if (plan->pieces[i].start / PAGE == address / PAGE) {
            snapshot->latest = i;
            return &plan->pieces[i];
        }
        if (plan->pieces[i].unused > (spare ? spare->unused : 1))
            spare = &plan->pieces[i];
    }
    if (plan->count < PT_MOST_PIECES)
        spare = &plan->pieces[plan->count++];
    if (spare)
        *spare = (struct pt_snapshot_piece){address - address % GRAIN, .unused = 1};
    return spare;
}

static void widen(struct pt_snapshot_piece *piece, uint64_t address, size_t size)
{
    uint64_t page = address - address % PAGE;
    uint64_t first = MIN(piece->start, address - address % GRAIN) - page;
    uint64_t end = MAX(piece->start - page + piece->size, address - page + size);

    piece->start = page + first;
    piece->size = (end + GRAIN - 1) / GRAIN * GRAIN - first;
}

static bool read_in_page(struct pt_memory_snapshot *snapshot, uint64_t address, void *bytes,
                         size_t size)
{
    struct pt_snapshot_piece *piece = address >= PAGE ? piece_for(snapshot, address) : NULL;

    if (!piece)
        return pt_memory_read(&snapshot->process, address, bytes, size);
    if (piece->unused) {
        piece->unused = 0;
        piece->rank = snapshot->needed++;
    }

    size_t index = piece - snapshot->plan->pieces;
    const struct copied_piece *copied = &snapshot->copied[index];
    uint64_t offset = address - copied->start;
    if (index < snapshot->count && offset < copied->size && size <= copied->size - offset) {
        memcpy(bytes, copied->copies[snapshot->second] + offset, size);
        return true;
    }
    snapshot->lacked = true;
    widen(piece, address, size);
    if (pt_memory_read(&snapshot->process, address, bytes, size))
        return true;
    piece->unused = LONGEST_DISUSE;
    return false;
}

static bool read_snapshot(void *snapshot, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, PAGE - (address + done) % PAGE);
        if (!read_in_page(snapshot, address + done, (uint8_t *)bytes + done, part))
            return false;
    }
    return true;
}

static int compare_ranks(const void *left, const void *right)
{
    return ((const struct pt_snapshot_piece *)left)->rank -
           ((const struct pt_snapshot_piece *)right)->rank;
}

static void update_plan(struct pt_snapshot_plan *plan)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < plan->count; i++) {
        if (plan->pieces[i].unused++ < LONGEST_DISUSE)
            plan->pieces[kept++] = plan->pieces[i];
    }
    plan->count = kept;
    qsort(plan->pieces, kept, sizeof(*plan->pieces), compare_ranks);
}

struct pt_memory pt_memory_snapshot_take(struct pt_memory_snapshot *snapshot, uint32_t pid,
                                         struct pt_snapshot_plan *plan)
{
    struct iovec ours[PT_MOST_PIECES + COPIED_TWICE];
    struct iovec theirs[PT_MOST_PIECES + COPIED_TWICE];
    uint8_t *next = snapshot->bytes;

    update_plan(plan);

    uint32_t total = plan->count + MIN(plan->count, COPIED_TWICE);
    for (uint32_t i = 0; i < total; i++) {
        uint32_t index = i < plan->count ? i : i - plan->count;
        const struct pt_snapshot_piece *piece = &plan->pieces[index];
        struct copied_piece *copied = &snapshot->copied[index];

        if (i < plan->count)
            *copied = (struct copied_piece){piece->start, piece->size, {next}};
        copied->copies[1] = next;
        ours[i] = (struct iovec){next, piece->size};
        theirs[i] = (struct iovec){(void *)piece->start, piece->size};
        next += piece->size;
    }

    ssize_t size = total ? process_vm_readv((pid_t)pid, ours, total, theirs, total, 0) : 0;
    if (size != next - snapshot->bytes)
        plan->count = 0; /* a page has been unmapped */
    snapshot->process = pt_memory_of_process(pid);
    snapshot->plan = plan;
    snapshot->count = plan->count;
    snapshot->latest = snapshot->needed = 0;
    snapshot->second = snapshot->lacked = false;
    return (struct pt_memory){read_snapshot, snapshot};
}

void pt_memory_snapshot_use_second_copy(struct pt_memory_snapshot *snapshot)
{
    snapshot->second = true;
}

bool pt_memory_snapshot_lacked(const struct pt_memory_snapshot *snapshot)
{
    return snapshot->lacked;
}
