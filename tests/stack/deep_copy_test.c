/* A stack is lent only if every page of it is the one that the sample saw. */
#include "src/base/stack_page.h"
#include "src/stack/deep_copy.h"
#include "src/unwind/arch.h"
#include "tests/support/check.h"

#define TOP 0x7000000

static void send(struct pt_deep_copy **copy, uint32_t index, uint64_t fingerprint, bool readable)
{
    struct pt_stack_page page = {.fingerprint = fingerprint, .index = index, .readable = readable};

    page.words[0] = fingerprint;
    pt_deep_copy_update(copy, &page, 1);
}

static struct pt_sample_event sample_of(uint64_t pages, uint64_t digest)
{
    return (struct pt_sample_event){.deep = {TOP - pages * PT_STACK_PAGE_SIZE, TOP, digest, 0}};
}

static uint64_t first_word(const struct pt_sample_event *sample, size_t page)
{
    return ((const uint64_t *)sample->stack)[page * PT_STACK_PAGE_SIZE / sizeof(uint64_t)];
}

TEST(pages_keep_their_places_as_it_grows)
{
    struct pt_deep_copy *copy = NULL;
    struct pt_sample_event sample = sample_of(3, 321);

    send(&copy, 0, 1, true);
    send(&copy, 1, 20, false);
    send(&copy, 2, 300, true);
    check_defer((GDestroyNotify)pt_deep_copy_destroy, copy);
    REQUIRE(pt_deep_copy_apply(copy, &sample));
    CHECK(sample.stack_size == 3 * PT_STACK_PAGE_SIZE);
    CHECK(first_word(&sample, 0) == 300);
    CHECK(first_word(&sample, 1) == UINT64_MAX);
    CHECK(first_word(&sample, 2) == 1);
}

TEST(a_missed_page_is_noticed)
{
    struct pt_deep_copy *copy = NULL;
    struct pt_sample_event changed = sample_of(2, 22);
    struct pt_sample_event deeper = sample_of(9, 21);

    CHECK(!pt_deep_copy_apply(copy, &changed));
    send(&copy, 0, 1, true);
    send(&copy, 1, 20, true);
    check_defer((GDestroyNotify)pt_deep_copy_destroy, copy);
    CHECK(!pt_deep_copy_apply(copy, &deeper));
    CHECK(!pt_deep_copy_apply(copy, &changed) && !changed.stack);
    send(&copy, 0, 2, true);
    CHECK(pt_deep_copy_apply(copy, &changed));
}

TEST(the_stack_starts_where_the_registers_point)
{
    struct pt_deep_copy *copy = NULL;
    struct pt_registers registers = {0};
    struct pt_sample_event sample = sample_of(2, 21);

    send(&copy, 0, 1, true);
    send(&copy, 1, 20, true);
    check_defer((GDestroyNotify)pt_deep_copy_destroy, copy);
    sample.registers = &registers;
    registers.value[pt_arch.sp] = sample.deep.sp - 8;
    CHECK(pt_deep_copy_apply(copy, &sample) && !sample.stack);
    registers.value[pt_arch.sp] = TOP - PT_STACK_PAGE_SIZE;
    REQUIRE(pt_deep_copy_apply(copy, &sample));
    CHECK(sample.stack_size == PT_STACK_PAGE_SIZE && first_word(&sample, 0) == 1);
}
