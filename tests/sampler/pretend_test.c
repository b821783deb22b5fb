/* Stands between the sampler and the kernel, to play PMUs and kernels that are not at hand. Each
 * hardware event is really a timer. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "counters/live/channels.h"
#include "counters/records/decoder.h"
#include "tests/sampler/rig.h"

#define MOST_DESCRIPTORS 4096

static bool from_2022;
static bool is_threads_hardware[MOST_DESCRIPTORS];
static struct perf_event_attr latest_leader;
static unsigned refused_rings;

long real_syscall(long number, ...) __asm__("__real_syscall");
long pretend_syscall(long number, const struct perf_event_attr *first, long second, long third,
                     long fourth, long fifth, long sixth) __asm__("__wrap_syscall");
int real_ioctl(int fd, unsigned long command, void *argument) __asm__("__real_ioctl");
int pretend_ioctl(int fd, unsigned long command, void *argument) __asm__("__wrap_ioctl");

static int refuse(void)
{
    errno = EINVAL;
    return -1;
}

long pretend_syscall(long number, const struct perf_event_attr *first, long second, long third,
                     long fourth, long fifth, long sixth)
{
    if (number != SYS_perf_event_open || !first)
        return real_syscall(number, first, second, third, fourth, fifth, sixth);

    struct perf_event_attr attr = *first;
    bool hardware = attr.type == PERF_TYPE_HARDWARE;
    if (from_2022 && attr.inherit && attr.sample_type & PERF_SAMPLE_READ)
        return refuse();
    if (hardware && attr.sample_period)
        latest_leader = attr;
    if (hardware) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_TASK_CLOCK;
    }

    long fd = real_syscall(number, &attr, second, third, fourth, fifth);
    if (fd >= 0 && fd < MOST_DESCRIPTORS)
        is_threads_hardware[fd] = hardware && (int)third == PT_ANY_CPU;
    return fd;
}

int pretend_ioctl(int fd, unsigned long command, void *argument)
{
    if (!from_2022 || command != PERF_EVENT_IOC_SET_OUTPUT || fd >= MOST_DESCRIPTORS ||
        !is_threads_hardware[fd])
        return real_ioctl(fd, command, argument);
    refused_rings++;
    return refuse();
}

static struct perf_event_attr sample_with(const char *events)
{
    struct child *target = target_start("wait=0,spin=60000000");
    struct rig *rig = rig_attach(target, events);

    child_send(target, "\n");
    READ_UNTIL(rig, rig->with_stack >= 10);
    rig_stop(rig);
    CHECK_EQUAL(rig->lost, 0);
    return latest_leader;
}

TEST(time_is_sampled_precisely_only_on_request)
{
    CHECK_EQUAL(sample_with("cycles").precise_ip, 0);
}

TEST(a_precise_sample_has_its_own_registers)
{
    struct perf_event_attr attr = sample_with("{branch-misses:pp,branches}:S");

    CHECK(attr.sample_type & PERF_SAMPLE_REGS_INTR);
    CHECK_EQUAL(attr.sample_regs_intr, attr.sample_regs_user);
}

TEST(an_old_kernel_gets_a_ring_per_cpu_for_hardware_events)
{
    if (!in_own_process(__func__))
        return;
    from_2022 = true;
    set_limit(RLIMIT_NOFILE, 160 + 8 * g_get_num_processors());

    struct child *target = target_start("threads=30,park,end,wait=0,spin=60000000");
    struct rig *rig = rig_attach(target, "{cycles,instructions}:S");
    child_send(target, "\n");
    READ_UNTIL(rig, rig->with_stack >= 10);
    CHECK(refused_rings || g_get_num_processors() == 1);
}

static bool is_cpu_bound(struct pt_encoding leading, struct pt_encoding following)
{
    g_autoptr(GArray) leaders = g_array_new(false, false, sizeof leading);
    g_autoptr(GArray) followers = g_array_new(false, false, sizeof following);
    g_autoptr(GPtrArray) channels = g_ptr_array_new();
    struct pt_counter counters[] = {{.encodings = g_array_append_val(leaders, leading)},
                                    {.encodings = g_array_append_val(followers, following)}};
    struct pt_channel group[] = {{&counters[0], .leader = group}, {&counters[1], .leader = group}};

    g_ptr_array_add(channels, &group[0]);
    g_ptr_array_add(channels, &group[1]);
    return pt_channels_find_cpu_bound(channels);
}

TEST(a_hybrid_event_follows_a_thread_only_if_it_names_its_kind_of_core)
{
    g_autoptr(GArray) big_cores = g_array_new(false, false, sizeof(uint32_t));
    struct pt_encoding clock = {.attr.type = PERF_TYPE_SOFTWARE};
    struct pt_encoding plain = {.attr.type = PERF_TYPE_HARDWARE};
    struct pt_encoding by_cpu = {plain.attr, big_cores};
    struct pt_encoding by_type = by_cpu;

    by_type.attr.config = UINT64_C(8) << PERF_PMU_TYPE_SHIFT;
    CHECK(!is_cpu_bound(clock, plain));
    CHECK(!is_cpu_bound(by_type, by_type));
    CHECK(is_cpu_bound(by_cpu, by_cpu));
    CHECK(is_cpu_bound(clock, by_type));
}
