#include <errno.h>
#include <sys/syscall.h>

#include "tests/model/driver.h"
#include "tests/model/intel.h"

#define CYCLES 0x3c
#define INSTRUCTIONS 0xc0
#define SLOTS 0x400
#define MEM_LOADS 0x1cd
#define MEM_LOADS_AUX 0x8203
#define METRICS (~UINT64_C(0) << 48)

static bool has_code(const struct model_event *event, uint64_t code)
{
    return event->pmu && (event->code & EVENT_AND_MASK_BITS) == code;
}

/* Before Ice Lake. Cycles have no PEBS, so the driver counts them through an event that has. */
static void make_precise_by_list(struct model_event *event)
{
    const struct model_pmu *pmu = event->pmu;
    const struct model_constraint *row =
        model_find_constraint(pmu->precise_constraints, event->code);

    if (event->code == CYCLES) {
        event->counters = event->attr.precise_ip == 3 ? COUNTER(1) : GENERAL(4);
        return;
    }
    event->counters = row ? row->counters : 0;
    event->silent |= !model_find_constraint(pmu->pebs_events, event->code);
}

static void make_precise(struct model_event *event)
{
    const struct model_pmu *pmu = event->pmu;
    const struct model_constraint *row =
        model_find_constraint(pmu->precise_constraints, event->code);

    if (row)
        event->counters = row->counters;
    if (event->attr.precise_ip < 3)
        return;
    /* Only the small cores, which have no slots, may also put instructions on counter 0. */
    if (event->code == INSTRUCTIONS)
        event->counters = FIXED(0) | (pmu->counters & FIXED(3) ? 0 : COUNTER(0));
    else if (pmu->most_precise_on_counter_0)
        event->counters &= COUNTER(0);
}

static int check_top_down(const struct model_event *event)
{
    const struct model_event *leader = model_leader(event);
    bool is_metric = event->counters & METRICS;

    if (!(event->pmu->counters & METRICS) || !(is_metric || has_code(event, SLOTS)))
        return 0;
    if (event->attr.config1 || event->attr.config2 || event->code & FLAG_BITS)
        return EINVAL;
    if (is_metric &&
        (event->attr.sample_period || !has_code(leader, SLOTS) || leader->attr.sample_period))
        return EINVAL;
    return 0;
}

static int check_load_latency(const struct model_event *event)
{
    if (!event->pmu->loads_need_aux || !has_code(event, MEM_LOADS) ||
        !(event->attr.sample_type & PERF_SAMPLE_DATA_SRC))
        return 0;
    for (guint i = 0; i < event->group->members->len; i++)
        if (has_code(model_member(event->group, i), MEM_LOADS_AUX))
            return 0;
    return ENODATA;
}

/* Counting the sibling thread too takes the right to watch a whole CPU. */
static int check_any_thread(const struct model_event *event)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
    };

    if (!(event->code & ANY_THREAD_BIT))
        return 0;

    int fd = (int)real_syscall(SYS_perf_event_open, &attr, ANY, 0, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : real_close(fd);
}

static bool has_too_short_a_period(const struct model_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool is_slow = attr->precise_ip == 3 && event->pmu->most_precise_on_counter_0;

    return attr->sample_period && !attr->freq &&
           attr->sample_period < (is_slow ? 128 : event->pmu->shortest_period);
}

int model_intel_configure(struct model_event *event)
{
    const struct perf_event_attr *attr = &event->attr;

    if ((attr->precise_ip && !attr->sample_period) || has_too_short_a_period(event))
        return EINVAL;

    int refusal = model_driver_map(event)
                      ?: check_top_down(event) ?: check_load_latency(event) ?: check_any_thread(event);
    if (refusal)
        return refusal;

    /* Event 0 names a fixed counter or a metric. On a general counter it is no event at all. */
    if (!(event->code & EVENT_BITS) && event->counters & ALL_GENERAL) {
        event->meaning = "nothing";
        event->silent = true;
    }
    if (g_str_equal(model_meaning_of(event->pmu, event->code), "offcore-response"))
        event->offcore_response = attr->type == PERF_TYPE_HW_CACHE ? attr->config : attr->config1;
    if (attr->precise_ip && event->pmu->pebs_events)
        make_precise_by_list(event);
    else if (attr->precise_ip)
        make_precise(event);
    return 0;
}
