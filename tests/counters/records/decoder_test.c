#include "counters/records/decoder.h"

#include <linux/hw_breakpoint.h>

#include "src/base/machine.h"
#include "tests/counters/perf_data/craft.h"
#include "tests/support/check.h"

#define BASIC (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define USER PERF_RECORD_MISC_USER
#define FIRST_ID 100

/* Layout n is counter n, with id FIRST_ID + n. */
static void add(struct pt_decoder *decoder, struct pt_layout layout)
{
    pt_decoder_add_id(decoder, FIRST_ID + layout.counter, pt_decoder_add_layout(decoder, &layout));
}

static struct pt_decoder *decoder_for(uint16_t machine, struct pt_layout layout)
{
    struct pt_decoder *decoder =
        check_defer((GDestroyNotify)pt_decoder_destroy, pt_decoder_create(machine));

    add(decoder, layout);
    return decoder;
}

static struct pt_event decode(struct pt_decoder *decoder, uint32_t type, uint16_t misc,
                              const void *body, size_t size)
{
    struct pt_event event;

    REQUIRE(pt_decoder_decode(decoder, make_record(type, misc, body, size), &event) ==
            PT_DECODED_EVENT);
    return event;
}

static struct pt_sample_event sample_of(struct pt_decoder *decoder, const void *body, size_t size)
{
    return decode(decoder, PERF_RECORD_SAMPLE, USER, body, size).sample;
}

static const struct pt_layout everything = {
    .attr = {.sample_type = BASIC | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                            PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                            PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                            PERF_SAMPLE_STACK_USER,
             .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
             .sample_regs_user = 1 << 2 | 1 << 7}};

// clang-format off
static const uint64_t full_sample[] = {
    FIRST_ID, 0xffff1000, PAIR(7, 8), 5000, 0xda7a, FIRST_ID, 999, 3, 250,
    6, PERF_CONTEXT_KERNEL, 0xffff1000, 0xffff2000, PERF_CONTEXT_USER, 0x401000, 0x402000,
    PAIR(12, 0), 0,                        /* raw */
    1, 0, 0xa, 0xb, 0,                     /* one branch */
    PERF_SAMPLE_REGS_ABI_64, 0x22, 0x77,
    24, 0x1111, 0x2222, 0, 16,             /* the stack, two thirds filled */
};
// clang-format on

TEST(every_field_of_a_sample_is_found)
{
    struct pt_event event = decode(decoder_for(PT_ELF_MACHINE, everything), PERF_RECORD_SAMPLE,
                                   PERF_RECORD_MISC_KERNEL, full_sample, sizeof(full_sample));
    const struct pt_sample_event *sample = &event.sample;

    CHECK(event.pid == 7 && event.tid == 8 && event.time == 5000 && event.cpu == 3);
    CHECK(sample->in_kernel && sample->ip == 0xffff1000 && sample->data_address == 0xda7a);
    CHECK(sample->value_count == 1 && sample->values[0].value == 250);
    CHECK(sample->kernel_depth == 2 && sample->kernel_chain[1] == 0xffff2000);
    CHECK(sample->user_depth == 2 && sample->user_chain[0] == 0x401000);
    CHECK(sample->registers->valid == (1 << 2 | 1 << 7) && sample->registers->value[7] == 0x77);
    CHECK(sample->stack_size == 16 && sample->stack[8] == 0x22);
}

TEST(a_sample_cut_anywhere_is_malformed)
{
    struct pt_decoder *decoder = decoder_for(PT_ELF_MACHINE, everything);
    struct pt_event event;

    for (size_t size = 0; size < sizeof(full_sample); size++)
        CHECK_EQUAL(pt_decoder_decode(
                        decoder, make_record(PERF_RECORD_SAMPLE, USER, full_sample, size), &event),
                    PT_DECODED_MALFORMED);
}

TEST(registers_that_we_cannot_unwind_from_are_withheld)
{
    struct pt_layout layout = {
        .attr = {.sample_type = PERF_SAMPLE_REGS_USER, .sample_regs_user = 1}};
    struct pt_decoder *decoder = decoder_for(PT_ELF_MACHINE, layout);
    struct pt_sample_event foreign =
        sample_of(decoder_for(EM_NONE, everything), full_sample, sizeof(full_sample));

    CHECK(!foreign.registers && !foreign.stack_size && foreign.user_depth == 2);
    CHECK(sample_of(decoder, WORDS(PERF_SAMPLE_REGS_ABI_32, 5)).registers->is_32_bit);
    CHECK(!sample_of(decoder, WORDS(PERF_SAMPLE_REGS_ABI_64, 5)).registers->is_32_bit);
    CHECK(!sample_of(decoder, WORDS(PERF_SAMPLE_REGS_ABI_NONE)).registers);
}

TEST(the_id_picks_the_layout_and_its_period)
{
    struct pt_decoder *decoder = decoder_for(PT_ELF_MACHINE, everything);
    struct pt_event event;

    add(decoder, (struct pt_layout){.attr = {.type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_CPU_CLOCK,
                                             .sample_type = BASIC,
                                             .sample_period = 4000},
                                    .counter = 1,
                                    .tracks_time = true});

    struct pt_sample_event sample = sample_of(decoder, WORDS(FIRST_ID + 1, 0x40, PAIR(1, 1), 9));
    CHECK(sample.values[0].counter == 1 && sample.values[0].value == 4000);
    CHECK_EQUAL(sample.run_time, 4000);
    pt_decoder_forget_id(decoder, FIRST_ID + 1);
    CHECK_EQUAL(pt_decoder_decode(
                    decoder, make_record(PERF_RECORD_SAMPLE, USER, WORDS(FIRST_ID + 1, 0x40, 1, 9)),
                    &event),
                PT_DECODED_UNKNOWN_ID);
}

static struct pt_decoder *group_decoder(bool scale_by_times)
{
    struct pt_layout leader = {.attr = {.sample_type = BASIC | PERF_SAMPLE_READ,
                                        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | TIMES,
                                        .sample_period = 1000,
                                        .sample_id_all = true,
                                        .inherit = true},
                               .tracks_time = true,
                               .scale_by_times = scale_by_times};
    struct pt_decoder *decoder = decoder_for(PT_ELF_MACHINE, leader);

    add(decoder, (struct pt_layout){.attr.sample_type = BASIC, .counter = 1});
    return decoder;
}

/* The follower counts half as fast as the leader, and the group runs for half of the time. */
static struct pt_sample_event read_group(struct pt_decoder *decoder, uint32_t tid, uint64_t time,
                                         uint64_t total)
{
    return sample_of(decoder, WORDS(FIRST_ID, 0x40, PAIR(1, tid), time, 2, 20 * total, 10 * total,
                                    total, FIRST_ID, total / 2, FIRST_ID + 1));
}

TEST(running_totals_become_increments_per_thread)
{
    struct pt_decoder *decoder = group_decoder(false);

    CHECK_EQUAL(read_group(decoder, 1, 10, 1000).values[0].value, 1000);
    CHECK_EQUAL(read_group(decoder, 2, 11, 1200).values[0].value, 1200);

    struct pt_sample_event sample = read_group(decoder, 1, 12, 2100);
    REQUIRE(sample.value_count == 2);
    CHECK(sample.values[0].value == 1100 && sample.run_time == 11000);
    CHECK(sample.values[1].counter == 1 && sample.values[1].value == 550);
}

TEST(an_exit_ends_a_threads_totals_only_for_later_samples)
{
    struct pt_decoder *decoder = group_decoder(false);

    read_group(decoder, 2, 10, 1000);
    decode(decoder, PERF_RECORD_EXIT, 0,
           WORDS(PAIR(1, 1), PAIR(2, 1), 50, PAIR(1, 2), 50, FIRST_ID));
    pt_decoder_settle(decoder, 30);
    CHECK_EQUAL(read_group(decoder, 2, 40, 2000).values[0].value, 1000);
    CHECK_EQUAL(read_group(decoder, 2, 60, 2500).values[0].value, 2500);
    pt_decoder_settle(decoder, 70);
    CHECK_EQUAL(read_group(decoder, 2, 80, 3000).values[0].value, 500);
}

TEST(multiplexed_values_are_scaled)
{
    struct pt_decoder *told = group_decoder(false);
    struct pt_sample_event sample = read_group(group_decoder(true), 1, 10, 1000);

    CHECK(sample.values[0].value == 2000 && sample.values[1].value == 1000);
    pt_decoder_scale(told, 0, 3);
    CHECK_EQUAL(read_group(told, 1, 10, 1000).values[1].value, 1500);
}

static uint64_t weight_of(struct pt_decoder *decoder, uint32_t tid, uint64_t period)
{
    return sample_of(decoder, WORDS(FIRST_ID, 0x40, PAIR(1, tid), 10, period)).values[0].value;
}

TEST(a_sample_that_gives_the_next_period_is_weighed_by_its_own)
{
    struct pt_decoder *decoder = decoder_for(
        PT_ELF_MACHINE,
        (struct pt_layout){
            .attr = {.sample_type = BASIC | PERF_SAMPLE_PERIOD, .freq = true, .inherit = true},
            .late_period = true});

    weight_of(decoder, 1, 488029);
    weight_of(decoder, 2, 1000);
    CHECK_EQUAL(weight_of(decoder, 1, 6549429), 488029);
    CHECK_EQUAL(weight_of(decoder, 2, 2000), 1000);
    CHECK_EQUAL(weight_of(decoder, 1, 7), 6549429);
}

TEST(skid_into_the_kernel_leaves_a_user_event_in_user_code)
{
    struct pt_layout layout = {
        .attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER,
                 .sample_regs_user = 1ULL << PT_REGISTER_PC,
                 .exclude_kernel = true}};
    const uint64_t addresses[] = {0xffffffff81000000, 0};

    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        struct pt_sample_event sample =
            decode(decoder_for(PT_ELF_MACHINE, layout), PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                   WORDS(addresses[i], 500, PERF_SAMPLE_REGS_ABI_64, 0x401000))
                .sample;

        CHECK(!sample.in_kernel && sample.ip == 0x401000 && sample.values[0].value == 500);
    }
}

TEST(a_precise_samples_chain_tells_where_its_interrupt_came)
{
    struct pt_layout layout = {
        .attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
                 .sample_regs_user = 1ULL << PT_REGISTER_PC,
                 .precise_ip = 2}};
    const uint64_t body[] = {0x401000, 2, PERF_CONTEXT_USER, 0x402000, PERF_SAMPLE_REGS_ABI_64,
                             0x401000};
    struct pt_sample_event pebs = sample_of(decoder_for(PT_ELF_MACHINE, layout), body, sizeof body);

    CHECK(pebs.interrupt_pc == 0x402000 && !pebs.starts_at_interrupt && !pebs.user_depth);
    layout.is_ibs = true;

    struct pt_sample_event ibs = sample_of(decoder_for(PT_ELF_MACHINE, layout), body, sizeof body);
    CHECK(ibs.ip == 0x401000 && ibs.starts_at_interrupt);
    CHECK_EQUAL(ibs.registers->value[PT_REGISTER_PC], 0x402000);
}

TEST(only_an_x86_data_breakpoint_is_moved_back)
{
    struct pt_layout layout = {.attr = {.type = PERF_TYPE_BREAKPOINT,
                                        .bp_type = HW_BREAKPOINT_W,
                                        .sample_type = PERF_SAMPLE_IP}};

    CHECK_EQUAL(sample_of(decoder_for(EM_X86_64, layout), WORDS(0x40)).ip, 0x3f);
    CHECK_EQUAL(sample_of(decoder_for(EM_AARCH64, layout), WORDS(0x40)).ip, 0x40);
    layout.attr.bp_type = HW_BREAKPOINT_X;
    CHECK_EQUAL(sample_of(decoder_for(EM_X86_64, layout), WORDS(0x40)).ip, 0x40);
}

TEST(other_records_take_their_time_from_the_trailer)
{
    struct pt_layout layout = {
        .attr = {.sample_type = BASIC | PERF_SAMPLE_CPU, .sample_id_all = true}};
    struct pt_decoder *decoder = decoder_for(PT_ELF_MACHINE, layout);
#define TRAILER PAIR(7, 8), 5000, 3, FIRST_ID

    struct pt_event event =
        decode(decoder, PERF_RECORD_MMAP2, USER | PERF_RECORD_MISC_MMAP_BUILD_ID,
               WORDS(PAIR(7, 8), 0x1000, 0x2000, 0x300, PAIR(4, 0xddccbbaa), 0, 0, 5,
                     text_word("/a/b"), TRAILER));
    CHECK(event.kind == PT_EVENT_MAPPING && event.time == 5000 && event.cpu == 3);
    CHECK(event.mapping.executable && event.mapping.file_offset == 0x300);
    CHECK(event.mapping.build_id_size == 4 && event.mapping.build_id[3] == 0xdd);
    CHECK_TEXT(event.mapping.path, "/a/b");

    event = decode(decoder, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
                   WORDS(PAIR(7, 7), text_word("new"), TRAILER));
    CHECK(event.kind == PT_EVENT_EXEC && event.tid == 7 && !strcmp(event.name, "new"));

    event = decode(decoder, PERF_RECORD_FORK, 0, WORDS(PAIR(20, 7), PAIR(21, 8), 5000, TRAILER));
    CHECK(event.kind == PT_EVENT_FORK && event.pid == 20 && event.tid == 21);
    CHECK(event.fork.parent_pid == 7 && event.fork.parent_tid == 8);

    event =
        decode(decoder, PERF_RECORD_SWITCH,
               PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, WORDS(TRAILER));
    CHECK(event.tid == 8 && event.context_switch.out && event.context_switch.preempted);

    CHECK_EQUAL(decode(decoder, PERF_RECORD_LOST, 0, WORDS(FIRST_ID, 42, TRAILER)).lost, 42);
    CHECK_EQUAL(decode(decoder, PERF_RECORD_LOST_SAMPLES, 0, WORDS(43, TRAILER)).lost, 43);
    CHECK_EQUAL(decode(decoder, PERF_RECORD_THROTTLE, 0, WORDS(5000, FIRST_ID, 0, TRAILER)).kind,
                PT_EVENT_THROTTLE);

    const struct perf_event_header *endless_name =
        make_record(PERF_RECORD_COMM, 0, WORDS(PAIR(7, 7), UINT64_MAX, TRAILER));
    CHECK_EQUAL(pt_decoder_decode(decoder, endless_name, &event), PT_DECODED_MALFORMED);
}
