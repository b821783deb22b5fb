#include "counters/perf/doctor_checks.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>

#include "counters/events/branch_records.h"
#include "counters/events/try_event.h"
#include "counters/perf/event_attr.h"
#include "counters/perf/open_errors.h"
#include "counters/perf/ring_budget.h"
#include "counters/perf/ring_buffer.h"
#include "src/base/text.h"
#include "src/os/cpus.h"
#include "src/os/system.h"

#define COMFORTABLE_THREAD_COUNT 1000

static void free_diagnosis(void *data)
{
    struct pt_diagnosis *diagnosis = data;

    g_free(diagnosis->finding);
    g_free(diagnosis->remedy);
    g_free(diagnosis);
}

static void add(GPtrArray *diagnoses, const char *name, enum pt_verdict verdict,
                const char *finding, const char *remedy)
{
    struct pt_diagnosis diagnosis = {name, verdict, g_strdup(finding), g_strdup(remedy)};

    g_ptr_array_add(diagnoses, g_memdup2(&diagnosis, sizeof diagnosis));
}

/* Takes @error over. Returns whether there was none. */
static bool judge(GPtrArray *diagnoses, const char *name, struct pt_error *error,
                  enum pt_verdict if_error, const char *if_fine)
{
    bool fine = !error;

    if (fine)
        add(diagnoses, name, PT_VERDICT_OK, if_fine, NULL);
    else
        add(diagnoses, name, if_error, error->cause, error->remedy);
    pt_error_destroy(error);
    return fine;
}

/* The event stays disabled, so nothing is sampled. */
static struct pt_error *try_event(const struct perf_event_attr *attr, const char *name, int tid,
                                  int cpu)
{
    int refusal = pt_perf_event_try(attr, tid, cpu);

    return refusal ? pt_explain_refusal(refusal, attr, name, tid) : NULL;
}

static void check_privileges(GPtrArray *diagnoses, int cpu)
{
    struct perf_event_attr attr = pt_dummy_event_attr();

    judge(diagnoses, "whole machine", try_event(&attr, "the machine", PT_ANY_THREAD, cpu),
          PT_VERDICT_LIMITED, "-a is allowed");
    attr.exclude_kernel = 0;
    judge(diagnoses, "kernel frames", try_event(&attr, "code", 0, PT_ANY_CPU), PT_VERDICT_LIMITED,
          "kernel code is sampled too");
}

static void check_branch_records(GPtrArray *diagnoses)
{
    g_autoptr(pt_machine) machine = pt_machine_create("/sys");
    g_autoptr(pt_plan) plan = NULL;

    judge(diagnoses, "branch records",
          pt_plan_create_for(machine, "cpu-clock", &plan)
              ?: pt_plan_add_branch_records(machine, plan, 0),
          PT_VERDICT_LIMITED, "--branches works");
}

static void check_counters(GPtrArray *diagnoses)
{
    static uint64_t watched;
    struct perf_event_attr attr = pt_dummy_event_attr();

    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    attr.sample_period = 1000000;
    int refusal = pt_try_open(&(struct pt_encoding){.attr = attr});
    judge(diagnoses, "hardware counters",
          refusal ? pt_explain_refusal(refusal, &attr, "cycles", 0) : NULL, PT_VERDICT_LIMITED,
          "cycles can be sampled; test them with: prof-top doctor --check-counters");
    if (!refusal)
        check_branch_records(diagnoses);

    attr.type = PERF_TYPE_BREAKPOINT;
    attr.config = 0;
    attr.bp_type = HW_BREAKPOINT_W;
    attr.bp_addr = (uintptr_t)&watched;
    attr.bp_len = sizeof watched;
    judge(diagnoses, "breakpoints", try_event(&attr, "mem:ADDRESS", 0, PT_ANY_CPU),
          PT_VERDICT_LIMITED, "writes to an address can be sampled");

    struct pt_request kernel = {0};
    pt_request_probe_kernel(&kernel);
    if (kernel.inherits_readings)
        add(diagnoses, "groups", PT_VERDICT_OK, "new threads are sampled from their start", NULL);
    else
        add(diagnoses, "groups", PT_VERDICT_LIMITED,
            "with {a,b}:S, new threads are sampled a few milliseconds late", PT_REMEDY_GROUPS);
}

static void check_rate(GPtrArray *diagnoses)
{
    unsigned long highest = pt_system_highest_rate();
    g_autofree char *finding = g_strdup_printf("up to %lu samples a second", highest);
    bool enough = highest >= PT_DEFAULT_FREQUENCY;

    add(diagnoses, "sample rate", enough ? PT_VERDICT_OK : PT_VERDICT_LIMITED, finding,
        enough ? NULL : PT_REMEDY_RATE);
}

/* Returns 0 or the errno. */
static int try_rings(const GArray *cpus, size_t size)
{
    g_autoptr(GPtrArray) rings = g_ptr_array_new_with_free_func((GDestroyNotify)pt_ring_destroy);

    for (guint i = 0; i < cpus->len; i++) {
        struct pt_ring *ring = pt_ring_create(0, (int)g_array_index(cpus, uint32_t, i), size);

        if (!ring)
            return errno;
        g_ptr_array_add(rings, ring);
    }
    return 0;
}

static void check_memory(GPtrArray *diagnoses, const struct pt_arrangement *arrangement)
{
    bool ample = arrangement->stack_size >= PT_COMFORTABLE_STACK;
    g_autofree char *finding = g_strdup_printf("buffers of %s, for stacks up to %s deep",
                                               pt_text_bytes((double)arrangement->ring_size).text,
                                               pt_text_bytes(arrangement->stack_size).text);

    if (arrangement->ring_size && !ample)
        add(diagnoses, "locked memory", PT_VERDICT_LIMITED, finding, PT_REMEDY_MEMORY);
    else
        judge(diagnoses, "locked memory", ample ? NULL : pt_explain_memory(), PT_VERDICT_FAILED,
              finding);
}

static void check_descriptors(GPtrArray *diagnoses, size_t capacity)
{
    g_autofree char *finding = g_strdup_printf("enough to attach to %zu threads", capacity);

    if (capacity && capacity < COMFORTABLE_THREAD_COUNT)
        add(diagnoses, "descriptors", PT_VERDICT_LIMITED, finding, PT_REMEDY_DESCRIPTORS);
    else
        judge(diagnoses, "descriptors", capacity ? NULL : pt_explain_descriptors(),
              PT_VERDICT_FAILED, finding);
}

static void check_limits(GPtrArray *diagnoses, const GArray *cpus)
{
    struct pt_allowance allowance = pt_budget_allowance();
    struct pt_demand demand = {.cpus = cpus->len,
                               .threads = COMFORTABLE_THREAD_COUNT,
                               .events = 1,
                               .rate = PT_DEFAULT_FREQUENCY,
                               .may_inherit = true};
    struct pt_arrangement arrangement;

    check_descriptors(diagnoses, pt_budget_arrange(&allowance, &demand).capacity);
    demand.per_cpu = true;
    do {
        arrangement = pt_budget_arrange(&allowance, &demand);
        allowance.memory /= 2;
    } while (arrangement.ring_size && try_rings(cpus, arrangement.ring_size) == ENOMEM);
    check_memory(diagnoses, &arrangement);
}

static void check_target(GPtrArray *diagnoses, uint32_t pid)
{
    g_autofree char *fine = g_strdup_printf("process %u can be sampled", pid);

    judge(diagnoses, "target", pt_explain_target(pid), PT_VERDICT_FAILED, fine);
}

GPtrArray *pt_diagnose_sampling(const uint32_t *pids, size_t pid_count)
{
    GPtrArray *diagnoses = g_ptr_array_new_with_free_func(free_diagnosis);
    g_autoptr(GArray) cpus = pt_cpus_online();

    if (!judge(diagnoses, "sampling", pt_explain_access(), PT_VERDICT_FAILED,
               "your own processes can be sampled"))
        return diagnoses;
    for (size_t i = 0; i < pid_count; i++)
        check_target(diagnoses, pids[i]);
    check_privileges(diagnoses, (int)g_array_index(cpus, uint32_t, 0));
    check_counters(diagnoses);
    check_rate(diagnoses);
    check_limits(diagnoses, cpus);
    return diagnoses;
}
