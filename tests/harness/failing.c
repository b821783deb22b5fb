/* Tests that go wrong in ways that no check of their own notices. harness_test.c runs them. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

/* By the one signal that leaves neither a core nor a sanitizer's report. */
static void crash(void)
{
    raise(SIGKILL);
}

TEST(passes)
{
    CHECK(true);
}

TEST(asserts_nothing)
{
}

TEST(crashes)
{
    crash();
}

TEST(exits)
{
    _exit(0);
}

TEST(hangs)
{
    pause();
}

TEST(crashes_at_exit)
{
    CHECK(!atexit(crash));
}

TEST(fails_only_once)
{
    CHECK(!access("tried", F_OK));
    g_file_set_contents("tried", "", 0, NULL);
}

TEST(ignores_a_crash_of_prof_top)
{
    REQUIRE(!symlink("/bin/sh", scratch("prof-top")));
    child_run(ARGV(scratch("prof-top"), "-c", "ulimit -c 0; kill -SEGV $$"), NULL);
}

/* The shell hides both the status and the output. */
TEST(ignores_a_grandchild)
{
    const char *script = "ASAN_OPTIONS= \"$0\" \"$FAULT\" >/dev/null 2>&1; true";

    child_run(ARGV("sh", "-c", script, built("tests/harness/failing")), NULL);
}

TEST(overruns)
{
    char *volatile bytes = g_malloc(1);

    bytes[1] = 1;
    g_free(bytes);
}

TEST(overflows)
{
    volatile int most = INT_MAX;

    most = most + 1;
}

TEST(leaks)
{
    for (int i = 0; i < 100; i++)
        CHECK(g_malloc(1));
}

static int unguarded;
static atomic_bool written;

static void *write_unguarded(void *unused)
{
    unguarded = 1;
    atomic_store_explicit(&written, true, memory_order_relaxed);
    return NULL;
}

/* A relaxed flag orders nothing, but keeps the accesses apart: simultaneous ones may go unseen. */
TEST(races)
{
    pthread_t thread;

    REQUIRE(!pthread_create(&thread, NULL, write_unguarded, NULL));
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        sched_yield();
    CHECK(unguarded);
    pthread_join(thread, NULL);
}
