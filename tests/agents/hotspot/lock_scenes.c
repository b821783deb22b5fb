#include "tests/agents/hotspot/lock_scenes.h"

#include <stdio.h>

#define STILL_SCENES "idle", "notified", "stamped", "deadlock", "mixed", "timed"
#define BUSY_SCENES "monitor", "reentrant", "shared", "static"
#define BOTH_DEADLOCKS "(?s)^Deadlock.*^Deadlock.*"
#define ENOUGH_WAITING " (?:[3-9]|\\d\\d+)\\.\\d+s +Java monitor +Locks\\.class$"
#define FIRST_DEADLOCK "(?s)Locks\\.deadlockOfMonitors.*Locks\\.deadlockOfMonitors"
#define SECOND_DEADLOCK "(?s)^(?=.*Locks\\.deadlockMonitorFirst)(?=.*Locks\\.deadlockLockFirst)"

/* In all but a few polls in a hundred, the lock is with @holder or has just left it. */
static void check_blame(const char *waits, const char *blame, const char *scene, const char *holder)
{
    double waited = folded_sum(waits, text(";Locks\\.%s[A-Z]", scene));
    double share = 100 * folded_sum(blame, text(";Locks\\.%s", holder)) / waited;

    printf("# %s has %.1f%% of %.2f s\n", holder, share, waited / 1e9);
    CHECK_THAT(share >= 85 && share <= 115, "%s has %.1f%% of:\n%s", holder, share, blame);
}

static void check_waits(void)
{
    const char *waits = folded_of("out.prof", "lock-wait");
    const char *blame = folded_of("out.prof", "lock-blame");

    check_blame(waits, blame, "monitor", "monitorSleeps;java.lang.Thread.sleep");
    check_blame(waits, blame, "static", "staticComputes");
    check_blame(waits, blame, "reentrant", "reentrantSleeps;Locks.hold;java.lang.Thread.sleep");

    /* These two take turns, and the reader's are three times as long. */
    CHECK(folded_sum(blame, "sharedReads") > 0.75 * folded_sum(waits, "sharedWrites"));
    CHECK(folded_sum(blame, "sharedWrites") > 0);

    CHECK(folded_sum(waits, "^(?!.truncated).*;Locks.monitorPasses$") >
          0.8 * folded_sum(waits, "Locks.monitor"));
}

static void check_names(void)
{
    const char *report =
        prof_top_output(ARGV("report", "out.prof", "--metric", "lock-blame", "--limit", "99"));

    CHECK_CONTAINS(report, "estimated");
    CHECK_CONTAINS(report, "Java monitor  Locks$Ledger\n");
    CHECK_CONTAINS(report, "Java monitor  Locks.class\n");
    CHECK_CONTAINS(report, "Java monitor  int[]\n");
    CHECK_CONTAINS(report, " java.util.concurrent.locks.ReentrantLock\n");
    CHECK_CONTAINS(report, " java.util.concurrent.locks.ReentrantReadWriteLock\n");
    CHECK_THAT(!g_regex_match_simple(
                   "Java (lock|monitor) .*(Latch|Semaphore|Condition|lang.Object)", report, 0, 0),
               "%s", report);
}

static void record_scenes(const char *const *java, const char *const *scenes, const char *awaited,
                          const struct child_options *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add(builder, "Locks");
    g_strv_builder_addv(builder, (const char **)scenes);

    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    struct child *jvm = start_java(java, (const char *const *)arguments, options);
    struct child *recorder = record_process(jvm->pid, "out.prof", NULL, options);
    await_report("out.prof", "lock-wait", awaited);
    stop_recording(recorder);
}

static void check_still_scenes(void)
{
    const char *waits = folded_of("out.prof", "lock-wait");
    const char *blame = folded_of("out.prof", "lock-blame");

    check_blame(waits, blame, "notified", "notifiedStays");
    CHECK(folded_sum(waits, "stampedWaits") > 0);
    CHECK(folded_sum(blame, "unknown holder") >= folded_sum(waits, "stampedWaits"));
    CHECK_THAT(folded_sum(waits, "idle|ThreadPool|Finalizer|Reference|Cleaner") == 0, "%s", waits);

    const char *deadlocks = deadlocks_of("out.prof");
    CHECK_THAT(g_regex_match_simple(FIRST_DEADLOCK, deadlocks, 0, 0), "%s", deadlocks);
    CHECK_THAT(g_regex_match_simple(SECOND_DEADLOCK, deadlocks, 0, 0), "%s", deadlocks);
    CHECK_CONTAINS(deadlocks, "Locks$Left");
    CHECK_CONTAINS(deadlocks, "Locks$Right");
    CHECK_THAT(!g_regex_match_simple("timedCircle|notified|stamped|shared|Sleeps", deadlocks, 0, 0),
               "%s", deadlocks);
}

void check_still_lock_scenes(const char *const *java)
{
    record_scenes(java, ARGV(STILL_SCENES), BOTH_DEADLOCKS, NULL);
    check_still_scenes();
}

void check_lock_scenes(const char *const *java, const struct child_options *options)
{
    record_scenes(java, ARGV(STILL_SCENES, BUSY_SCENES), BOTH_DEADLOCKS ENOUGH_WAITING, options);
    check_still_scenes();
    check_waits();
    check_names();
}
