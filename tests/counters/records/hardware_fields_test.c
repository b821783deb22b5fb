/* Branch records and reports of accesses, in the forms that the kernel's drivers give them. */
#include <inttypes.h>

#include "counters/records/decoder.h"
#include "tests/counters/perf_data/craft.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define ACCESS_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)
#define LOAD PERF_MEM_S(OP, LOAD)
#define STORE PERF_MEM_S(OP, STORE)
#define HIT(level) (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level))
#define NUMBER(level) PERF_MEM_S(LVLNUM, level)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)
#define NO_OPERATION (PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | NUMBER(NA))

static enum pt_decoded decode(struct pt_layout layout, uint16_t misc, const void *body, size_t size,
                              struct pt_event *event)
{
    struct pt_decoder *decoder =
        check_defer((GDestroyNotify)pt_decoder_destroy, pt_decoder_create(PT_ELF_MACHINE));

    pt_decoder_add_layout(decoder, &layout);
    return pt_decoder_decode(decoder, make_record(PERF_RECORD_SAMPLE, misc, body, size), event);
}

static struct pt_sample_event sample_of(struct pt_layout layout, const void *body, size_t size)
{
    struct pt_event event;

    REQUIRE(decode(layout, PERF_RECORD_MISC_USER, body, size, &event) == PT_DECODED_EVENT);
    return event.sample;
}

static struct pt_layout with_branches(uint64_t filter)
{
    return (struct pt_layout){.attr = {.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT,
                                       .branch_sample_type = filter}};
}

/* Each as BLOCK:FROM>TO, a letter for its prediction, and its cycles. */
static const char *branches_of(uint64_t filter, const void *body, size_t size)
{
    struct pt_sample_event sample = sample_of(with_branches(filter), body, size);
    const char *all = "";

    for (uint32_t i = 0; i < sample.branch_count; i++) {
        const struct pt_branch *branch = &sample.branches[i];

        all = text("%s%" PRIx64 ":%" PRIx64 ">%" PRIx64 " %c%u, ", all, branch->block_start,
                   branch->from, branch->to,
                   branch->unjudged       ? '?'
                   : branch->mispredicted ? 'M'
                                          : 'P',
                   branch->cycles);
    }
    return all;
}

TEST(a_block_starts_at_the_target_of_the_branch_before)
{
    CHECK_TEXT(branches_of(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX,
                           WORDS(4, 31, 0x58, 0x10, MISSED(65535), 0x30, 0x50, PREDICTED(4), 0x90,
                                 0x30, 0, 0, 0, PREDICTED(0), 0)),
               "50:58>10 M65535, 30:30>50 P4, 0:90>30 ?0, ");
}

TEST(records_that_do_not_follow_one_another_make_no_block)
{
    /* Only calls; a jump backwards or far ahead; an empty record, and half a one. */
    CHECK_TEXT(branches_of(PERF_SAMPLE_BRANCH_ANY_CALL, WORDS(2, 0x58, 0x10, 0, 0x30, 0x50, 0, 0)),
               "0:58>10 ?0, 0:30>50 ?0, ");
    CHECK_TEXT(branches_of(PERF_SAMPLE_BRANCH_ANY,
                           WORDS(3, 0x58, 0x10, 0, 0x90000, 0x60, 0, 0x30, 0x50, 0, 0)),
               "0:58>10 ?0, 0:90000>60 ?0, 0:30>50 ?0, ");
    CHECK_TEXT(branches_of(PERF_SAMPLE_BRANCH_ANY,
                           WORDS(4, 0x58, 0x10, 0, 0, 0, 0, 0x30, 0x50, 0, 0x20, 0, 0, 0)),
               "0:58>10 ?0, 0:30>50 ?0, 0:20>0 ?0, ");
}

TEST(only_branches_that_the_host_really_took_count)
{
    const uint64_t wrong_path = (uint64_t)PERF_BR_SPEC_WRONG_PATH << 24;
    struct pt_event event;

    CHECK_TEXT(branches_of(PERF_SAMPLE_BRANCH_ANY,
                           WORDS(3, 0x58, 0x10, 0, 0x70, 0x54, wrong_path, 0x30, 0x50, 0, 0)),
               "50:58>10 ?0, 0:30>50 ?0, ");
    CHECK_TEXT(branches_of(PERF_SAMPLE_BRANCH_CALL_STACK, WORDS(1, 0x58, 0x10, 0, 0)), "");
    CHECK_EQUAL(decode(with_branches(PERF_SAMPLE_BRANCH_ANY), PERF_RECORD_MISC_GUEST_USER,
                       WORDS(1, 0x58, 0x10, 0, 0), &event),
                PT_DECODED_EVENT);
    CHECK_EQUAL(event.sample.branch_count, 0);
}

TEST(a_count_of_branches_beyond_the_record_is_malformed)
{
    const uint64_t counters = UINT64_C(1) << 19;
    struct pt_event event;

    CHECK_EQUAL(decode(with_branches(0), 0, WORDS(UINT64_MAX, 1, 2, 0, 0), &event),
                PT_DECODED_MALFORMED);
    CHECK_EQUAL(decode(with_branches(counters), 0, WORDS(1, 1, 2, 0, 0), &event),
                PT_DECODED_MALFORMED);
    CHECK_TEXT(branches_of(counters, WORDS(1, 1, 2, 0, 3, 0)), "0:1>2 ?0, ");
}

TEST(each_drivers_data_source_gives_the_level_that_served)
{
    static const struct {
        uint64_t source;
        int level;
        const char *flags;
    } rows[] = {
        {LOAD | HIT(LFB) | NUMBER(LFB), PERF_MEM_LVLNUM_LFB, ""},
        {LOAD | HIT(L2), PERF_MEM_LVLNUM_L2, ""},
        {LOAD | HIT(L3) | NUMBER(L3) | PERF_MEM_S(SNOOP, HITM), PERF_MEM_LVLNUM_L3, "modified "},
        {LOAD | PERF_MEM_S(LVL, MISS) | NUMBER(L3), 0, ""},
        {LOAD | HIT(REM_RAM1) | NUMBER(L3) | REMOTE, PERF_MEM_LVLNUM_RAM, "remote "},
        {LOAD | HIT(REM_CCE1), PERF_MEM_LVLNUM_ANY_CACHE, "remote "},
        {LOAD | HIT(REM_CCE1) | NUMBER(ANY_CACHE) | REMOTE | PERF_MEM_S(HOPS, 0),
         PERF_MEM_LVLNUM_ANY_CACHE, ""},
        {LOAD | NUMBER(PMEM), PERF_MEM_LVLNUM_PMEM, ""},
        {LOAD | PERF_MEM_S(LVL, NA) | NUMBER(NA), 0, ""},
        {STORE | HIT(L1) | NUMBER(NA), PERF_MEM_LVLNUM_L1, "write "},
        {STORE | PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVL, MISS), 0, "write "},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const struct pt_access *access =
            sample_of((struct pt_layout){.attr.sample_type = ACCESS_FIELDS},
                      WORDS(0xda7a, 0, rows[i].source))
                .access;

        REQUIRE(access);
        CHECK_TEXT(text("%zu: %d %s%s%s", i, access->level, access->write ? "write " : "",
                        access->modified_elsewhere ? "modified " : "",
                        access->remote ? "remote " : ""),
                   text("%zu: %d %s", i, rows[i].level, rows[i].flags));
    }
}

TEST(the_latency_follows_the_stack_and_is_the_loads_own)
{
    struct pt_layout parts = {.attr.sample_type = PERF_SAMPLE_STACK_USER |
                                                  PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC};
    struct pt_layout plain = {.attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT};

    CHECK_EQUAL(sample_of(parts, WORDS(16, 1, 2, 8, PAIR(210, 260), LOAD)).access->latency, 210);
    CHECK_EQUAL(sample_of(plain, WORDS(0xda7a, 90)).access->latency, 90);
    CHECK(!sample_of(plain, WORDS(0, 90)).access);
}

TEST(an_operation_that_touched_no_data_is_no_access)
{
    struct pt_layout layout = {.attr = {.sample_type = ACCESS_FIELDS, .precise_ip = 2}};
    struct pt_event event;

    CHECK(!sample_of(layout, WORDS(0xda7a, 0, NO_OPERATION)).access);
    layout.is_ibs = true;
    CHECK_EQUAL(sample_of(layout, WORDS(0, 0, NO_OPERATION)).access->level, 0);
    layout.only_accesses = true;
    CHECK_EQUAL(decode(layout, 0, WORDS(0, 0, NO_OPERATION), &event), PT_DECODED_NOTHING);
}

TEST(an_access_does_not_inherit_the_weight_of_operations_that_were_left_out)
{
    struct pt_decoder *decoder =
        check_defer((GDestroyNotify)pt_decoder_destroy, pt_decoder_create(PT_ELF_MACHINE));
    struct pt_event event;

    pt_decoder_add_layout(
        decoder, &(struct pt_layout){.attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_DATA_SRC,
                                     .only_accesses = true});
    pt_decoder_decode(decoder, make_record(PERF_RECORD_SAMPLE, 0, WORDS(1000, NO_OPERATION)),
                      &event);
    REQUIRE(pt_decoder_decode(decoder, make_record(PERF_RECORD_SAMPLE, 0, WORDS(1600, LOAD)),
                              &event) == PT_DECODED_EVENT);
    CHECK_EQUAL(event.sample.values[0].value, 600);
}
