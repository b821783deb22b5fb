/* Snapshots of the test's own memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "agents/lib/memory_snapshot.h"
#include "tests/support/check.h"

#define PAGE UINT64_C(4096)
#define PAGES (PT_MOST_PIECES + 8)

static uint8_t pages[PAGES * PAGE] __attribute__((aligned(PAGE)));

static struct pt_memory_snapshot *new_snapshot(void)
{
    return check_defer((GDestroyNotify)pt_memory_snapshot_destroy, pt_memory_snapshot_create());
}

/* Each word straddles two pages. Gives how many of them are full of @byte. */
static int count_words(const struct pt_memory *memory, int count, uint8_t byte)
{
    int found = 0;

    for (int i = 1; i <= count; i++)
        found +=
            pt_memory_pointer(memory, (uint64_t)pages + i * PAGE - 3) == UINT64_MAX / 255 * byte;
    return found;
}

TEST(what_was_read_before_is_of_the_moment_of_the_next_snapshot)
{
    struct pt_memory_snapshot *snapshot = new_snapshot();
    struct pt_snapshot_plan plan = {0};
    struct pt_memory memory = pt_memory_snapshot_take(snapshot, getpid(), &plan);

    memset(pages, 1, sizeof(pages));
    CHECK_EQUAL(count_words(&memory, 20, 1), 20);
    CHECK(pt_memory_snapshot_lacked(snapshot));

    memory = pt_memory_snapshot_take(snapshot, getpid(), &plan);
    memset(pages, 2, sizeof(pages));
    CHECK_EQUAL(count_words(&memory, 20, 1), 20);
    pt_memory_snapshot_use_second_copy(snapshot);
    CHECK_EQUAL(count_words(&memory, 20, 1), 20);
    CHECK(!pt_memory_snapshot_lacked(snapshot));
}

TEST(what_is_needed_first_is_copied_and_the_rest_is_read_later)
{
    struct pt_memory_snapshot *snapshot = new_snapshot();
    struct pt_snapshot_plan plan = {0};
    struct pt_memory memory = pt_memory_snapshot_take(snapshot, getpid(), &plan);

    memset(pages, 1, sizeof(pages));
    CHECK_EQUAL(count_words(&memory, PAGES - 1, 1), PAGES - 1);
    memory = pt_memory_snapshot_take(snapshot, getpid(), &plan);
    memset(pages, 2, sizeof(pages));
    CHECK_EQUAL(count_words(&memory, PT_MOST_PIECES - 1, 1), PT_MOST_PIECES - 1);
    CHECK_EQUAL(count_words(&memory, PAGES - 1, 2), PAGES - 1 - PT_MOST_PIECES);
}

TEST(a_page_that_has_gone_is_not_served_from_an_old_copy)
{
    struct pt_memory_snapshot *snapshot = new_snapshot();
    struct pt_snapshot_plan plan = {0};
    uint64_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    *page = 7;
    for (int i = 0; i < 3; i++) {
        if (i == 2)
            mprotect(page, PAGE, PROT_NONE);

        struct pt_memory memory = pt_memory_snapshot_take(snapshot, getpid(), &plan);
        CHECK_EQUAL(pt_memory_pointer(&memory, (uint64_t)page), i < 2 ? 7 : 0);
    }
    munmap(page, PAGE);
}
