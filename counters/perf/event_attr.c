#include "counters/perf/event_attr.h"

#include <time.h>

#include "counters/records/decoder.h"

/* Every event has these, so that any record tells in the same place which event wrote it. */
#define COMMON_FIELDS                                                                              \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* The kernel shortens the stack to fit a record, but forgets the fields that come after it. */
#define STACK_BEFORE_MORE_FIELDS (60 * 1024)

static void add_common_fields(struct perf_event_attr *attr)
{
    attr->size = sizeof(*attr);
    attr->sample_type = COMMON_FIELDS;
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

struct perf_event_attr pt_dummy_event_attr(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };

    add_common_fields(&attr);
    return attr;
}

static void add_sample_fields(const struct pt_request *request,
                              const struct pt_active_counter *active, struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_IP;
    attr->wakeup_events = request->wake_per_sample;
    attr->freq = active->frequency != 0;
    attr->sample_period = attr->freq ? active->frequency : active->period;
    /* With a fixed period, asking for it makes software events sample every time. */
    if (attr->freq)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    /* A period that keeps changing is not always the one that was counted: see weight.c. */
    if (pt_active_counter_reads_group(active) ||
        (attr->freq && !pt_attr_is_clock(attr) && (!attr->inherit || request->inherits_readings)))
        attr->sample_type |= PERF_SAMPLE_READ;
    if (active->counter->gives_data_address)
        attr->sample_type |= PERF_SAMPLE_ADDR;
    /* Every kernel has the plain weight, and gives a load's latency in it. */
    if (active->counter->reports_access)
        attr->sample_type |= PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    if (attr->branch_sample_type)
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    if (!attr->exclude_kernel) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_user = 1;
    }
    if (request->register_mask) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = request->register_mask;
        attr->sample_stack_user = request->stack_size;
    }
    /* Only when asked for these does every kernel take the user's registers from Intel's precise
     * record. Otherwise its address comes with the stack pointer of the later interrupt. The user's
     * chain begins where that interrupt came. */
    if (request->register_mask && attr->precise_ip) {
        attr->sample_type |= PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = attr->exclude_kernel;
        attr->exclude_callchain_user = 0;
        attr->sample_max_stack = attr->exclude_kernel ? 1 : 0;
        attr->sample_regs_intr = request->register_mask;
    }
    if (attr->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_REGS_INTR))
        attr->sample_stack_user = MIN(attr->sample_stack_user, STACK_BEFORE_MORE_FIELDS);
}

struct perf_event_attr pt_event_attr(const struct pt_request *request,
                                     const struct pt_active_counter *active,
                                     const struct pt_encoding *encoding)
{
    struct perf_event_attr attr = encoding->attr;

    add_common_fields(&attr);
    attr.inherit = request->inherit;
    attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
                       PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (pt_active_counter_reads_group(active) ? PERF_FORMAT_GROUP : 0) |
                       (request->lost_counts ? PERF_FORMAT_LOST : 0);
    if (request->whole_machine && pt_active_counter_is_clock(active))
        attr.exclude_idle = 1;
    if (active->leader == active) {
        attr.disabled = 1;
    } else {
        attr.pinned = 0;
        attr.exclusive = 0;
    }
    if (request->counting || pt_active_counter_is_read(active))
        attr.precise_ip = 0; /* the kernel refuses it without a period */
    else
        add_sample_fields(request, active, &attr);
    return attr;
}

void pt_event_attr_add_side_band(const struct pt_request *request, struct perf_event_attr *attr)
{
    attr->task = 1;
    attr->comm = 1;
    attr->comm_exec = 1;
    attr->mmap = 1;
    attr->mmap2 = 1;
    attr->mmap_data = request->data_mappings;
    attr->build_id = request->build_ids;
    attr->context_switch = request->context_switches;
}

void pt_request_probe_kernel(struct pt_request *request)
{
    struct perf_event_attr with_build_ids = pt_dummy_event_attr();
    struct perf_event_attr with_lost_counts = pt_dummy_event_attr();
    struct perf_event_attr with_readings = pt_dummy_event_attr();

    with_readings.inherit = 1;
    with_readings.sample_type |= PERF_SAMPLE_READ;
    with_build_ids.build_id = 1;
    with_lost_counts.read_format = PERF_FORMAT_LOST;
    request->build_ids = !pt_perf_event_try(&with_build_ids, 0, PT_ANY_CPU);
    request->lost_counts = !pt_perf_event_try(&with_lost_counts, 0, PT_ANY_CPU);
    request->inherits_readings = !pt_perf_event_try(&with_readings, 0, PT_ANY_CPU);
}

struct pt_encoding *pt_encoding_on_cpu(const struct pt_counter *counter, uint32_t cpu)
{
    for (guint i = 0; i < counter->encodings->len; i++) {
        struct pt_encoding *encoding = pt_counter_encoding(counter, i);

        if (!encoding->cpus)
            return encoding;
        for (guint k = 0; k < encoding->cpus->len; k++)
            if (g_array_index(encoding->cpus, uint32_t, k) == cpu)
                return encoding;
    }
    return NULL;
}
