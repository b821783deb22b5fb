/* Several interpreters, and several versions of one, in one profile. */
#include <signal.h>

#include "tests/support/folded.h"

#define RUBY "/usr/bin/ruby"
#define RUBY_SCRIPT "def turn = (nil while true); $stdout.sync = true; puts :ready; turn"
#define RUBY_STACK ";<main>;Object#turn"
#define TOY_STACK(mark, version)                                                                   \
    ";main;toy_run;interpret;" mark "first_" version ";second_" version                            \
    ";call_back;toy_run;interpret;third_" version ";fourth_" version ";spin$"
#define ENOUGH 20

static const char *toy(const char *file)
{
    return staged(built(text("tests/agents/lib/%s", file)));
}

static void need_bpf(void)
{
    need_root();
#ifndef PT_HAVE_BPF
    check_skip("built without BPF");
#endif
}

static struct child *start(const char *const *argv, const struct child_options *options)
{
    struct child *target = child_start(argv, options);

    child_await_output(target, "ready");
    return target;
}

/* Ends the recording once it has samples for each of @patterns. */
static const char *stacks_with(struct child *recorder, const char *const *patterns)
{
    for (; *patterns; patterns++)
        await_samples("out.prof", *patterns, ENOUGH);
    kill(recorder->pid, SIGINT);
    child_wait(recorder);
    return folded_of("out.prof", NULL);
}

/* The witness has its program run for whichever process is left. */
TEST(each_process_has_its_own_agents_program_and_its_own_layout)
{
    need_bpf();
    struct child *first = start(ARGV(toy("toy1")), NULL);
    struct child *second = start(ARGV(toy("toy2")), NULL);
    struct child *unknown = start(ARGV(toy("toy3")), NULL);
    struct child *ruby = start(ARGV(needed_program(RUBY), "-e", RUBY_SCRIPT), NULL);
    struct child *recorder = record_process(
        first->pid, "out.prof",
        ARGV("-p", text("%d,%d,%d", second->pid, unknown->pid, ruby->pid), "--agent",
             toy("agent.so"), "--agent", built("tests/counters/perf/overflow/witness.so")),
        NULL);
    const char *stacks = stacks_with(recorder, ARGV(TOY_STACK("", "1"), TOY_STACK("", "2"),
                                                    RUBY_STACK, "toy_run;interpret;spin$"));
    const char *witnessed =
        text("%s%s", folded_of("out.prof", "own"), folded_of("out.prof", "foreign"));

    CHECK_THAT(folded_sum(stacks, "approximate|_3;") == 0, "%s", stacks);
    CHECK_CONTAINS(child_stderr(recorder), "Toy 3.0 has a layout that is unknown here");
    CHECK_THAT(folded_sum(witnessed, "toy_run;interpret;spin$") > 0, "%s", witnessed);
    CHECK_THAT(folded_sum(witnessed, "first_|Object#turn") == 0, "%s", witnessed);
}

TEST(without_privileges_each_is_read_late_with_its_own_layout)
{
    const struct child_options unprivileged = {.unprivileged = true};
    struct child *first = start(ARGV(toy("toy1")), &unprivileged);
    struct child *second = start(ARGV(toy("toy2")), &unprivileged);
    struct child *recorder = record_process(
        first->pid, "out.prof", ARGV("-p", text("%d", second->pid), "--agent", toy("agent.so")),
        &unprivileged);
    const char *stacks = stacks_with(
        recorder, ARGV(TOY_STACK("\\[approximate\\];", "1"), TOY_STACK("\\[approximate\\];", "2")));

    CHECK_THAT(folded_sum(stacks, "^(?!.*approximate).*first_") == 0, "%s", stacks);
}

TEST(an_exec_hands_the_process_to_another_agents_program)
{
    need_bpf();
    const char *script = "$stdout.sync = true; puts :ready;"
                         "def turn = (nil until IO.select([$stdin], [], [], 0)); turn; exec *ARGV";
    struct child *target = start(ARGV(needed_program(RUBY), "-e", script, toy("toy2")), NULL);
    struct child *recorder =
        record_process(target->pid, "out.prof", ARGV("--agent", toy("agent.so")), NULL);

    await_samples("out.prof", RUBY_STACK, 1);
    child_send(target, "go\n");

    const char *stacks = stacks_with(recorder, ARGV("first_2"));
    CHECK_THAT(folded_sum(stacks, TOY_STACK("", "2")) > 0, "%s", stacks);
}

TEST(a_second_interpreter_in_one_process_is_read_late)
{
    need_bpf();
    const char *script =
        "def turn = Fiddle::Function.new(Fiddle.dlopen(ARGV[0])['main'], [], 0).call;"
        "$stdout.sync = true; puts :ready; $stdin.gets; turn";
    struct child *target =
        start(ARGV(needed_program(RUBY), "-rfiddle", "-e", script, toy("toy.so")), NULL);
    struct child *recorder =
        record_process(target->pid, "out.prof", ARGV("--agent", toy("agent.so")), NULL);

    child_send(target, "go\n");

    const char *stacks = stacks_with(recorder, ARGV("Object#turn.*first_1|first_1.*Object#turn"));
    CHECK_THAT(folded_sum(stacks, RUBY_STACK ";.*" TOY_STACK("\\[approximate\\];", "1")) > 0, "%s",
               stacks);
    CHECK_CONTAINS(child_stderr(recorder), "Toy stacks are [approximate]");
}
