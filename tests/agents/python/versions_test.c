/* Each version of CPython, on attach, as root and as its own user. */
#include "tests/agents/python/scenes.h"

#define EDGES ARGV("debian", "python-3.9", "python-3.15", "python-3.14t")
#define BETWEEN ARGV("python-3.10", "python-3.12", "python", "python-3.13t", "python-3.14")

TEST(oldest_and_newest_as_root)
{
    need_bpf();
    check_tours(EDGES, NULL);
}

TEST(oldest_and_newest_without_privileges)
{
    check_tours(EDGES, &unprivileged);
}

TEST(tiny_calls_are_whole_as_root)
{
    need_bpf();
    check_tiny_calls(EDGES, NULL);
}

TEST(tiny_calls_without_privileges_are_possible_or_marked)
{
    check_tiny_calls(ARGV("debian"), &unprivileged);
}

TEST(the_others_as_root)
{
    need_bpf();
    check_tours(BETWEEN, NULL);
}

TEST(the_others_without_privileges)
{
    check_tours(BETWEEN, &unprivileged);
}

TEST(tiny_calls_in_the_others_as_root)
{
    need_bpf();
    check_tiny_calls(BETWEEN, NULL);
}

/* One at a time, so that it has a CPU beside prof-top, and runs on while it is read. */
TEST(tiny_calls_in_each_without_privileges)
{
    for (const char *const *python = EDGES; *python; python++)
        check_tiny_calls(ARGV(*python), &unprivileged);
    for (const char *const *python = BETWEEN; *python; python++)
        check_tiny_calls(ARGV(*python), &unprivileged);
}

TEST(the_gil_and_threads_names_in_each)
{
    for (const char *const *python = EDGES; *python; python++)
        check_gil(*python, NULL);
    for (const char *const *python = BETWEEN; *python; python++)
        check_gil(*python, &unprivileged);
}
