/* The GVL and Mutex, in real Rubies. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/folded.h"

#define DEBIAN_RUBY "/usr/bin/ruby"
#define SECONDS_OF(count, lock) "\\b(?:[" count "-9]|\\d\\d+)(?:\\.\\d+)?s +Ruby +" lock "$"

static const char *scenes(void)
{
    return staged(source_file("tests/agents/ruby/locks.rb"));
}

static const char *conda_ruby(const char *version)
{
    return needed_program(source_file(text("build-runtimes/ruby-%s/bin/ruby", version)));
}

static struct child *attach(const char *const *argv, const struct child_options *options)
{
    struct child *ruby = child_start(argv, options);

    child_await_output(ruby, "\n");

    pid_t pid = (pid_t)strtol(child_stdout(ruby) + strlen("ready"), NULL, 10);
    return record_process(pid, "out.prof", NULL, options);
}

static void record_gvl(const char *const *argv, const struct child_options *options)
{
    struct child *recorder = attach(argv, options);

    await_report("out.prof", "lock-wait", SECONDS_OF("1", "GVL"));
    stop_recording(recorder);
}

/* One thread computes for a whole time slice whenever the others have had their moment. On a busy
 * machine, that moment includes their wait for a CPU. */
static void check_gvl(void)
{
    const char *waits = folded_of("out.prof", "lock-wait");
    const char *blame = folded_of("out.prof", "lock-blame");

    printf("# computes has %.1f%%\n", folded_percent(blame, "Scenes#computes"));
    CHECK_THAT(folded_sum(waits, "Scenes#naps;Kernel#sleep$") >
                   0.85 * folded_sum(waits, "^(?!<main>;IO#read|.*Scenes#computes)"),
               "%s", waits);
    CHECK_THAT(folded_sum(waits, "Scenes#naps") > folded_sum(waits, "Scenes#computes"), "%s",
               waits);
    CHECK_THAT(folded_percent(blame, "Scenes#computes") > 60, "%s", blame);
    CHECK_THAT(folded_sum(waits, "stays_idle") == 0, "%s", waits);
}

TEST(the_gvl_is_blamed_on_the_method_that_computes)
{
    record_gvl(ARGV(needed_program(DEBIAN_RUBY), "--disable-gems", scenes(), "idle", "gvl"),
               &(struct child_options){.unprivileged = true});
    check_gvl();
}

TEST(so_it_is_where_the_main_thread_of_a_fork_waits)
{
    record_gvl(ARGV(needed_program(DEBIAN_RUBY), "--disable-gems", scenes(), "forked"), NULL);
    check_gvl();
}

#define PASSING "Scenes#passes;Thread::Mutex#synchronize$"

static void check_mutex(const char *waits, const char *blame)
{
    CHECK_THAT(folded_sum(blame, "Scenes#sleeps;.*Kernel#sleep$") >=
                   0.85 * folded_sum(waits, "Scenes#(sleeps|passes)"),
               "%s", blame);
    CHECK_THAT(folded_sum(waits, PASSING) > 0, "%s", waits);
}

static bool has_passed_often(void)
{
    g_usleep(100000);
    return folded_sum(folded_so_far("out.prof", "lock-wait"), PASSING) > 6e9;
}

TEST(a_mutex_that_changes_hands_is_blamed_on_the_one_that_keeps_it)
{
    struct child *recorder =
        attach(ARGV(needed_program(DEBIAN_RUBY), "--disable-gems", scenes(), "mutex"), NULL);

    WAIT_UNTIL(has_passed_often());
    stop_recording(recorder);
    check_mutex(folded_of("out.prof", "lock-wait"), folded_of("out.prof", "lock-blame"));
}

TEST(a_mutex_is_blamed_on_its_sleeping_holder_and_an_old_deadlock_is_named)
{
    struct child *recorder = attach(
        ARGV(needed_program(DEBIAN_RUBY), "--disable-gems", scenes(), "idle", "deadlock", "held"),
        NULL);

    await_report("out.prof", "lock-wait", "^Deadlock");
    stop_recording(recorder);

    const char *waits = folded_of("out.prof", "lock-wait");
    const char *blame = folded_of("out.prof", "lock-blame");
    const char *deadlocks = deadlocks_of("out.prof");
    check_mutex(waits, blame);
    CHECK_THAT(folded_sum(waits, "stays_idle") == 0, "%s", waits);
    CHECK_CONTAINS(deadlocks, "\"Mutex\"");
    CHECK_CONTAINS(deadlocks, "Scenes#crosses");
    CHECK_THAT(!strstr(deadlocks, "Scenes#sleeps"), "%s", deadlocks);
}

static void check_launch(const char *version, const char *jit)
{
    struct child *recorder =
        child_start(ARGV(built("prof-top"), "record", "-o", "out.prof", "--agent", "ruby", "--",
                         conda_ruby(version), "--disable-gems", jit, scenes(), "idle", "gvl"),
                    NULL);

    await_report("out.prof", "lock-wait", SECONDS_OF("2", "GVL"));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    check_gvl();
}

TEST(the_extension_shows_the_gvl_of_ruby_3_3)
{
    check_launch("3.3", "--disable-yjit");
}

TEST(and_that_of_ruby_4_0_with_yjit)
{
    check_launch("4.0", "--yjit");
}
