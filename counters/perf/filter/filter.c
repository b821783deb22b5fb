#include "counters/perf/filter/filter.h"

#include "src/bpf/loader.h"

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "counters/events/attr.h"
#include "filter.skel.h"

#define PURPOSE "sampling on every CPU"
#define KPROBES "/sys/bus/event_source/devices/kprobe"

struct pt_sample_filter {
    struct filter_bpf *programs;
    volatile uint8_t *followed; /* by pid */
    volatile struct pt_filter_cpu *cpus;
    uint32_t cpu_count;
    uint64_t skips;
};

static void *map_array(const struct bpf_map *array, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(array), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static struct pt_error *map_tables(struct pt_sample_filter *filter)
{
    filter->followed = map_array(filter->programs->maps.processes, PT_FILTER_PIDS);
    if (filter->followed)
        filter->cpus =
            map_array(filter->programs->maps.cpus, filter->cpu_count * sizeof(*filter->cpus));
    return filter->cpus ? NULL : pt_bpf_explain(errno, PURPOSE);
}

static struct pt_error *load(struct pt_sample_filter *filter, uint32_t counters, bool side_band)
{
    if (side_band && access(KPROBES, F_OK))
        return pt_error_advise(pt_error_create("this kernel has no kprobes"),
                               "use a kernel with CONFIG_KPROBE_EVENTS");

    struct pt_error *error = PT_BPF_OPEN(filter, filter->programs, PURPOSE);
    if (error)
        return error;

    struct filter_bpf *programs = filter->programs;
    bpf_map__set_max_entries(programs->maps.cpus, filter->cpu_count);
    bpf_map__set_max_entries(programs->maps.counters, filter->cpu_count * PT_FILTER_COUNTERS);
    bpf_program__set_autoload(programs->progs.on_rename, side_band);
    bpf_program__set_autoload(programs->progs.on_task_exit, side_band);
    bpf_program__set_autoload(programs->progs.on_mapping, side_band);
    programs->rodata->counter_count = counters;
    programs->rodata->writes_side_band = side_band;
    error = PT_BPF_LOAD(filter, programs, PURPOSE);
    return error
               ?: filter_bpf__attach(programs) ? pt_bpf_explain(errno, PURPOSE)
                                               : map_tables(filter);
}

struct pt_error *pt_sample_filter_create(uint32_t counters, bool side_band,
                                         struct pt_sample_filter **ret)
{
    struct pt_sample_filter *filter = g_new0(struct pt_sample_filter, 1);

    filter->cpu_count = MAX(libbpf_num_possible_cpus(), 1);

    struct pt_error *error = load(filter, counters, side_band);
    if (error)
        pt_sample_filter_destroy(filter);
    else
        *ret = filter;
    return error;
}

void pt_sample_filter_destroy(struct pt_sample_filter *filter)
{
    if (!filter)
        return;
    if (filter->followed)
        munmap((void *)filter->followed, PT_FILTER_PIDS);
    if (filter->cpus)
        munmap((void *)filter->cpus, filter->cpu_count * sizeof(*filter->cpus));
    filter_bpf__destroy(filter->programs);
    g_free(filter);
}

bool pt_sample_filter_follow(struct pt_sample_filter *filter, uint32_t pid, bool followed)
{
    if (pid >= PT_FILTER_PIDS || filter->followed[pid] == followed)
        return false;
    filter->followed[pid] = followed;
    return true;
}

static bool put(const struct bpf_map *map, uint32_t key, int fd)
{
    return !bpf_map_update_elem(bpf_map__fd(map), &key, &fd, BPF_ANY);
}

bool pt_sample_filter_add_event(struct pt_sample_filter *filter, int fd,
                                const struct perf_event_attr *attr, uint32_t cpu, uint32_t counter,
                                int next_fd)
{
    const struct filter_bpf *programs = filter->programs;
    const struct bpf_program *entries[PT_FILTER_ENTRIES] = {programs->progs.on_overflow,
                                                            programs->progs.on_pmu_overflow,
                                                            programs->progs.on_precise_overflow};
    enum pt_filter_entry entry = !pt_attr_is_hardware(attr) ? PT_FILTER_SOFTWARE
                                 : attr->precise_ip         ? PT_FILTER_PRECISE_PMU
                                                            : PT_FILTER_PMU;

    /* Each change to that map patches the kernel's code, which stops every CPU for a moment. */
    if (next_fd >= 0 &&
        bpf_map_lookup_elem(bpf_map__fd(programs->maps.next_programs), &entry, &(uint32_t){0}) &&
        !put(programs->maps.next_programs, entry, next_fd))
        return false;
    return put(programs->maps.counters, cpu * PT_FILTER_COUNTERS + counter, fd) &&
           !ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(entries[entry]));
}

bool pt_sample_filter_add_output(struct pt_sample_filter *filter, int fd, uint32_t cpu)
{
    return put(filter->programs->maps.side_band, cpu, fd);
}

/* It fails for a CPU that is offline, which has nothing to catch up on. */
static void catch_up_on(const struct pt_sample_filter *filter, uint32_t cpu)
{
    LIBBPF_OPTS(bpf_test_run_opts, how, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

    bpf_prog_test_run_opts(bpf_program__fd(filter->programs->progs.catch_up), &how);
}

void pt_sample_filter_catch_up(struct pt_sample_filter *filter)
{
    for (uint32_t cpu = 0; cpu < filter->cpu_count; cpu++)
        catch_up_on(filter, cpu);
}

struct pt_filter_reading pt_sample_filter_read(struct pt_sample_filter *filter, uint32_t counter)
{
    struct pt_filter_reading total = {0};

    for (uint32_t cpu = 0; cpu < filter->cpu_count; cpu++) {
        if (filter->cpus[cpu].runs_target)
            catch_up_on(filter, cpu);
        total.count += filter->cpus[cpu].sums[counter].count;
        total.enabled += filter->cpus[cpu].sums[counter].enabled;
        total.running += filter->cpus[cpu].sums[counter].running;
    }
    return total;
}

static uint64_t skips_of(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};

    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)});
    return info.recursion_misses;
}

bool pt_sample_filter_was_skipped(struct pt_sample_filter *filter)
{
    const struct filter_bpf *programs = filter->programs;
    uint64_t before = filter->skips;

    if (!programs->rodata->writes_side_band)
        return false;
    filter->skips = skips_of(programs->progs.on_birth) + skips_of(programs->progs.on_rename) +
                    skips_of(programs->progs.on_task_exit) + skips_of(programs->progs.on_mapping);
    return filter->skips != before;
}
#else
/* The probe always fails in such a build, so there is never a filter to act on. */
struct pt_error *pt_sample_filter_create(uint32_t counters, bool side_band,
                                         struct pt_sample_filter **ret)
{
    return pt_bpf_probe();
}

void pt_sample_filter_destroy(struct pt_sample_filter *filter)
{
}

bool pt_sample_filter_follow(struct pt_sample_filter *filter, uint32_t pid, bool followed)
{
    g_assert_not_reached();
}

bool pt_sample_filter_add_event(struct pt_sample_filter *filter, int fd,
                                const struct perf_event_attr *attr, uint32_t cpu, uint32_t counter,
                                int next_fd)
{
    g_assert_not_reached();
}

bool pt_sample_filter_add_output(struct pt_sample_filter *filter, int fd, uint32_t cpu)
{
    g_assert_not_reached();
}

void pt_sample_filter_catch_up(struct pt_sample_filter *filter)
{
    g_assert_not_reached();
}

struct pt_filter_reading pt_sample_filter_read(struct pt_sample_filter *filter, uint32_t counter)
{
    g_assert_not_reached();
}

bool pt_sample_filter_was_skipped(struct pt_sample_filter *filter)
{
    g_assert_not_reached();
}
#endif
