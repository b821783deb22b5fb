/* The whole program, on targets whose profiles are known. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/folded.h"

static const struct child_options unprivileged = {.unprivileged = true};

static const char *scenes(void)
{
    return staged(built("tests/workloads/scenes"));
}

static struct child *start_target(const char *const *argv, const struct child_options *options)
{
    struct child *target = child_start(argv, options);

    child_await_output(target, "ready");
    return target;
}

/* Attaches to @pid, lets @target go, and gives the stacks. */
static const char *profile_to_the_end(struct child *target, pid_t pid,
                                      const struct child_options *options)
{
    struct child *recorder = record_process(pid, scratch("out.prof"), NULL, options);

    REQUIRE(child_wait(target) == 0);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    return folded_of(scratch("out.prof"), NULL);
}

static void check_all_in_thirty(const char *folded)
{
    CHECK_THAT(folded_percent(folded, "^_start;.*;main;brief;thirty;leaf") > 90, "%s", folded);
}

TEST(three_callers_on_later_threads_read_60_30_10)
{
    struct child *target = start_target(ARGV(scenes(), "split"), &unprivileged);
    const char *folded = profile_to_the_end(target, target->pid, &unprivileged);

    CHECK_NEAR(folded_percent(folded, ";split_thread;sixty;leaf"), 60, 2);
    CHECK_NEAR(folded_percent(folded, ";split_thread;thirty;leaf"), 30, 2);
    CHECK_NEAR(folded_percent(folded, ";split_thread;ten;leaf"), 10, 2);
    CHECK(folded_percent(folded, "^\\[truncated\\]") < 1);
}

TEST(an_earlier_child_is_followed_across_its_exec)
{
    struct child *target = start_target(ARGV(scenes(), "family", scenes(), "brief"), &unprivileged);
    const char *folded = profile_to_the_end(target, target->pid, &unprivileged);

    CHECK_NEAR(folded_percent(folded, "^_start;.*;main;family;sixty;leaf"), 66.7, 5);
    CHECK_NEAR(folded_percent(folded, "^_start;.*;main;brief;thirty;leaf"), 33.3, 5);
}

static bool leader_has_exited(pid_t pid)
{
    return strstr(file_text(text("/proc/%d/stat", pid)), ") Z ");
}

TEST(names_and_stacks_outlive_the_main_thread)
{
    struct child *target = start_target(ARGV(scenes(), "orphaned"), &unprivileged);

    WAIT_UNTIL(leader_has_exited(target->pid));
    const char *folded = profile_to_the_end(target, target->pid, &unprivileged);
    CHECK_THAT(folded_percent(folded, "^[^[].*;outlive_main;thirty;leaf") > 90, "%s", folded);
}

TEST(a_replaced_program_keeps_its_own_names)
{
    const char *program = scenes();
    struct child *target = start_target(ARGV(program, "brief"), &unprivileged);

    REQUIRE(rename(staged(built("docs/demo/word-count")), program) == 0);
    check_all_in_thirty(profile_to_the_end(target, target->pid, &unprivileged));
}

TEST(a_deleted_program_keeps_its_names)
{
    const char *program = scenes();
    struct child *target = start_target(ARGV(program, "brief"), &unprivileged);

    REQUIRE(unlink(program) == 0);
    check_all_in_thirty(profile_to_the_end(target, target->pid, &unprivileged));
}

TEST(a_container_has_other_files_and_other_pids)
{
    need_root();
    const char *decoy = staged(built("docs/demo/word-count"));
    const char *script = text("mount --bind %s %s && exec %s brief", scenes(), decoy, decoy);
    struct child *target = start_target(ARGV(needed_program("unshare"), "--mount", "--pid",
                                             "--fork", "--mount-proc", "sh", "-c", script),
                                        NULL);

    check_all_in_thirty(profile_to_the_end(target, target->pid, NULL));
}

TEST(two_libraries_at_one_address_keep_their_own_samples)
{
    const char *addresses = prof_top_output(ARGV("record", "-o", "out.prof", "--", scenes(),
                                                 "plugins", built("tests/workloads/libfirst.so"),
                                                 built("tests/workloads/libother.so")));
    const char *folded = folded_of("out.prof", NULL);
    char *second;

    CHECK(strtoull(addresses, &second, 16) == strtoull(second, NULL, 16));
    CHECK_NEAR(folded_percent(folded, ";main;plugins;plugin_run;first_work"), 75, 5);
    CHECK_NEAR(folded_percent(folded, ";main;plugins;plugin_run;other_work"), 25, 5);
}

TEST(a_stripped_function_is_one_row_and_borrows_no_name)
{
    const char *program = scenes();

    REQUIRE(child_run(ARGV(needed_program("strip"), program), NULL)->status == 0);
    /* A busy machine's interrupts would end many stacks in the kernel. */
    prof_top_output(ARGV("record", "-e", "cpu-clock:u", "-o", "out.prof", "--", program, "brief"));

    const char *symbols =
        child_stdout(child_run(ARGV("nm", built("tests/workloads/scenes")), NULL));
    const char *line = strstr(symbols, " t leaf\n");
    REQUIRE(line);
    const char *leaf = text("^[^[].*;scenes\\+0x%llx$", strtoull(line - 16, NULL, 16));
    CHECK(folded_percent(folded_of("out.prof", NULL), leaf) > 85);
}

TEST(kernel_time_is_a_row_of_its_own_without_privileges)
{
    if (strtol(file_text("/proc/sys/kernel/perf_event_paranoid"), NULL, 10) < 2)
        check_skip("this machine lets everyone sample the kernel");

    struct child *batch =
        child_run(ARGV(prof_top(), "--batch", scenes(), "system-calls"), &unprivileged);
    CHECK_EQUAL(batch->status, 0);
    CHECK_CONTAINS(child_stdout(batch), "[not sampled]");
}

TEST(kernel_frames_stand_below_their_user_callers)
{
    need_root();
    prof_top_output(ARGV("record", "-o", "out.prof", "--", scenes(), "system-calls"));

    const char *folded = folded_of("out.prof", NULL);
    CHECK_THAT(folded_percent(folded, "^_start;.*;main;system_calls;.*read.*;vfs_read;") > 80, "%s",
               folded);
}

TEST(a_hostile_thread_name_stays_text)
{
    struct child *target =
        start_target(ARGV(scenes(), "endless", "a) R (b\n\x1b[2J\xe6\x97"), NULL);
    struct child *recorder = record_process(target->pid, "out.prof", ARGV("-d", "0.3"), NULL);

    CHECK_EQUAL(child_wait(recorder), 0);
    const char *report = prof_top_output(ARGV("report", "out.prof", "--per-thread"));
    CHECK_CONTAINS(report, "a) R (b??[2J");
    CHECK(g_utf8_validate(report, -1, NULL) && !strchr(report, '\x1b'));
}
