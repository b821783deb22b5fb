/* An attach to 500 threads in an emulated guest with 64 CPUs: tests/guest/run --many-cpus. */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "src/os/cpus.h"
#include "src/os/procfs.h"
#include "tests/counters/perf/cpu_wide_rig.h"

#define THREADS 500
#define MIB (1024 * 1024)

static uint64_t ring_bytes(void)
{
    g_autofree char *maps = pt_procfs_maps(getpid());
    uint64_t bytes = 0;

    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct pt_mapping_event mapping;

        if (pt_procfs_parse_mapping(line, &mapping) && strstr(mapping.path, "[perf_event]"))
            bytes += mapping.length;
    }
    return bytes;
}

static void spread_over(const GArray *tids, guint cpus)
{
    for (guint i = 0; i < tids->len; i++) {
        cpu_set_t one;

        CPU_ZERO(&one);
        CPU_SET(i % cpus, &one);
        REQUIRE(!sched_setaffinity(g_array_index(tids, pid_t, i), sizeof one, &one));
    }
}

TEST(descriptors_and_memory_grow_with_the_cpus_and_no_thread_is_lost)
{
    need_guest();
    g_autoptr(GArray) cpus = pt_cpus_online();
    REQUIRE(cpus->len >= 64);

    struct child *target =
        target_start(text("threads=%d,gate,spin=40000,end,wait=0,open,join,wait=1", THREADS));
    g_autoptr(GArray) tids = pt_procfs_threads(target->pid);
    struct pt_sampler_options options = options_for(target);
    size_t before = open_descriptors();

    spread_over(tids, cpus->len);
    options.cpu_wide = PT_CPU_WIDE_AUTO;
    options.frequency = 499;
    struct rig *rig = rig_start(options, "cpu-clock");
    size_t descriptors = open_descriptors() - before;
    uint64_t memory = ring_bytes();
    rig_stop(rig);

    /* The emulated CPUs share one clock, so each has a 64th of its usual speed. No reader could
     * keep up with stacks there, and without them the rings hold the whole run. */
    options.register_mask = 0;
    rig = rig_start(options, "cpu-clock");
    rig_run_to(rig, target, 1);
    rig_stop(rig);

    guint sampled = 0, ended = 0;
    for (guint i = 0; i < tids->len; i++) {
        const struct seen_thread *thread = rig_thread(rig, g_array_index(tids, uint32_t, i));

        sampled += thread->samples && thread->tid != (uint32_t)target->pid;
        ended += thread->exits;
    }
    printf("# %u CPUs: %zu descriptors, %.0f MiB of rings, %.0f samples, %.0f lost\n", cpus->len,
           descriptors, (double)memory / MIB, (double)rig->samples, (double)rig->lost);
    CHECK_CONTAINS(rig->notes->str, ON_EVERY_CPU);
    CHECK(descriptors <= 96 + 8 * cpus->len);
    CHECK(memory <= (uint64_t)2 * MIB * cpus->len);
    CHECK_EQUAL(rig->lost, 0);
    CHECK_EQUAL(sampled, THREADS);
    CHECK_EQUAL(ended, THREADS);
}
