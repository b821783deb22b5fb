/* The iJIT collector and client, through the whole program. */
#include <signal.h>

#include "agents/jit/ijit/jitprofiling.h"
#include "tests/agents/jit/shares.h"

#define SPINNING "(jne|b\\.ne) "

/* The places at which clients that were built with other headers put things. */
G_STATIC_ASSERT(offsetof(iJIT_Method_Load, method_size) == 24);
G_STATIC_ASSERT(offsetof(iJIT_Method_Load, source_file_name) == 56);
G_STATIC_ASSERT(offsetof(iJIT_Method_Load_V2, module_name) == 56);
G_STATIC_ASSERT(offsetof(iJIT_Method_Load_V3, module_arch) == 64);
G_STATIC_ASSERT(offsetof(iJIT_Method_Inline_Load, source_file_name) == 48);
G_STATIC_ASSERT(offsetof(iJIT_Method_Update, data_format) == 16);

TEST(two_methods_at_one_address_keep_their_own_samples)
{
    record(ARGV(toy(), "reuse-ijit"), NULL);

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_SHARE(folded, "^_start;.*;main;.*run;heavy$", 75);
    CHECK_SHARE(folded, "^_start;.*;main;.*run;light$", 25);
    CHECK_MATCHES(annotation_of("heavy"), SPINNING);
}

TEST(every_event_has_its_effect)
{
    g_autoptr(GString) source = g_string_new(NULL);

    for (int line = 1; line <= 40; line++)
        g_string_append_printf(source, "statement_%d\n", line);
    REQUIRE(g_file_set_contents(scratch("toy.src"), source->str, -1, NULL));
    record(ARGV(toy(), "events"), NULL);

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_SHARE(folded, ";run;host;middle;inner$", 10);
    CHECK_SHARE(folded, ";run;third;Klass.second$", 10);
    CHECK_SHARE(folded, "^_start;.*;run;third;native_callee$", 10);
    CHECK_SHARE(folded, ";run;updated$", 10);
    CHECK_SHARE(folded, ";run;updated_again$", 10);
    CHECK_SHARE(folded, ";run;trampled$", 10);
    CHECK_SHARE(folded, "Tardy::name$", 20);
    CHECK_SHARE(folded, "\\[anon\\]\\+0x\\w+$", 20);
    CHECK_MATCHES(flat_report(), "Klass.second.* engine|engine.* Klass.second");
    CHECK_MATCHES(annotation_of("Klass.second"), "%.* 12 .*statement_12");
    CHECK_MATCHES(annotation_of("middle"), "%.* 20 .*statement_20");
    CHECK_MATCHES(annotation_of("updated"), SPINNING);
    CHECK_MATCHES(annotation_of("updated_again"), SPINNING);
}

TEST(stacks_pass_through_a_runtimes_stubs)
{
    record(ARGV(toy(), "stub"), NULL);
    CHECK_SHARE(folded_of(RECORDING, NULL), "^_start;.*;run;relay;stub$", 100);
}

static void check_counts(void)
{
    const char *calls = folded_of(RECORDING, "calls");

    CHECK_EQUAL(folded_sum(calls, "^outer$"), 2);
    CHECK_EQUAL(folded_sum(calls, "^outer;tiny$"), 2000);
    CHECK_EQUAL(folded_sum(calls, "^outer;tiny;thrower$"), 2000);
    CHECK_EQUAL(folded_sum(calls, "^outer;heavy$"), 6);
    CHECK_EQUAL(folded_sum(calls, ""), 4010);
}

TEST(entries_give_frames_and_exact_calls_only_when_asked_for)
{
    CHECK_TEXT(child_stdout(record(ARGV("--count-calls", toy(), "calls"), NULL)), "mode 2\n");
    check_counts();

    const char *folded = folded_of(RECORDING, "cpu-clock");
    CHECK_SHARE(folded, ";make_calls;run;outer;heavy$", 75);
    CHECK_SHARE(folded, ";make_calls;run;outer;light$", 25);

    CHECK_TEXT(child_stdout(record(ARGV(toy(), "calls"), NULL)), "mode 1\n");
    CHECK_SHARE(folded_of(RECORDING, NULL), ";make_calls;run;compiled$", 100);
}

static struct child *start_by_hand(void)
{
    const char *collector = staged(built("agents/libprof-top-jit-collector.so"));
    struct child *target = child_start(
        ARGV(toy(), "early"),
        &(struct child_options){true, .env = ARGV(text("INTEL_JIT_PROFILER64=%s", collector))});

    child_await_output(target, "mode 1,flags 0,ready");
    return target;
}

TEST(a_later_attach_knows_earlier_methods_and_those_that_a_child_inherits)
{
    struct child *target = start_by_hand();
    struct child *recorder =
        record_process(target->pid, RECORDING, ARGV("-e", "cpu-clock"), UNPRIVILEGED);

    child_await_output(target, "flags 3,");
    child_send(target, "\n");
    child_await_output(target, "done");
    kill(recorder->pid, SIGINT);
    child_wait(recorder);
    WAIT_UNTIL(g_str_has_suffix(child_stdout(target), "flags 0,"));

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_SHARE(folded, "heavy$", 75);
    CHECK_SHARE(folded, ";run;light$", 25);
}

TEST(counting_ends_when_the_profiler_is_killed)
{
    struct child *target = start_by_hand();
    struct child *recorder =
        record_process(target->pid, RECORDING, ARGV("--count-calls"), UNPRIVILEGED);

    child_await_output(target, "flags 15,");
    kill(recorder->pid, SIGKILL);
    child_await_output(target, "flags 15,flags 0,");
}

TEST(a_program_that_is_gone_at_once_has_its_names_even_under_a_size_limit)
{
    record(ARGV("sh", "-c", "ulimit -f 64; $0 brief; $0 brief", toy()), NULL);

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_THAT(folded_sum(folded, ";run;brief$") > 0 && !strstr(folded, "[anon]"), "%s", folded);
}

TEST(a_cancelled_thread_holds_up_no_other)
{
    record(ARGV(toy(), "cancelled"), NULL);
    CHECK_SHARE(folded_of(RECORDING, NULL), ";run;second$", 100);
}

TEST(nothing_is_loaded_into_a_program_that_does_not_ask)
{
    const char *maps = child_stdout(record(ARGV("cat", "/proc/self/maps"), NULL));

    CHECK_CONTAINS(maps, "libc");
    CHECK(!strstr(maps, "prof-top-jit"));
}

TEST(another_profilers_collector_is_left_in_place)
{
    CHECK_TEXT(child_stdout(record(ARGV("printenv", "INTEL_JIT_PROFILER64"),
                                   ARGV("INTEL_JIT_PROFILER64=/other.so"))),
               "/other.so\n");
    CHECK_CONTAINS(flat_report(), "another profiler's collector");
}

static void keep_flags(void *kept, iJIT_ModeFlags flags)
{
    *(int *)kept = flags;
}

TEST(without_a_profiler_the_client_does_nothing)
{
    iJIT_Method_Load load = {iJIT_GetNewMethodID(), "name", &load, .method_size = 1};
    int flags = -1;

    g_unsetenv("INTEL_JIT_PROFILER64");
    CHECK(load.method_id > 999 && iJIT_GetNewMethodID() != load.method_id);
    CHECK_EQUAL(iJIT_IsProfilingActive(), iJIT_NOTHING_RUNNING);
    CHECK_EQUAL(iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &load), 0);
    iJIT_RegisterCallbackEx(&flags, keep_flags);
    CHECK_EQUAL(flags, iJIT_NO_NOTIFICATIONS);
    FinalizeThread();
    FinalizeProcess();
}
