/* Stands in for perf_event_open, and opens a software event for each hardware event. */
#include "tests/model/event.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/model/driver.h"
#include "tests/model/schedule.h"
#include "tests/model/settings.h"
#include "tests/model/uncore.h"

#define MOST_DESCRIPTORS (1 << 20)
#define SHORTEST_TIMER 100000 /* in ns; much less leaves a virtual machine no time to work */
#define STACK_WITH_ROOM_LEFT (60 * 1024)

GMutex model_lock;
static struct model_event *_Atomic by_descriptor[MOST_DESCRIPTORS];
static GHashTable *by_id;

long model_syscall(long number, long first, long second, long third, long fourth, long fifth,
                   long sixth) __asm__("__wrap_syscall");
int real_ioctl(int fd, unsigned long command, void *argument) __asm__("__real_ioctl");
int model_ioctl(int fd, unsigned long command, void *argument) __asm__("__wrap_ioctl");
int model_close(int fd) __asm__("__wrap_close");

static void lock(void)
{
    g_mutex_lock(&model_lock);
}

static void unlock(void)
{
    g_mutex_unlock(&model_lock);
}

__attribute__((constructor(101))) static void start(void)
{
    by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    pthread_atfork(lock, unlock, unlock);
}

struct model_event *model_event_at(int fd)
{
    return fd >= 0 && fd < MOST_DESCRIPTORS ? by_descriptor[fd] : NULL;
}

struct model_event *model_event_with_id(uint64_t id)
{
    return g_hash_table_lookup(by_id, &id);
}

/* An event with too short a period for the timer becomes a rarer event. */
static void choose_period(struct model_event *event)
{
    struct perf_event_attr *real = &event->real;
    bool is_timer = real->config == PERF_COUNT_SW_TASK_CLOCK;
    double period = (double)real->sample_period;

    real->sample_period = fmin(fmax(period / event->rate, is_timer ? SHORTEST_TIMER : 1), 0x1p62);
    event->rate = period / (double)real->sample_period;

    /* Asking for the period would make every fault a sample, so it is put in afterwards. */
    if (!is_timer && real->sample_type & PERF_SAMPLE_PERIOD) {
        real->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
        real->sample_stack_user = MIN(real->sample_stack_user, STACK_WITH_ROOM_LEFT);
    }
}

static void choose_software_event(struct model_event *event)
{
    struct perf_event_attr *real = &event->real;

    event->meaning = model_swapped(event->pmu, event->meaning);
    event->silent |= model_is_among(model_settings.silent, event->pmu, event->meaning);
    event->rate = model_rate_of(event->pmu, event->meaning);
    event->code_excess = model_rate_in_code(event->pmu, event->meaning) / event->rate - 1;
    real->type = PERF_TYPE_SOFTWARE;
    real->config1 = real->config2 = real->precise_ip = real->exclusive = 0;
    if (event->silent)
        real->config = PERF_COUNT_SW_DUMMY;
    else if (model_is_among(model_settings.as_faults, event->pmu, event->meaning))
        real->config = PERF_COUNT_SW_PAGE_FAULTS;
    else
        real->config = PERF_COUNT_SW_TASK_CLOCK;
    if (real->sample_period && !real->freq && real->sample_period <= INT64_MAX)
        choose_period(event);
}

static const char *software_name(const struct perf_event_attr *attr)
{
    static const char *const names[] = {
        [PERF_COUNT_SW_CPU_CLOCK] = "cpu-clock",     [PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
        [PERF_COUNT_SW_PAGE_FAULTS] = "page-faults", [PERF_COUNT_SW_DUMMY] = "dummy",
        [PERF_COUNT_SW_BPF_OUTPUT] = "bpf-output",
    };
    bool is_listed = attr->type == PERF_TYPE_SOFTWARE && attr->config < G_N_ELEMENTS(names);

    return (is_listed ? names[attr->config] : NULL) ?: "other";
}

static const char *registers_of(const struct perf_event_attr *attr)
{
    if (!(attr->sample_type & PERF_SAMPLE_REGS_USER))
        return "none";
    return attr->sample_type & PERF_SAMPLE_REGS_INTR &&
                   attr->sample_regs_intr == attr->sample_regs_user
               ? "precise"
               : "user";
}

static void log_event(const struct model_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    const struct model_event *leader = model_leader(event);
    int tid = event->group->tid;
    FILE *log = model_settings.log ? fopen(model_settings.log, "ae") : NULL;

    if (!log)
        return;
    fprintf(log,
            "meaning=%s pmu=%s type=%u config=%#llx source=%s precise=%u leader=%s period=%llu "
            "frequency=%llu inherit=%u reads=%d kernel=%d registers=%s target=%s cpu=%d\n",
            event->meaning, event->pmu ? event->pmu->name : "none", attr->type, attr->config,
            software_name(&event->real), (unsigned)attr->precise_ip,
            leader == event ? "none" : leader->meaning, attr->freq ? 0 : attr->sample_period,
            attr->freq ? attr->sample_freq : 0, (unsigned)attr->inherit,
            !!(attr->sample_type & PERF_SAMPLE_READ), !attr->exclude_kernel, registers_of(attr),
            tid == ANY ? "all" : (tid == gettid() || tid == getpid() ? "self" : "other"),
            event->group->cpu);
    fclose(log);
}

/* A software event cannot be kept to one kind of core, but a second one can tell them apart. */
static void count_on_first_core(const struct model_group *group)
{
    const struct perf_event_attr *leader = &model_member(group, 0)->attr;

    for (guint i = 0; i < group->members->len; i++) {
        struct model_event *member = model_member(group, i);
        struct perf_event_attr attr = {
            .size = sizeof attr,
            .type = member->real.type,
            .config = member->real.config,
            .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = leader->enable_on_exec || !group->enabled,
            .enable_on_exec = leader->enable_on_exec,
            .inherit = leader->inherit,
            .exclude_user = member->real.exclude_user,
            .exclude_kernel = member->real.exclude_kernel,
        };

        if (member->first_core_fd < 0)
            member->first_core_fd = (int)real_syscall(SYS_perf_event_open, &attr, group->tid, 0, -1,
                                                      PERF_FLAG_FD_CLOEXEC);
    }
}

static void keep(const struct model_event *accepted, int fd)
{
    struct model_event *event = g_memdup2(accepted, sizeof *accepted);
    struct model_group *group = event->group;

    g_assert(fd < MOST_DESCRIPTORS);
    real_ioctl(fd, PERF_EVENT_IOC_ID, &event->id);
    event->meters = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_hash_table_insert(by_id, &event->id, event);
    by_descriptor[fd] = event;

    if (!group->members->len)
        group->enabled = !event->attr.disabled || event->attr.enable_on_exec;
    g_ptr_array_add(group->members, event);
    group->pmu = group->pmu ?: event->pmu;
    if (group->pmu && group->pmu->cores != EVERY_CORE && group->cpu == ANY)
        count_on_first_core(group);
    model_schedule_update(group);
    log_event(event);
}

static struct model_group *create_group(int tid, int cpu)
{
    struct model_group group = {.members = g_ptr_array_new(), .tid = tid, .cpu = cpu, .share = 1};

    return g_memdup2(&group, sizeof group);
}

static void destroy_if_empty(struct model_group *group)
{
    if (group->members->len)
        return;
    g_ptr_array_unref(group->members);
    g_free(group);
}

/* A descriptor, or minus the errno. */
static int open_event(const struct perf_event_attr *attr, int tid, int cpu, int leader_fd,
                      unsigned long flags)
{
    const struct model_event *leader = model_event_at(leader_fd);
    int thread = flags & PERF_FLAG_PID_CGROUP ? ANY : tid ?: gettid();
    struct model_event event = {
        .attr = *attr,
        .group = leader ? leader->group : create_group(thread, cpu),
        .meaning = software_name(attr),
        .real = *attr,
        .rate = 1,
        .first_core_fd = -1,
    };
    int refusal = model_driver_accept(&event);

    /* A software event has no branch records, so they are put in afterwards. */
    if (event.pmu && attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        event.real.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
        event.real.sample_stack_user = MIN(attr->sample_stack_user, STACK_WITH_ROOM_LEFT);
    }
    /* The kernel checks privileges and the thread before it asks a driver, so it has first say. */
    if (refusal) {
        event.real.type = PERF_TYPE_SOFTWARE;
        event.real.config = PERF_COUNT_SW_DUMMY;
        leader_fd = -1;
    } else if (event.pmu) {
        choose_software_event(&event);
    }

    int fd = (int)real_syscall(SYS_perf_event_open, &event.real, tid, cpu, leader_fd, flags);
    if (fd < 0)
        refusal = errno;
    else if (refusal)
        real_close(fd);
    else
        keep(&event, fd);
    destroy_if_empty(event.group);
    return refusal ? -refusal : fd;
}

long model_syscall(long number, long first, long second, long third, long fourth, long fifth,
                   long sixth)
{
    if (number != SYS_perf_event_open || !first)
        return real_syscall(number, first, second, third, fourth, fifth, sixth);
    if (model_uncore_claims((void *)first))
        return model_uncore_open((void *)first, (int)second, (int)third);

    lock();
    int fd = open_event((void *)first, (int)second, (int)third, (int)fourth, (unsigned)fifth);
    unlock();
    if (fd < 0)
        errno = -fd;
    return MAX(fd, -1);
}

static void switch_group(struct model_group *group, unsigned long command)
{
    for (guint i = 0; i < group->members->len; i++)
        if (model_member(group, i)->first_core_fd >= 0)
            real_ioctl(model_member(group, i)->first_core_fd, command, NULL);
    group->enabled = command == PERF_EVENT_IOC_ENABLE;
    group->evicted &= !group->enabled;
    model_schedule_update(group);
}

/* Until Linux 6.2 a thread kept its hardware and software events apart, and so their rings. */
static bool can_share_ring(const struct model_event *event, const struct model_event *owner)
{
    return !owner || !model_kernel_is_before(6, 2) || event->group->cpu != ANY ||
           !event->group->pmu == !owner->group->pmu;
}

int model_ioctl(int fd, unsigned long command, void *argument)
{
    struct model_event *event = model_event_at(fd);

    if (!event)
        return real_ioctl(fd, command, argument);

    lock();
    bool refused = command == PERF_EVENT_IOC_SET_OUTPUT &&
                   !can_share_ring(event, model_event_at((int)(intptr_t)argument));
    if ((command == PERF_EVENT_IOC_ENABLE || command == PERF_EVENT_IOC_DISABLE) &&
        event == model_leader(event))
        switch_group(event->group, command);
    unlock();
    if (!refused)
        return real_ioctl(fd, command, argument);
    errno = EINVAL;
    return -1;
}

int model_close(int fd)
{
    struct model_event *event = model_event_at(fd);

    if (!event)
        return real_close(fd);

    lock();
    by_descriptor[fd] = NULL;
    g_hash_table_remove(by_id, &event->id);
    event->group->enabled &= event != model_leader(event);
    g_ptr_array_remove(event->group->members, event);
    model_schedule_update(event->group);
    destroy_if_empty(event->group);
    unlock();

    if (event->first_core_fd >= 0)
        real_close(event->first_core_fd);
    g_hash_table_unref(event->meters);
    g_free(event);
    return real_close(fd);
}
