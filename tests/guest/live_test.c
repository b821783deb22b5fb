/* The default events on a real program with several threads, in the emulated guest. */
#include "tests/guest/profiled.h"
#include "tests/tui/terminal.h"

/* It compresses a library again and again, with three threads beside its reader and writer. */
static const char *pid_of_busy_pigz(void)
{
    struct child *pigz =
        child_start(ARGV("sh", "-c",
                         "mkfifo input; while cat /usr/lib/*/libstdc++.so.6; do :; done >input &"
                         "exec pigz -p 3 <input >/dev/null"),
                    NULL);
    const char *status = text("/proc/%d/status", pigz->pid);

    WAIT_UNTIL(child_has_ended(pigz) || strstr(file_text(status), "Threads:\t5"));
    REQUIRE_THAT(!pigz->ended, "%s", child_stderr(pigz));
    return text("%d", pigz->pid);
}

#define INSTRUCTION_WITH_SHARE "[0-9]% .* (ldr|cmp|sub|add|and)[a-z]* +[wx][0-9]"

TEST(the_live_view_drills_down_from_a_counter_to_instructions)
{
    need_pmu();
    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "-p", pid_of_busy_pigz()),
                                              &(struct terminal_options){.columns = 120});

    terminal_await_pattern(terminal, "[0-9]% .* 0\\.[3-7][0-9] .* libz\\.so");
    TERMINAL_PRESS(terminal, "5");
    terminal_await_pattern(terminal, "^ +instructions +[0-9]");
    TERMINAL_PRESS(terminal, "Down", "Enter");
    terminal_await_pattern(terminal, "Counters › instructions[\\s\\S]*(pigz [0-9]+[\\s\\S]*){3}");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await_pattern(terminal, "Counters › instructions › pigz");
    TERMINAL_PRESS(terminal, "1");
    terminal_await_pattern(terminal, "Function +Module\n.* libz[.a-z0-9]*\\+0x");
    TERMINAL_PRESS(terminal, "a");
    terminal_await(terminal, "[no line known]");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await_pattern(terminal, INSTRUCTION_WITH_SHARE);
    terminal_quit(terminal);
}

TEST(a_recording_reaches_instructions)
{
    need_pmu();
    struct child *recorder = prof_top(
        ARGV("record", "-o", "split.prof", "-d", "0.6", "-p", pid_of_busy_pigz()), NULL, false);
    REQUIRE_THAT(!recorder->status, "%s", child_stderr(recorder));

    json_auto_t *report = json_loads(report_as("json"), 0, NULL);
    CHECK(json_array_size(json_object_get(report, "threads")) >= 4);
    CHECK_NEAR(metric_member(report, "ipc", "counted"), 0.5, 0.005);
    CHECK_NEAR(function_total(report, "deflate", "ipc"), 0.5, 0.05);
    CHECK_THAT(g_regex_match_simple(INSTRUCTION_WITH_SHARE, report_as("annotate"), 0, 0), "%s",
               report_as("annotate"));
}
