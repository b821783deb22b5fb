#include "tests/counters/perf/cpu_wide_rig.h"

#include <unistd.h>

#include "src/base/clock.h"

struct rig *attach_as(enum pt_cpu_wide_mode mode, const struct child *target)
{
    struct pt_sampler_options options = options_for(target);

    need_root();
    options.cpu_wide = mode;
    return rig_start(options, "cpu-clock");
}

struct child *start_stranger(void)
{
    return target_start("wait=0,name=stranger,map=1,spin=150000,"
                        "repeat=20,children=1,map=1,spin=2000,end,join,end,wait=1");
}

void check_no_trace_of(const struct child *stranger, const struct rig *rig)
{
    g_autoptr(GList) threads = g_hash_table_get_values(rig->threads);

    for (GList *link = threads; link; link = link->next) {
        const struct seen_thread *thread = link->data;

        CHECK(thread->pid != (uint32_t)stranger->pid && thread->pid != (uint32_t)getpid());
        CHECK(!g_str_equal(thread->name, "stranger"));
        /* A stranger's child would have come without a birth. */
        if (thread->tid && !thread->forks)
            CHECK_TEXT(thread->name, "target");
    }
    CHECK(!rig_has_mapping(rig, stranger->pid, target_says(stranger, "code"), PT_TIME_END));
}

void run_beside(struct rig *rig, struct child *target, int step, struct child *stranger)
{
    child_send(stranger, "\n");
    rig_run_to(rig, target, step);
    READ_UNTIL(rig, strstr(child_stdout(stranger), "waiting 1"));
}
