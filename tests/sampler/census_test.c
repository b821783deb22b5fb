/* A worker execs and takes the leader's number. The rings may give the records in any order. */
#include <unistd.h>

#include "counters/live/census.h"
#include "tests/support/check.h"

static void discard(struct pt_sink *sink, const struct pt_event *event)
{
}

/* False if the record is dropped. */
static bool tell(struct pt_census *census, enum pt_event_kind kind, uint32_t tid, uint64_t time,
                 uint32_t serial)
{
    struct pt_event event = {.kind = kind, .pid = getpid(), .tid = tid, .time = time, .name = ""};
    bool doubled;

    pt_census_observe(census, &event, serial, &doubled);
    return !doubled;
}

static struct pt_census *census_create(void)
{
    static struct pt_sink sink = {.emit = discard};
    struct pt_census *census = check_defer(g_free, g_new(struct pt_census, 1));

    pt_census_init(census, PT_TARGET_LAUNCH, &sink);
    census->newcomers_covered = true;
    return check_defer((GDestroyNotify)pt_census_deinit, census);
}

static void check_succession(uint32_t leader_tap, uint32_t worker_tap, bool exit_first)
{
    struct pt_census *census = census_create();
    uint32_t pid = getpid();

    tell(census, PT_EVENT_SAMPLE, pid, 1, leader_tap);
    tell(census, PT_EVENT_SAMPLE, pid + 1, 1, worker_tap);

    struct pt_census_thread *leader = pt_census_first(pt_census_find_process(census, pid));
    leader->tap = (struct pt_tap *)census; /* never followed */
    leader->cpu_time = UINT64_MAX;
    if (exit_first)
        tell(census, PT_EVENT_EXIT, pid, 3, leader_tap);
    CHECK(tell(census, PT_EVENT_EXEC, pid, 4, worker_tap));
    if (!exit_first) {
        CHECK(tell(census, PT_EVENT_SAMPLE, pid, 2, leader_tap));
        tell(census, PT_EVENT_EXIT, pid, 3, leader_tap);
    }
    CHECK(tell(census, PT_EVENT_SAMPLE, pid, 5, worker_tap));
    CHECK(!leader->exited && !leader->covered && census->needs_cover);
    CHECK(leader->cpu_time != UINT64_MAX);
}

TEST(the_leader_exits_before_the_exec_is_drained)
{
    check_succession(1, 2, true);
    check_succession(2, 1, true);
}

TEST(the_exec_is_drained_before_the_leader_exits)
{
    check_succession(1, 2, false);
    check_succession(2, 1, false);
}

TEST(a_leader_that_execs_after_its_workers_have_gone_keeps_its_clock)
{
    struct pt_census *census = census_create();
    uint32_t pid = getpid();

    tell(census, PT_EVENT_SAMPLE, pid, 1, 1);
    tell(census, PT_EVENT_SAMPLE, pid + 1, 1, 1);
    tell(census, PT_EVENT_EXIT, pid + 1, 2, 1);

    struct pt_census_thread *leader = pt_census_first(pt_census_find_process(census, pid));
    leader->cpu_time = UINT64_MAX;
    CHECK(tell(census, PT_EVENT_EXEC, pid, 3, 1));
    CHECK(leader->cpu_time == UINT64_MAX);
}

TEST(an_exec_that_two_taps_report_counts_once)
{
    struct pt_census *census = census_create();

    CHECK(tell(census, PT_EVENT_EXEC, getpid(), 1, 2));
    CHECK(!tell(census, PT_EVENT_EXEC, getpid(), 2, 1));
}
