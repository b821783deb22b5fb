/* The rings may give the records of a birth or an exec in any order, and at any time. */
#include <unistd.h>

#include "counters/threads/cpu_time.h"
#include "src/base/clock.h"
#include "tests/support/check.h"

static void discard(struct pt_sink *sink, const struct pt_event *event)
{
}

/* False if the record is dropped. */
static bool tell(struct pt_thread_list *list, enum pt_event_kind kind, uint32_t tid, uint64_t time,
                 uint32_t serial)
{
    struct pt_event event = {.kind = kind, .pid = getpid(), .tid = tid, .time = time, .name = ""};
    bool doubled;

    pt_thread_list_observe(list, &event, serial, &doubled);
    return !doubled;
}

static struct pt_thread_list *list_create(void)
{
    static struct pt_sink sink = {.emit = discard};
    struct pt_thread_list *list = check_defer(g_free, g_new(struct pt_thread_list, 1));

    pt_thread_list_init(list, PT_TARGET_LAUNCH, &sink);
    list->newcomers_covered = true;
    return check_defer((GDestroyNotify)pt_thread_list_deinit, list);
}

static void check_succession(uint32_t leader_serial, uint32_t worker_serial, bool exit_first)
{
    struct pt_thread_list *list = list_create();
    uint32_t pid = getpid();

    tell(list, PT_EVENT_SAMPLE, pid, 1, leader_serial);
    tell(list, PT_EVENT_SAMPLE, pid + 1, 1, worker_serial);

    struct pt_listed_thread *leader = pt_first_thread(pt_thread_list_find_process(list, pid));
    leader->events = (struct pt_thread_events *)list; /* never followed */
    leader->cpu_time = UINT64_MAX;
    if (exit_first)
        tell(list, PT_EVENT_EXIT, pid, 3, leader_serial);
    CHECK(tell(list, PT_EVENT_EXEC, pid, 4, worker_serial));
    if (!exit_first) {
        CHECK(tell(list, PT_EVENT_SAMPLE, pid, 2, leader_serial));
        tell(list, PT_EVENT_EXIT, pid, 3, leader_serial);
    }
    CHECK(tell(list, PT_EVENT_SAMPLE, pid, 5, worker_serial));
    CHECK(!leader->exited && !leader->covered && list->needs_selection);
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
    struct pt_thread_list *list = list_create();
    uint32_t pid = getpid();

    tell(list, PT_EVENT_SAMPLE, pid, 1, 1);
    tell(list, PT_EVENT_SAMPLE, pid + 1, 1, 1);
    tell(list, PT_EVENT_EXIT, pid + 1, 2, 1);

    struct pt_listed_thread *leader = pt_first_thread(pt_thread_list_find_process(list, pid));
    leader->cpu_time = UINT64_MAX;
    CHECK(tell(list, PT_EVENT_EXEC, pid, 3, 1));
    CHECK(leader->cpu_time == UINT64_MAX);
}

TEST(an_exec_that_two_taps_report_counts_once)
{
    struct pt_thread_list *list = list_create();

    CHECK(tell(list, PT_EVENT_EXEC, getpid(), 1, 2));
    CHECK(!tell(list, PT_EVENT_EXEC, getpid(), 2, 1));
}

static uint64_t earliest[2]; /* of the events about this process: names, and CPU times */

static void note_time(struct pt_sink *sink, const struct pt_event *event)
{
    uint64_t *time = &earliest[event->kind == PT_EVENT_CPU_TIME];

    if (event->pid == (uint32_t)getpid())
        *time = MIN(*time, event->time);
}

static void drain_nothing(void *unused)
{
}

TEST(a_poll_dates_nothing_before_a_birth_that_it_overtakes)
{
    static const enum pt_event_kind first_records[] = {PT_EVENT_FORK, PT_EVENT_SAMPLE};

    for (size_t i = 0; i < G_N_ELEMENTS(first_records); i++) {
        struct pt_thread_list *list = list_create();
        uint64_t time = pt_now() + 3600 * PT_SECOND;
        struct pt_cpu_meter meter;

        list->sink->emit = note_time;
        list->drain = drain_nothing;
        earliest[0] = earliest[1] = PT_TIME_END;
        pt_cpu_meter_start(&meter, list);
        tell(list, first_records[i], getpid(), time, 1);
        pt_cpu_meter_poll(&meter, true);
        CHECK_EQUAL(earliest[0], time);
        CHECK_EQUAL(earliest[1], time);
    }
}
