/* Debian's Python in the emulated AArch64 machine, whose settings a test may change. */
#include <stdio.h>

#include "tests/agents/python/scenes.h"

static void set_ptrace_scope(void *scope)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "w");

    CHECK(file && fputs(scope, file) >= 0 && fclose(file) == 0);
}

TEST(as_root)
{
    check_tours(ARGV("debian"), NULL);
}

TEST(without_privileges)
{
    check_tours(ARGV("debian"), &unprivileged);
}

TEST(the_gil_and_threads_names)
{
    check_gil("debian", NULL);
}

TEST(waits_land_on_python_frames)
{
    play("debian", "naps", 100, NULL, NULL);

    const char *stacks = python_stacks("off-cpu", 0);
    CHECK_THAT(folded_sum(stacks, "^<module>;naps;nap_long;") > 0.9 * 100 * 3e6, "%s", stacks);
}

TEST(where_yama_closes_the_memory_there_are_native_frames_and_one_note)
{
    set_ptrace_scope("1");
    check_defer(set_ptrace_scope, "0");

    struct child *first = start_scene(ARGV(DEBIAN_PYTHON), "tour", 0, &unprivileged);
    struct child *second = start_scene(ARGV(DEBIAN_PYTHON), "tour", 0, &unprivileged);
    struct child *recorder =
        record_process(first->pid, RECORDING, ARGV("-p", text("%d", second->pid)), &unprivileged);
    await_samples(RECORDING, "^_start;.*;Py_BytesMain;.*;_PyEval_EvalFrameDefault", 20);
    stop_recording(recorder);

    const char *remedy = strstr(child_stderr(recorder), "ptrace_scope=0");
    CHECK_CONTAINS(child_stderr(recorder), "only native frames are shown");
    CHECK_THAT(remedy && !strstr(remedy + 1, "ptrace_scope=0"), "%s", child_stderr(recorder));
    CHECK(folded_sum(folded_of(RECORDING, NULL), "Python|warm_up") == 0);
}
