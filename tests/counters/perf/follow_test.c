/* Every thread and child is sampled, once. Writes to a watched word give the exact answers. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "tests/counters/perf/rig.h"

static size_t count_threads_with(struct rig *rig, uint64_t writes)
{
    g_autoptr(GList) threads = g_hash_table_get_values(rig->threads);
    size_t count = 0;

    for (GList *link = threads; link; link = link->next)
        count += ((struct seen_thread *)link->data)->value[0] == writes;
    return count;
}

TEST(attach_gives_facts_names_mappings_and_stacks)
{
    become_ordinary_user();
    struct child *target = target_start("wait=0,spin=300000,wait=1");
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_run_to(rig, target, 1);
    rig_finish(rig, target);
    CHECK_CONTAINS(g_hash_table_lookup(rig->facts, "command"), "target wait=0 spin=300000");
    CHECK(g_ascii_strtod(g_hash_table_lookup(rig->facts, "cpus"), NULL) > 0);
    CHECK_EQUAL(g_hash_table_size(rig->facts), 6);
    CHECK_TEXT(rig_thread(rig, target->pid)->name, "target");
    CHECK_EQUAL(rig_thread(rig, target->pid)->exits, 1);
    CHECK_EQUAL(rig_counter(rig, "cpu-clock")->announced.frequency, 997);
    CHECK_NEAR(rig_counter(rig, "cpu-clock")->value, 300e6, 45e6);
    CHECK_EQUAL(rig->with_stack, rig->samples);
    rig_check_all_samples_mapped(rig);
}

static const char *command_of(const char *script, const char *start)
{
    struct child *shell = child_start(ARGV("bash", "-c", script), NULL);

    WAIT_UNTIL(g_str_has_prefix(file_text(text("/proc/%d/cmdline", shell->pid)), start));
    return check_defer(g_free, pt_procfs_command(shell->pid));
}

TEST(an_attached_command_is_quoted_and_a_title_is_not)
{
    CHECK_TEXT(command_of("exec sh -c 'read x' '' a ''", "sh"), "sh -c 'read x' '' a ''");
    CHECK_TEXT(command_of("exec -a 'db: idle (1)' cat", "db"), "db: idle (1)");
    /* Empty words look like a title's padding. */
    CHECK_TEXT(command_of("exec -a 'db: idle (1)' yes '' '' >/dev/null", "db"), "db: idle (1)");
}

static void kill_child(void *pid)
{
    if (waitpid(GPOINTER_TO_INT(pid), NULL, WNOHANG) == 0) {
        kill(GPOINTER_TO_INT(pid), SIGKILL);
        waitpid(GPOINTER_TO_INT(pid), NULL, 0);
    }
}

TEST(launch_starts_at_the_exec)
{
    const char *program = built("tests/counters/perf/target");
    uint32_t pid = fork();

    if (!pid) {
        close(STDOUT_FILENO);
        raise(SIGSTOP);
        execl(program, "target", "threads=1", "spin=100000", "end", "join", NULL);
        _exit(127);
    }
    check_defer(kill_child, GINT_TO_POINTER(pid));
    waitpid((pid_t)pid, NULL, WUNTRACED);

    struct rig *rig =
        rig_start((struct pt_sampler_options){.target = PT_TARGET_LAUNCH,
                                              .command = (char *[]){"target", "...", NULL},
                                              .ids = &pid,
                                              .id_count = 1},
                  "cpu-clock");
    rig_read(rig);
    CHECK_TEXT(g_hash_table_lookup(rig->facts, "command"), "target ...");
    CHECK_EQUAL(rig->mappings->len, 0);
    CHECK_TEXT(rig_thread(rig, pid)->name, "");
    kill((pid_t)pid, SIGCONT);
    WAIT_UNTIL((rig_read(rig), waitpid((pid_t)pid, NULL, WNOHANG) != 0));
    rig_finish(rig, NULL);
    CHECK_EQUAL(rig_thread(rig, pid)->execs, 1);
    CHECK_TEXT(rig_thread(rig, pid)->name, "target");
    CHECK_NEAR(rig->run_time, 100e6, 20e6);
    CHECK_NEAR(rig->cpu_time, 105e6, 15e6);
    rig_check_all_samples_mapped(rig);
}

TEST(threads_and_children_from_before_and_after_the_attach)
{
    become_ordinary_user();
    struct child *target = target_start(
        "children=1,children=1,tid=2,wait=0,write=5,end,join,end,threads=3,gate,write=3,end,"
        "join=3,open,threads=2,write=4,end,children=2,threads=1,write=6,end,join,end,join");
    struct rig *rig = rig_attach(target, watch(target, 0, 1));

    rig_finish(rig, target);
    CHECK_EQUAL(rig_thread(rig, target_says(target, "tid2"))->value[0], 5);
    CHECK_EQUAL(count_threads_with(rig, 3), 3);
    CHECK_EQUAL(count_threads_with(rig, 4), 2);
    CHECK_EQUAL(count_threads_with(rig, 6), 2);
    CHECK_EQUAL(rig->samples, 5 + 3 * 3 + 2 * 4 + 2 * 6);
    CHECK(rig_has_mapping(rig, target_says(target, "tid2"), target_says(target, "watched"),
                          PT_TIME_END));
}

TEST(threads_born_during_the_attach_are_neither_missed_nor_doubled)
{
    struct child *target = target_start(
        "threads=100,gate,write=1,end,wait=0,threads=4,repeat=100,threads=1,gate,write=2,"
        "end,nap=200,end,end,wait=1,join=500,open,join");
    const char *event = watch(target, 0, 1);
    struct pt_sampler_options options = options_for(target);
    struct rig *rig = NULL;

    options.register_mask = 0; /* without stacks, the whole burst fits into the rings */
    need_sampling();
    child_send(target, "\n");
    REQUIRE_OK(rig_try(options, event, &rig));
    rig_finish(rig, target);
    CHECK_EQUAL(rig->lost, 0);
    CHECK_EQUAL(count_threads_with(rig, 1), 100);
    CHECK_EQUAL(count_threads_with(rig, 2), 400);
    CHECK_EQUAL(rig->samples, 900);
    CHECK_EQUAL(rig->counters[0].counted, 900);
}

TEST(exec_by_another_thread_is_followed)
{
    struct child *target = target_start(
        text("wait=0,threads=1,exec=%s,name=second,spin=200000,end,park", scratch("target")));
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_finish(rig, target);
    CHECK_EQUAL(rig_thread(rig, target->pid)->execs, 1);
    CHECK_TEXT(rig_thread(rig, target->pid)->name, "second");
    CHECK_NEAR(rig_thread(rig, target->pid)->value[0], 200e6, 30e6);
    CHECK_NEAR(rig->cpu_time, 200e6, 30e6);
    rig_check_all_samples_mapped(rig);
}

TEST(exec_by_another_thread_counts_its_earlier_time_once)
{
    struct child *target =
        target_start(text("wait=0,threads=1,spin=300000,exec=%s,wait=1,spin=100000,wait=2,end,park",
                          scratch("target")));
    uint64_t before = target_says(target, "used");
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_run_to(rig, target, 1);
    rig_run_to(rig, target, 2);
    rig_stop(rig);
    CHECK_NEAR(rig->cpu_time, target_says(target, "used") - before, 60e6);
}

/* The busiest thread gets its events last. */
TEST(exec_by_a_thread_with_an_older_tap_is_followed)
{
    struct child *target = target_start(
        text("threads=1,gate,exec=%s,wait=1,spin=200000,end,spin=50000,wait=0,open,park",
             scratch("target")));

    WAIT_UNTIL(strstr(file_text(text("/proc/%d/stat", target->pid)), ") S "));
    struct rig *rig = rig_attach(target, "cpu-clock");
    child_send(target, "\n");
    child_await_output(target, "waiting 1");
    rig_read(rig);
    rig_finish(rig, target);
    CHECK_EQUAL(rig_thread(rig, target->pid)->execs, 1);
    CHECK(rig_thread(rig, target->pid)->value[0] > 150 * PT_MILLISECOND);
    rig_check_all_samples_mapped(rig);
}

TEST(an_exited_leader_leaves_the_mappings_readable)
{
    become_ordinary_user();
    struct child *target = target_start("threads=1,tid=1,wait=0,spin=100000,end,leave");
    WAIT_UNTIL(strstr(file_text(text("/proc/%d/stat", target->pid)), ") Z "));
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_finish(rig, target);
    CHECK_NEAR(rig_thread(rig, target_says(target, "tid1"))->value[0], 100e6, 20e6);
    rig_check_all_samples_mapped(rig);
}

TEST(chosen_threads_alone_with_the_mappings_that_others_make)
{
    struct child *target = target_start("threads=1,tid=1,gate,threads=1,write=7,end,write=5,park,"
                                        "end,wait=0,map=3,write=9,open,join=1,wait=1");
    child_await_output(target, "tid1=");
    uint32_t tid = target_says(target, "tid1");
    struct rig *rig = rig_start(
        (struct pt_sampler_options){.target = PT_TARGET_THREADS, .ids = &tid, .id_count = 1},
        watch(target, 0, 1));

    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, rig->samples >= 5 && rig_has_mapping(rig, target->pid,
                                                         target_says(target, "code"), PT_TIME_END));
    rig_finish(rig, target);
    CHECK_EQUAL(rig_thread(rig, tid)->value[0], 5);
    CHECK_EQUAL(rig->samples, 5);
}

TEST(hostile_names_arrive_unchanged)
{
    static const char *const names[] = {"a) R (b", "x\n) Z 1 (", "\033[2J", "half\xe2\x82"};
    struct child *target = target_start(
        text("threads=1,name=%s,tid=0,park,end,threads=1,name=%s,tid=1,park,end,"
             "threads=1,name=%s,tid=2,park,end,wait=0,threads=1,name=%s,tid=3,end,join=3,wait=1",
             names[0], names[1], names[2], names[3]));

    for (int i = 0; i < 3; i++)
        child_await_output(target, text("tid%d=", i));
    struct rig *rig = rig_attach(target, "cpu-clock");
    rig_run_to(rig, target, 1);
    for (int i = 0; i < 4; i++) {
        struct seen_thread *thread = rig_thread(rig, target_says(target, text("tid%d", i)));

        CHECK_TEXT(thread->name, names[i]);
        if (i < 3)
            READ_UNTIL(rig, thread->state == PT_THREAD_SLEEPING);
    }
}

TEST(a_loss_is_counted_and_the_mappings_are_read_again)
{
    struct child *target =
        target_start("pin,wait=0,write=3000,map=5,name=renamed,wait=1,write=1,wait=2");
    struct rig *rig = rig_attach(target, watch(target, 0, 1));

    child_send(target, "\n");
    child_await_output(target, "waiting 1");
    rig_read(rig);
    REQUIRE(rig->samples < 3000);
    rig_run_to(rig, target, 2);
    READ_UNTIL(rig, rig_has_mapping(rig, target->pid, target_says(target, "code"), PT_TIME_END) &&
                        g_str_equal(rig_thread(rig, target->pid)->name, "renamed"));
    CHECK(rig->samples + rig->lost >= 3001);
    CHECK(rig->samples + rig->lost <= 3003);
}

TEST(a_setuid_exec_is_no_silent_exit)
{
    const char *privileged = setuid_target();

    become_ordinary_user();
    struct child *target = target_start(text("wait=0,exec=%s,spin=100000,wait=1", privileged));
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, strstr(rig->notes->str, "part of the target is not sampled"));
    CHECK(rig->horizon != PT_TIME_END);
    rig_finish(rig, target);
    CHECK(rig->cpu_time > 90 * PT_MILLISECOND);
}

TEST(context_switches_come_when_asked_for)
{
    struct child *target = target_start("wait=0,repeat=20,nap=2000,end");
    struct pt_sampler_options options = options_for(target);

    options.context_switches = true;
    struct rig *rig = rig_start(options, "cpu-clock");
    rig_finish(rig, target);
    CHECK(rig_thread(rig, target->pid)->switches >= 20);
}
