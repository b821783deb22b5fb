#include <errno.h>

#include "counters/events/catalog.h"
#include "tests/counters/events/made_up.h"

static const GPtrArray *search(const struct pt_machine *machine, const char *pattern)
{
    return check_defer((GDestroyNotify)g_ptr_array_unref, pt_catalog_search(machine, pattern));
}

static const char *verdict(const GPtrArray *rows, const char *name)
{
    for (size_t i = 0; i < rows->len; i++) {
        const struct pt_catalog_row *row = rows->pdata[i];

        if (g_str_equal(row->name, name))
            return text("%s: %s", row->kind, row->works ? "works" : row->reason);
    }
    return "not listed";
}

TEST(names_and_descriptions_are_searched)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(verdict(search(machine, "MISPREDICTED"), "branch-misses"), "hardware: works");
    CHECK_TEXT(verdict(search(machine, "mispredicted"), "cycles"), "not listed");
    CHECK_TEXT(verdict(search(machine, "llc*misses"), "LLC-store-misses"), "cache: works");
    CHECK_TEXT(verdict(search(machine, "software"), "cpu-clock"), "software: works");
    CHECK_EQUAL(search(machine, "qqqq")->len, 0);
}

static int user_code_only(const struct pt_encoding *encoding)
{
    return encoding->attr.exclude_user ? EACCES : 0;
}

TEST(each_row_says_why_it_does_not_work)
{
    sysfs_write("kernel/tracing/events/sched/sched_switch/id", "316");
    struct pt_machine *machine = made_up_machine();
    const GPtrArray *rows = search(machine, NULL);

    CHECK_TEXT(verdict(rows, "cycles"), "hardware: this machine has no hardware counters (PMU)");
    CHECK_CONTAINS(verdict(rows, "PAPI_TOT_CYC"), "preset: this machine has no hardware");
    CHECK_CONTAINS(verdict(rows, "rNNNN"), "raw: this machine has no hardware");
    CHECK_TEXT(verdict(rows, "mem:ADDRESS[/LENGTH][:ACCESS]"), "breakpoint: works");
    CHECK_TEXT(verdict(rows, "sched:sched_switch"), "tracepoint: works");

    machine->try_open = user_code_only;
    rows = search(machine, NULL);
    CHECK_TEXT(verdict(rows, "page-faults"), "software: works");
    CHECK_TEXT(verdict(rows, "context-switches"), "software: needs more privileges");
    CHECK_TEXT(verdict(rows, "sched:sched_switch"), "tracepoint: needs more privileges");
}

TEST(this_machine_agrees_with_the_plan)
{
    const GPtrArray *rows = search(NULL, NULL);
    g_autoptr(pt_plan) plan = NULL;

    if (!strstr(verdict(rows, "cpu-clock"), "works"))
        check_skip("perf_event_open is not allowed");
    REQUIRE_OK(pt_plan_create(NULL, &plan));
    CHECK_CONTAINS(verdict(rows, ((struct pt_counter *)plan->counters->pdata[0])->name), "works");
    CHECK_TEXT(verdict(rows, "page-faults"), "software: works");
}
