#include "counters/perf/ring_budget.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "counters/perf/event_attr.h"
#include "src/os/system.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define RESERVED_DESCRIPTORS 128
#define MOST_DESCRIPTORS 32768 /* opening more would hold up the first rows */
#define MANY_DESCRIPTORS 4096  /* worth interrupting other processes to save */
#define AMPLE_MEMORY (128 * MIB)
/* For whole stacks with a ring per CPU, or two threads' rings. */
#define AMPLE_PER_CPU (1280 * KIB)
#define LARGEST_RING (32 * MIB)
#define SMALLEST_RING (16 * KIB)
#define USEFUL_THREAD_RING (128 * KIB)
#define LEAST_THREAD_RING (64 * KIB) /* if that lets every thread have one */
#define USEFUL_STACK (16 * KIB)

/* How long a ring should be able to go unread, and how long it must. */
#define WANTED_SLACK_MS 128
#define LEAST_SLACK_MS 12
#define LEAST_SAMPLES_IN_RING 8

/* Under a job launcher, each rank on this host has a profiler of its own. */
static size_t local_ranks(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                            "SLURM_STEP_TASKS_PER_NODE"};

    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *value = getenv(variables[i]);
        long ranks = value ? strtol(value, NULL, 10) : 0;

        if (ranks > 0)
            return ranks;
    }
    return 1;
}

size_t pt_budget_ample_memory(size_t cpus)
{
    return MAX(AMPLE_MEMORY, cpus * AMPLE_PER_CPU / local_ranks());
}

static size_t lockable_memory(void)
{
    size_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    size_t ample = pt_budget_ample_memory(cpus);
    uint64_t own = pt_system_raise_limit(RLIMIT_MEMLOCK);
    uint64_t pool = pt_system_setting("perf_event_mlock_kb", 516) * KIB * cpus;

    if (own >= ample || pt_system_has_capability(CAP_IPC_LOCK) ||
        pt_system_setting("perf_event_paranoid", 2) < 0)
        return ample;
    return MIN(own + pool / local_ranks(), ample);
}

static size_t free_descriptors(void)
{
    uint64_t limit = pt_system_raise_limit(RLIMIT_NOFILE);
    g_autoptr(GDir) open_ones = g_dir_open("/proc/self/fd", 0, NULL);

    while (open_ones && limit && g_dir_read_name(open_ones))
        limit--;
    return MIN(limit - MIN(RESERVED_DESCRIPTORS, limit * 3 / 4), MOST_DESCRIPTORS);
}

struct pt_allowance pt_budget_allowance(void)
{
    return (struct pt_allowance){.descriptors = free_descriptors(), .memory = lockable_memory()};
}

/* The largest useful ring that fits @memory with its control page, or 0. */
static size_t ring_within(size_t memory, uint64_t rate)
{
    size_t page = getpagesize();
    size_t wanted = MAX(rate * WANTED_SLACK_MS / 1000, 32) * PT_MAX_STACK_COPY;
    size_t size = MAX(SMALLEST_RING, page);

    if (size + page > memory)
        return 0;
    while (size < MIN(wanted, LARGEST_RING) && size * 2 + page <= memory)
        size *= 2;
    return size;
}

/* Each sample takes up the whole size in the ring, however little of it is copied. */
static uint32_t stack_within(size_t ring_size, uint64_t rate)
{
    size_t size = 64 * KIB;

    while (size > USEFUL_STACK && ring_size / size < rate * LEAST_SLACK_MS / 1000)
        size /= 2;
    return MIN(MIN(size, ring_size / LEAST_SAMPLES_IN_RING), PT_MAX_STACK_COPY);
}

static struct pt_arrangement by_cpu(const struct pt_allowance *allowance,
                                    const struct pt_demand *demand)
{
    size_t for_rings = demand->cpus * (1 + demand->outputs);
    size_t after_rings = allowance->descriptors - MIN(for_rings, allowance->descriptors);

    return (struct pt_arrangement){
        .per_cpu = true,
        .capacity = after_rings / (demand->cpus * demand->events),
        .ring_size = ring_within(allowance->memory / demand->cpus, demand->rate),
    };
}

static struct pt_arrangement by_thread(const struct pt_allowance *allowance,
                                       const struct pt_demand *demand, size_t threads,
                                       size_t least_ring)
{
    size_t page = getpagesize();
    size_t share = MAX(allowance->memory / threads, least_ring + page);
    size_t ring_size = ring_within(MIN(share, allowance->memory), demand->rate);

    return (struct pt_arrangement){
        .capacity = MIN(allowance->descriptors / (demand->events + 1),
                        MAX(allowance->memory / (ring_size + page), 1)),
        .ring_size = ring_size,
    };
}

static size_t coverage(const struct pt_arrangement *arrangement, size_t threads)
{
    return arrangement->ring_size ? MIN(arrangement->capacity, threads) : 0;
}

static bool takes_many_descriptors(const struct pt_demand *demand)
{
    return demand->threads * demand->cpus * demand->events > MANY_DESCRIPTORS;
}

static struct pt_arrangement with_thread_events(const struct pt_allowance *allowance,
                                                const struct pt_demand *demand)
{
    struct pt_arrangement chosen = by_cpu(allowance, demand);
    size_t threads = MAX(demand->threads, 1);
    size_t with_growth = threads + threads / 4 + 2 * demand->cpus;
    struct pt_arrangement other = by_thread(allowance, demand, with_growth, USEFUL_THREAD_RING);
    struct pt_arrangement smallest = by_thread(allowance, demand, with_growth, LEAST_THREAD_RING);

    chosen.inherit = demand->may_inherit && coverage(&chosen, threads) == threads;
    if (chosen.inherit || demand->per_cpu)
        return chosen;
    if (coverage(&other, with_growth) > coverage(&chosen, with_growth))
        chosen = other;
    if (coverage(&chosen, threads) < threads && coverage(&smallest, threads) == threads)
        chosen = smallest;
    return chosen;
}

struct pt_arrangement pt_budget_arrange(const struct pt_allowance *allowance,
                                        const struct pt_demand *demand)
{
    struct pt_arrangement chosen = with_thread_events(allowance, demand);
    struct pt_demand with_side_band = *demand;

    with_side_band.events++;

    /* A filtered set takes as many descriptors as one thread does. */
    struct pt_arrangement filtered = by_cpu(allowance, &with_side_band);
    if (demand->may_be_cpu_wide && filtered.capacity && filtered.ring_size &&
        (demand->wants_cpu_wide || takes_many_descriptors(demand) || !chosen.inherit)) {
        chosen = filtered;
        chosen.cpu_wide = true;
    } else if (demand->may_hand_over && chosen.inherit && filtered.capacity > demand->threads) {
        chosen = filtered;
        chosen.inherit = chosen.may_hand_over = true;
    }
    chosen.stack_size = stack_within(chosen.ring_size, demand->rate);
    return chosen;
}
