/* Where the program's own report says that a stack begins. */
#include <signal.h>

#include "tests/process/subject.h"
#include "tests/support/folded.h"

#define RING_REFUSED 77

static void build(const char *compiler, const char *source)
{
    SHELL("rm -f a; %s -O2 -D_GNU_SOURCE %s/%s -o a", compiler,
          source_file("tests/unwind/programs"), source);
}

static const char *stacks_of(const char *argument)
{
    prof_top_output(ARGV("record", "-o", "out.prof", "--", "./a", argument));
    return folded_of("out.prof", NULL);
}

/* Each stack with a frame that matches @frame must match @stack. */
static void check_all(const char *folded, const char *frame, const char *stack)
{
    double all = folded_sum(folded, frame);

    CHECK_THAT(all > 0 && folded_sum(folded, stack) == all, "not all of %s match %s:\n%s", frame,
               stack, folded);
}

#define WORK ";work\\b"

TEST(a_fiber_begins_at_a_return_address_of_zero)
{
    build("gcc", "fibers.c");
    check_all(stacks_of("zeros"), WORK, "^plain" WORK);
    check_all(stacks_of("stale-frame-pointer"), WORK, "^plain" WORK);
    check_all(stacks_of("realigned"), WORK, "^realigned" WORK);
}

TEST(no_other_dead_end_is_a_root)
{
    build("gcc", "fibers.c");
    check_all(stacks_of("rubbish"), WORK, "^\\[truncated\\];plain" WORK);
    check_all(stacks_of("misdescribed"), WORK, "^\\[truncated\\];misdescribed" WORK);
}

TEST(a_thread_of_musl)
{
    needed_program("musl-gcc");
    build("musl-gcc -static", "fibers.c");
    check_all(stacks_of("thread"), WORK, "^[^;]*(clone|a\\+0x)[^;]*;start;in_thread" WORK);
    build("musl-gcc", "fibers.c");
    check_all(stacks_of("thread"), WORK, "^[^[;]+;[^;]+;in_thread" WORK);
}

TEST(a_thread_that_never_leaves_the_kernel)
{
    need_root();
    build("gcc", "ring.c");
    if (child_run(ARGV("./a"), NULL)->status == RING_REFUSED)
        check_skip("io_uring is not allowed here");
    check_all(stacks_of(NULL), ";io_wq_worker\\b", "^ret_from_fork.*;io_wq_worker\\b");
    check_all(stacks_of("poll"), ";io_sq_thread\\b", "^ret_from_fork.*;io_sq_thread\\b");
}

TEST(a_32_bit_program_from_start_to_end)
{
    SHELL("echo 'int main(void) { while (clock() < 200000); }' | "
          "gcc -m32 -O2 -include time.h -xc - -o a");

    const char *folded = stacks_of(NULL);
    check_all(folded, "(^|;)(clock|__kernel_vsyscall)\\b", "^_start;.*;main;clock\\b");
}

static const char *stacks_of_moved(const char *way, bool attach)
{
    const char *recording = text("%s-%d.prof", way, attach);
    struct child *child = child_start(
        attach ? ARGV("./a", way) : ARGV(prof_top(), "record", "-o", recording, "--", "./a", way),
        NULL);

    child_await_output(child, "moved");

    struct child *recorder =
        attach ? record_process(child->pid, recording, ARGV(NULL), NULL) : child;
    await_samples(recording, ".", 200);
    CHECK_EQUAL(child_wait(child), 0);
    CHECK_EQUAL(child_wait(recorder), 0);
    return folded_of(recording, NULL);
}

static void check_moved(const char *way, bool attach)
{
    const char *folded = stacks_of_moved(way, attach);

    CHECK_THAT(folded_percent(folded, "^_start;.*;main;(work|altered)\\b") > 80, "%s", folded);
}

TEST(code_that_has_moved_to_other_memory_keeps_its_file)
{
    build("gcc", "moving.c");
    check_moved("anonymous", false);
    check_moved("memfd", true);
    build("gcc -no-pie", "moving.c");
    check_moved("anonymous", true);
}

TEST(but_not_a_page_that_differs)
{
    build("gcc", "moving.c");

    const char *folded = stacks_of_moved("altered", false);
    CHECK_THAT(folded_percent(folded, "^_start;.*;main;work\\b") > 10, "%s", folded);
    CHECK_THAT(folded_percent(folded, "\\[anon") > 10 && !strstr(folded, "altered"), "%s", folded);
}
