/* The same hazards, with samples that land anywhere. */
#include "tests/agents/runtime/rig.h"

#define AT_HIGH_RATE "--return-counts", "-e", "cpu-clock", "-F", "5000"

TEST(every_scene_is_as_without_it_at_a_high_rate)
{
    check_undisturbed(ARGV(AT_HIGH_RATE),
                      ARGV(built("tests/agents/runtime/hazards"), "30", "0", "results", "jumps",
                           "coroutines", "backtraces", "forks", "signals", "throws", "threads"));
    CHECK(folded_sum(folded_of(RECORDING, "returns"), ".") > 0);
}

TEST(threads_that_load_unload_allocate_and_throw_come_to_their_end)
{
    record_command(ARGV(AT_HIGH_RATE),
                   ARGV(built("tests/agents/runtime/hazards"), "2", "0", "churn"), NULL, 0);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";churn;.*throw_scenes;") > 0);
}

#if defined(__x86_64__)
TEST(a_sample_may_land_at_any_instruction)
{
    check_undisturbed(ARGV(AT_EVERY_FAULT),
                      ARGV(built("tests/agents/runtime/hazards"), "2", "1", "jumps", "unwinder"));
    CHECK(folded_sum(folded_of(RECORDING, NULL), "sigsetjmp") >= 10);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";_Unwind_Backtrace") >= 10);
}
#endif
