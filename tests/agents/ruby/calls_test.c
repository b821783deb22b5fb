/* Exact calls, through Ruby's static probes. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/folded.h"

static const char *ruby(void)
{
    need_root();
    return needed_program("/usr/bin/ruby");
}

static const char *count(const char *const *command)
{
    prof_top_output(
        ARGV("record", "-o", "out.prof", "--count-calls", "--", ruby(), command[0], command[1]));
    return folded_of("out.prof", "calls");
}

static void check_calls(const char *folded, const char *stack, int calls)
{
    CHECK_THAT(folded_sum(folded, text("%s$", stack)) == calls, "%s: not %d in\n%s", stack, calls,
               folded);
}

TEST(recursion_blocks_exceptions_and_fibers_give_their_true_counts)
{
    const char *folded = count(ARGV(source_file("tests/agents/ruby/calls.rb")));

    check_calls(folded, "^Calls#run(;Calls#fib)+", 177);
    check_calls(folded, "^Calls#run;Integer#times;Calls#each_twice", 10);
    check_calls(folded, "^Calls#run;Integer#times;Calls#each_twice;Array#each;Calls#visit", 40);
    check_calls(folded, "^Calls#run;Integer#times;Calls#risky", 30);
    check_calls(
        folded,
        "^Calls#run;Integer#times;Calls#risky;Calls#fail_deep(;Array#each;Calls#fail_deep)*", 30);
    check_calls(folded, "^Calls#run;Integer#times;Calls#risky;Calls#recover", 10);
    check_calls(folded, "^Calls#run;Integer#times;Calls#find_first", 5);
    check_calls(folded, "^Calls#run;Integer#times;Calls#leap;Kernel#catch;Calls#hop", 7);
    check_calls(folded, "^Calls#run;Integer#times;Integer#times;Fiber#resume", 6);
    check_calls(folded, "^Calls#produce", 3);
    check_calls(folded, "^Calls#produce;Calls#pause", 6);
    check_calls(folded, "^Calls#run;Calls#after", 4);
    check_calls(folded, "^Calls#in_thread;Integer#times;Calls#tick", 25);

    const char *graph = prof_top_output(ARGV("report", "out.prof", "--format", "graph"));
    CHECK_THAT(g_regex_match_simple("Children +calls(.*\n)+.* 176 .* from Calls#fib", graph, 0, 0),
               "%s", graph);
    CHECK_CONTAINS(graph, "counting slows each Ruby call");
}

TEST(a_rescue_a_fork_and_a_sleep)
{
    const char *script = "def mend; end\n"
                         "def trip; raise 'x'; rescue; mend; end\n"
                         "def nap = sleep(0.3)\n"
                         "def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)\n"
                         "Process.wait(fork { 9.times { mend } })\n"
                         "trip; start = now; nap; File.write('slept', now - start)";
    const char *folded = count(ARGV("-e", script));
    double elapsed = folded_sum(folded_of("out.prof", "elapsed"), "^Object#nap;Kernel#sleep$");

    check_calls(folded, "^Object#trip;Object#mend", 1);
    check_calls(folded, "Integer#times;Object#mend", 9);
    CHECK(elapsed >= 0.3e9 && elapsed <= strtod(file_text(scratch("slept")), NULL));
}

TEST(callers_that_are_matched_by_name_and_names_that_are_cut_are_marked)
{
    const char *folded = count(ARGV("-e", "eval \"def #{'m' * 200}; end; #{'m' * 200}\"\n"
                                          "Ractor.new { 3.times { 12.digits } }.take"));

    check_calls(folded, "^Kernel#eval;Object#m{135}\\.\\.\\. or .*", 1);
    check_calls(folded, "^.approximate.;Integer#times;Integer#digits", 3);
}

TEST(a_method_of_a_class_is_told_from_one_of_its_instances)
{
    const char *folded = count(ARGV("-e", "module Shop; class Work\n"
                                          "  prepend Comparable\n"
                                          "  def self.build\n"
                                          "    new.build\n"
                                          "  end\n"
                                          "  def build = nil\n"
                                          "end; end\n"
                                          "2.times { Shop::Work.build }; IO.read('/dev/null')"));

    check_calls(folded, "^Integer#times;Shop::Work\\.build", 2);
    check_calls(folded, ";Shop::Work\\.build;Shop::Work#build", 2);
    check_calls(folded, "^IO#read or IO\\.read", 1);
}

/* Of the probe cmethod__entry, in the running process. */
static int semaphore_of(pid_t pid)
{
    const char *maps = file_text(text("/proc/%d/maps", pid));
    g_autoptr(GRegex) first_mapping =
        g_regex_new("^(\\w+)-.* (\\S+libruby\\S+)$", G_REGEX_MULTILINE, 0, NULL);
    g_auto(GStrv) parts = g_regex_split(first_mapping, maps, 0);
    static uint64_t offset;
    uint16_t value = 0;

    REQUIRE(g_strv_length(parts) > 2);
    if (!offset) {
        const char *probe = strstr(child_stdout(child_run(ARGV("readelf", "-n", parts[2]), NULL)),
                                   "cmethod__entry");

        REQUIRE(probe);
        offset = strtoull(strstr(probe, "Semaphore: ") + strlen("Semaphore: "), NULL, 16);
    }

    int memory = open(text("/proc/%d/mem", pid), O_RDONLY);
    CHECK(pread(memory, &value, sizeof value, (off_t)(strtoull(parts[1], NULL, 16) + offset)) ==
          sizeof value);
    close(memory);
    return value;
}

static struct child *start_counting(struct child **target)
{
    *target = child_start(
        ARGV(ruby(), "-e", "def work = 123.digits; warn 'ready'; gets; 50.times { work }; gets"),
        NULL);
    child_await_output(*target, "ready");
    CHECK_EQUAL(semaphore_of((*target)->pid), 0);

    struct child *recorder =
        record_process((*target)->pid, "out.prof", ARGV("--count-calls"), NULL);
    child_await_output(recorder, "counting slows");
    CHECK(semaphore_of((*target)->pid) > 0);
    return recorder;
}

TEST(an_attach_counts_c_methods_and_says_why_no_others)
{
    struct child *target;
    struct child *recorder = start_counting(&target);
    const char *const *report =
        ARGV(built("prof-top"), "report", "out.prof", "--format", "folded", "--metric", "calls");

    child_send(target, "\n");
    WAIT_UNTIL(strstr(child_stdout(child_run(report, NULL)), "digits"));
    CHECK_EQUAL(child_wait(target), 0);
    CHECK_EQUAL(child_wait(recorder), 0);
    check_calls(folded_of("out.prof", "calls"), "^Integer#times;Integer#digits", 50);
    CHECK_CONTAINS(child_stderr(recorder), "only Ruby's C methods are counted");
    CHECK(!strstr(child_stderr(recorder), "no calls were counted"));
}

TEST(a_program_without_calls_to_count_is_told_so)
{
    struct child *run =
        child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--count-calls", "true"), NULL);

    CHECK_CONTAINS(child_stderr(run), "no calls were counted");
}

TEST(the_semaphores_fall_when_prof_top_is_killed)
{
    struct child *target;

    kill(start_counting(&target)->pid, SIGKILL);
    WAIT_UNTIL(semaphore_of(target->pid) == 0);
    CHECK_EQUAL(child_wait(target), 0);
}

TEST(they_fall_whenever_and_however_it_is_killed)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGKILL};
    const char *script = "warn 'ready'; wrong = 0\n"
                         "wrong += 1 if 123.digits != [3, 2, 1] until $stdin.wait_readable(0.001)\n"
                         "print wrong";
    struct child *target = child_start(ARGV(ruby(), "-rio/wait", "-e", script), NULL);

    child_await_output(target, "ready");
    for (int round = 0; round < strtol(getenv("PT_ROUNDS") ?: "3", NULL, 10); round++) {
        struct child *recorder = child_start(ARGV(prof_top(), "record", "-o", "out.prof",
                                                  "--count-calls", "-p", text("%d", target->pid)),
                                             NULL);

        /* Half of the time while it attaches the probes, and else once they are there. */
        if (round % 2)
            WAIT_UNTIL(semaphore_of(target->pid) > 0);
        g_usleep(g_random_int_range(0, 400000));
        kill(recorder->pid, signals[round % 3]);
        child_wait(recorder);
        WAIT_UNTIL(semaphore_of(target->pid) == 0);
    }
    CHECK_EQUAL(child_wait(target), 0);
    CHECK_TEXT(child_stdout(target), "0");
}

TEST(without_privileges_the_program_runs_and_the_user_is_told)
{
    struct child *run = child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--count-calls",
                                       "--", ruby(), "-e", "puts :done"),
                                  &(struct child_options){.unprivileged = true});

    CHECK_TEXT(child_stdout(run), "done\n");
    CHECK_CONTAINS(child_stderr(run), "Ruby's calls are not counted");
    CHECK_CONTAINS(child_stderr(run), "BPF needs privileges");
}

TEST(stacks_from_within_add_no_empty_metrics_of_calls)
{
    struct child *run =
        child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--count-calls", "--agent", "ruby",
                       "--", ruby(), "-e", "i = 0; i += 1 while i < 10**7"),
                  &(struct child_options){.unprivileged = true});
    const char *report = prof_top_output(ARGV("report", "out.prof"));

    CHECK_CONTAINS(child_stderr(run), "Ruby's calls are not counted");
    CHECK_CONTAINS(report, "<main>");
    CHECK(!strstr(report, "elapsed"));
}
