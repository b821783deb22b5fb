/* The GVL and Mutex, in any build. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/agents/ruby/scenes.h"

#define SECONDS_OF(count, lock) "\\b(?:[" count "-9]|\\d\\d+)(?:\\.\\d+)?s +Ruby +" lock "$"

static const char *scenes(void)
{
    return staged(source_file("tests/agents/ruby/locks.rb"));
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

    await_report("out.prof", "lock-wait", SECONDS_OF("2", "GVL"));
    stop_recording(recorder);
}

/* Between two slices of the one that computes, the others hold the GVL for as long as they take to
 * get a CPU. Its slices are long, so that this stays a small part even on a busy machine. */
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
    CHECK_THAT(folded_percent(blame, "Scenes#computes") > 75, "%s", blame);
    CHECK_THAT(folded_sum(waits, "stays_idle") == 0, "%s", waits);
}

TEST(the_gvl_is_blamed_on_the_method_that_computes)
{
    record_gvl(ruby_command(chosen_build(), ARGV(scenes(), "idle", "gvl")),
               &(struct child_options){.unprivileged = true});
    check_gvl();
}

TEST(so_it_is_where_the_main_thread_of_a_fork_waits)
{
    record_gvl(ruby_command(chosen_build(), ARGV(scenes(), "forked")), NULL);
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
    struct child *recorder = attach(ruby_command(chosen_build(), ARGV(scenes(), "mutex")), NULL);

    WAIT_UNTIL(has_passed_often());
    stop_recording(recorder);
    check_mutex(folded_of("out.prof", "lock-wait"), folded_of("out.prof", "lock-blame"));
}

TEST(a_mutex_is_blamed_on_its_sleeping_holder_and_an_old_deadlock_is_named)
{
    struct child *recorder =
        attach(ruby_command(chosen_build(), ARGV(scenes(), "idle", "deadlock", "held")), NULL);

    /* M:N threads that wait are on no native thread, and so in no deadlock that can be named. */
    bool has_threads = !strstr(chosen_build(), "mn");
    await_report("out.prof", "lock-wait", has_threads ? "^Deadlock" : SECONDS_OF("2", "Mutex"));
    stop_recording(recorder);

    const char *waits = folded_of("out.prof", "lock-wait");
    const char *blame = folded_of("out.prof", "lock-blame");
    const char *deadlocks = deadlocks_of("out.prof");
    check_mutex(waits, blame);
    CHECK_THAT(folded_sum(waits, "stays_idle") == 0, "%s", waits);
    CHECK_THAT(folded_sum(waits, "Scenes#crosses") > 0, "%s", waits);
    if (!has_threads)
        return;
    CHECK_CONTAINS(deadlocks, "\"Mutex\"");
    CHECK_CONTAINS(deadlocks, "Scenes#crosses");
    CHECK_THAT(!strstr(deadlocks, "Scenes#sleeps"), "%s", deadlocks);
}

TEST(the_gvl_is_seen_in_a_launch_with_the_extension_too)
{
    /* The LD_PRELOAD of a stripped build would replace prof-top's. */
    const char *version = text("%.*s", (int)strcspn(chosen_build(), " "), chosen_build());
    const char *words[32] = {built("prof-top"), "record", "-o", "out.prof",
                             "--agent",         "ruby",   "--"};
    size_t count = g_strv_length((char **)words);

    for (const char *const *word = ruby_command(version, ARGV(scenes(), "idle", "gvl")); *word;
         word++)
        words[count++] = *word;

    struct child *recorder = child_start(words, NULL);
    await_report("out.prof", "lock-wait", SECONDS_OF("2", "GVL"));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    check_gvl();
}
