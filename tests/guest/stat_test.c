/* Exact counts of the emulated guest's counters, whose IPC is one half. */
#include "tests/counters/counting/counted.h"
#include "tests/guest/profiled.h"

TEST(stat_counts_the_cycles_and_instructions_of_each_thread)
{
    const char *turns = turns_for(0.05);
    json_t *counts = counts_of(
        ARGV("--per-thread", "-e", "cycles,instructions", built("tests/guest/split"), turns, "2"),
        NULL);
    json_t *threads = json_object_get(counts, "threads");
    size_t named = 0;

    /* Where ended threads leave no counts, their first moments are in a row of their own. */
    for (size_t i = 0; i < json_array_size(threads); i++)
        named += json_integer_value(json_object_get(json_array_get(threads, i), "tid")) != 0;
    CHECK_EQUAL(named, 3);
    CHECK_NEAR(3 * thread_total(counts, "split", "instructions") /
                   count_total(counts, "instructions"),
               1, 0.1);
    CHECK_NEAR(count_total(counts, "ipc"), 0.5, 0.0005);
    CHECK_NEAR(thread_total(counts, "split", "ipc"), 0.5, 0.0005);
}

TEST(stat_reads_an_ipc_of_one_half_by_default_and_for_the_whole_machine)
{
    if (!in_guest())
        check_skip("runs only in the emulated guest");

    const char *split = built("tests/guest/split");
    CHECK_NEAR(count_total(counts_of(ARGV(split, turns_for(0.05)), NULL), "ipc"), 0.5, 0.0005);

    child_start(ARGV(split, turns_for(60)), NULL);
    json_t *counts = counts_of(ARGV("-a", "-d", "0.2"), NULL);
    /* The workload may get a turn between the readings of the two counters. */
    CHECK_NEAR(count_total(counts, "ipc"), 0.5, 0.025);
    CHECK_NEAR(count_total(counts, "user-time") / count_total(counts, "elapsed"), 1, 0.25);
}
