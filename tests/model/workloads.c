/* Makes the workloads of doctor --check-counters cause the events that they would on a real CPU.
 * Only two things can be counted underneath, so a step's rare event becomes a fraction of a page
 * fault, and its others a fixed amount of CPU time. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/check/workload.h"
#include "tests/model/event.h"
#include "tests/model/settings.h"

#define INSTRUCTIONS_PER_FAULT 200000
#define MISPREDICTIONS_PER_FAULT 6000
#define FAR_LOADS_PER_FAULT 8000
#define FAR_LOADS "misses,llc-access,llc-load,l2-access,l3-access"
#define NS_PER_BRANCH_STEP 2
#define NS_PER_CHASE_STEP 4

typeof(pt_workload_create) real_create __asm__("__real_pt_workload_create");
typeof(pt_workload_create) model_create __asm__("__wrap_pt_workload_create");
pt_loop real_add __asm__("__real_pt_loop_add");
pt_loop model_add __asm__("__wrap_pt_loop_add");
pt_loop real_multiply __asm__("__real_pt_loop_multiply");
pt_loop model_multiply __asm__("__wrap_pt_loop_multiply");
pt_loop model_branch __asm__("__wrap_pt_loop_branch");
pt_loop model_chase __asm__("__wrap_pt_loop_chase");

/* @other_rates are per nanosecond. */
static void count_as_faults(const char *events, int per_fault, const char *other_rates)
{
    g_autoptr(GString) rates = g_string_new(NULL);

    g_strfreev(model_settings.as_faults);
    model_settings.as_faults = g_strsplit(events, ",", -1);
    for (char **event = model_settings.as_faults; *event; event++)
        g_string_append_printf(rates, "%s=%d,", *event, per_fault);
    g_string_append(rates, other_rates);
    g_strfreev(model_settings.rates);
    model_settings.rates = g_strsplit(rates->str, ",", -1);
}

struct pt_error *model_create(const struct pt_workload_kind *kind, struct pt_workload **workload)
{
    struct pt_workload_kind *modelled = g_memdup2(kind, sizeof *kind);

    if (kind == &pt_workload_ipc)
        count_as_faults("instructions", INSTRUCTIONS_PER_FAULT, "cycles=3");
    else if (kind == &pt_workload_branches)
        count_as_faults("misses", MISPREDICTIONS_PER_FAULT, "instructions=3.5,*branch=1.5");
    else
        count_as_faults(FAR_LOADS, FAR_LOADS_PER_FAULT,
                        "instructions=2,load-or-store=0.75,*store=0.25,*=0.5");
    if (kind->needs_memory) {
        modelled->needs_memory = false;
        modelled->parts[0].mask = UINT32_MAX;
        modelled->parts[0].steps = FAR_LOADS_PER_FAULT; /* or a fault would outlast the turn */
    }

    struct pt_error *error = real_create(modelled, workload);
    g_free(modelled);
    return error;
}

static void cause_faults(double *owed, double count)
{
    static volatile char *page;

    if (!page)
        page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *owed += count;
    while (*owed >= 1) {
        *page = 1;
        madvise((void *)page, 1, MADV_DONTNEED);
        *owed -= 1;
    }
}

/* The clock that the events are made of. Unlike the thread's own, it goes on while a hypervisor has
 * taken the CPU away. */
static uint64_t task_clock(void)
{
    static int fd = -1;
    struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, sizeof(attr),
                                   .config = PERF_COUNT_SW_TASK_CLOCK};
    uint64_t time;

    if (fd < 0)
        fd = (int)real_syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (read(fd, &time, sizeof(time)) != sizeof(time))
        g_error("cannot read the task's clock");
    return time;
}

/* Time that one turn takes too much is taken from the next. */
static void play_steps(bool is_first, double faults, uint64_t time)
{
    static double faults_owed;
    static int64_t time_owed[PT_WORKLOAD_PARTS];
    uint64_t start = task_clock();
    int64_t spent;

    if (is_first)
        cause_faults(&faults_owed, faults);
    time_owed[is_first] += (int64_t)time;
    do
        spent = (int64_t)(task_clock() - start);
    while (spent < time_owed[is_first]);
    time_owed[is_first] -= spent;
}

void model_add(struct pt_loop_state *state, uint64_t steps)
{
    static double owed;

    real_add(state, steps);
    cause_faults(&owed, 16.0 * (double)steps / INSTRUCTIONS_PER_FAULT);
}

void model_multiply(struct pt_loop_state *state, uint64_t steps)
{
    static double owed;

    real_multiply(state, steps);
    cause_faults(&owed, 16.0 * (double)steps / INSTRUCTIONS_PER_FAULT);
}

void model_branch(struct pt_loop_state *state, uint64_t steps)
{
    play_steps(state->mask, 0.5 * (double)steps / MISPREDICTIONS_PER_FAULT,
               steps * NS_PER_BRANCH_STEP);
}

void model_chase(struct pt_loop_state *state, uint64_t steps)
{
    play_steps(state->mask > UINT16_MAX, (double)steps / FAR_LOADS_PER_FAULT,
               steps * NS_PER_CHASE_STEP);
}
