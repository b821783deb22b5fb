#include "counters/events/try_event.h"

#include <sched.h>
#include <sys/mman.h>

#include "counters/events/perf_event_open.h"
#include "src/base/clock.h"

#define TRIAL_PERIOD 100000
#define OVERFLOW_PATIENCE (10 * PT_MILLISECOND) /* of CPU time: a hundred periods or more */
#define POLLS_PER_CLOCK_READ 20000

static int open_on_self(struct perf_event_attr *attr, int cpu)
{
    attr->size = sizeof *attr;
    attr->sample_period = TRIAL_PERIOD;
    attr->sample_type = PERF_SAMPLE_IP | (attr->branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0);

    int fd = pt_perf_event_open(attr, 0, cpu, -1);
    if (fd >= 0 || errno != EOPNOTSUPP || attr->exclude_guest)
        return fd;
    attr->exclude_guest = true; /* Apple's PMU counts nothing else */
    return pt_perf_event_open(attr, 0, cpu, -1);
}

/* A descriptor, or minus the errno. As the sampler does, it settles for user code if it must. */
static int open_trial(const struct pt_encoding *encoding, bool enabled)
{
    struct perf_event_attr attr = encoding->attr;
    int cpu = encoding->cpus ? (int)g_array_index(encoding->cpus, uint32_t, 0) : -1;

    attr.disabled = !enabled;
    int fd = open_on_self(&attr, cpu);
    if (fd < 0 && (errno == EACCES || errno == EPERM) && !attr.exclude_user) {
        attr.exclude_kernel = attr.exclude_hv = true;
        fd = open_on_self(&attr, cpu);
    }
    return fd < 0 ? -errno : fd;
}

int pt_try_open(const struct pt_encoding *encoding)
{
    int fd = open_trial(encoding, false);

    if (fd < 0)
        return -fd;
    close(fd);
    return 0;
}

static bool sample_arrives(const volatile struct perf_event_mmap_page *ring)
{
    uint64_t deadline = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) + OVERFLOW_PATIENCE;

    /* Reading this clock is a system call, and the trial may be counting user code alone. */
    while (pt_clock_read(CLOCK_THREAD_CPUTIME_ID) < deadline)
        for (int i = 0; i < POLLS_PER_CLOCK_READ; i++)
            if (ring->data_head)
                return true;
    return false;
}

/* Other users of the PMU, or a core of another kind, can keep a sound counter from running. */
static bool had_its_chance(int fd)
{
    struct {
        uint64_t count;
        uint64_t running;
    } reading;

    return read(fd, &reading, sizeof reading) == sizeof reading &&
           reading.running > OVERFLOW_PATIENCE / 2;
}

static int try_overflow(const struct pt_encoding *encoding)
{
    struct pt_encoding timed = *encoding;

    timed.attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    int fd = open_trial(&timed, true);
    if (fd < 0)
        return -fd;

    size_t size = 2 * sysconf(_SC_PAGESIZE);
    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    bool silent = false;
    if (ring != MAP_FAILED) {
        silent = !sample_arrives(ring) && had_its_chance(fd);
        munmap(ring, size);
    }
    close(fd);
    return silent ? ENODATA : 0;
}

/* The event of one kind of core counts only while we are there, so we go there if we may. */
int pt_try_overflow(const struct pt_encoding *encoding)
{
    uint32_t cpu = encoding->cpus ? g_array_index(encoding->cpus, uint32_t, 0) : 0;
    cpu_set_t allowed, only;

    if (!encoding->cpus || sched_getaffinity(0, sizeof allowed, &allowed) ||
        !CPU_ISSET(cpu, &allowed))
        return try_overflow(encoding);
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);

    int refusal = try_overflow(encoding);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return refusal;
}
