/* Makes control groups and samples them, so it runs only in the emulated guest. */
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/counters/perf/cpu_wide_rig.h"
#include "tests/support/folded.h"

#define ROOT "/sys/fs/cgroup"

static void write_line(const char *path, const char *line)
{
    FILE *file = fopen(path, "we");

    REQUIRE(file);
    fprintf(file, "%s\n", line);
    REQUIRE(fclose(file) == 0);
}

static const char *make_group(const char *path)
{
    need_guest();
    if (access(ROOT "/cgroup.procs", F_OK)) {
        REQUIRE(!mount("none", ROOT, "cgroup2", 0, NULL));
        /* As systemd does. Only then does the kernel let perf events go by the groups. */
        write_line(ROOT "/cgroup.subtree_control", "+pids");
    }
    REQUIRE(!g_mkdir_with_parents(text(ROOT "/%s", path), 0755));
    return text(ROOT "/%s", path);
}

static void move_to(const char *group, const struct child *process)
{
    write_line(text("%s/cgroup.procs", group), text("%d", process->pid));
}

static struct rig *sample_group(const char *group, const char *events)
{
    return rig_start((struct pt_sampler_options){.target = PT_TARGET_CGROUP,
                                                 .cgroup = group,
                                                 .context_switches = true},
                     events);
}

TEST(a_process_counts_from_when_it_joins_until_it_leaves)
{
    const char *group = make_group("joined"), *below = make_group("joined/below");
    struct child *stranger = start_stranger();
    struct child *member = target_start("spin=100000,wait=0,spin=100000,wait=1");
    struct child *visitor =
        target_start("wait=0,spin=300000,wait=1,spin=200000,wait=2,spin=300000,wait=3");

    move_to(group, member);
    struct rig *rig = sample_group(group, "cpu-clock");
    run_beside(rig, member, 1, stranger);
    rig_run_to(rig, visitor, 1);
    move_to(below, visitor);
    rig_run_to(rig, visitor, 2);
    move_to(ROOT, visitor);
    rig_run_to(rig, visitor, 3);
    READ_UNTIL(rig, rig_thread(rig, visitor->pid)->exits);
    rig_stop(rig);
    CHECK_NEAR(rig_thread(rig, member->pid)->value[0], 100e6, 10e6);
    CHECK_NEAR(rig_thread(rig, visitor->pid)->value[0], 200e6, 15e6);
    CHECK_NEAR(rig->cpu_time, 300e6, 30e6);
    CHECK_NEAR(rig->counters[0].counted, 300e6, 20e6);
    rig_check_all_samples_mapped(rig);
    check_no_trace_of(stranger, rig);
}

TEST(an_empty_group_is_sampled_until_it_is_removed)
{
    const char *group = make_group("empty");
    struct rig *rig = sample_group(group, NULL);
    struct child *target = target_start("wait=0,repeat=200,children=1,spin=300,end,join,end");

    for (uint64_t start = pt_now(); rig->horizon < start + 500 * PT_MILLISECOND;)
        rig_read(rig);
    REQUIRE(rig->horizon != PT_TIME_END);
    move_to(group, target);

    uint64_t used_before = target_says(target, "used");
    child_send(target, "\n");
    READ_UNTIL(rig, child_has_ended(target));
    REQUIRE(!rmdir(group));
    rig_finish(rig, NULL);

    double used = (double)(target_says(target, "used") - used_before);
    CHECK_NEAR((double)rig_counter(rig, "cycles")->counted / used, 1, 0.1);
    CHECK_NEAR((double)rig_counter(rig, "cycles")->value / used, 1, 0.15);
}

TEST(record_and_stat_take_a_units_name)
{
    const char *group = make_group("system.slice/busy.service");
    struct child *stranger = target_start("wait=0,name=stranger,spin=60000000");
    struct child *target = target_start("wait=0,spin=60000000");

    move_to(group, target);
    child_send(stranger, "\n");
    child_send(target, "\n");

    struct child *recorder = child_run(
        ARGV(prof_top(), "record", "--cgroup", "busy", "-d", "1", "-o", scratch("out.prof")), NULL);
    REQUIRE_THAT(!recorder->status, "%s", child_stderr(recorder));
    const char *report = child_stdout(
        child_run(ARGV(prof_top(), "report", scratch("out.prof"), "--per-thread"), NULL));
    CHECK_CONTAINS(report, text("target [%d]", target->pid));
    CHECK(!strstr(report, "stranger"));
    CHECK(folded_sum(folded_of(scratch("out.prof"), NULL), ";main;") > 0);

    /* The two share the only CPU, on which a cycle takes a nanosecond. */
    struct child *stat =
        child_run(ARGV(prof_top(), "stat", "--cgroup", "busy.service", "-d", "1", "-e", "cycles",
                       "--format", "json", "-o", scratch("out.json")),
                  NULL);
    REQUIRE_THAT(!stat->status, "%s", child_stderr(stat));
    const char *counted = strstr(file_text(scratch("out.json")), "\"counted\":");
    REQUIRE(counted);
    CHECK_NEAR(strtod(counted + strlen("\"counted\":"), NULL), 0.5e9, 0.1e9);
}
