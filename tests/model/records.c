#include "tests/model/records.h"

#include <errno.h>

#include "tests/model/settings.h"

#define LONGEST_RECORD ((UINT16_MAX + 1) / sizeof(uint64_t))
#define ONE_WORD_FIELDS                                                                            \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |                 \
     PERF_SAMPLE_PERIOD)
#define IP_WORD 2 /* after the header and the identifier */

static bool is_ibs(const struct model_event *event)
{
    return g_str_equal(event->pmu->name, "ibs_op");
}

int model_check_branch_records(const struct model_event *event)
{
    const struct model_branch_records *records = &model_settings.cpu->branch_records;
    const struct perf_event_attr *attr = &event->attr;

    if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
        return 0;
    if (!records->depth || is_ibs(event) || (event->pmu->is_arm && model_kernel_is_before(6, 17)))
        return EOPNOTSUPP;
    if (records->only_code &&
        (event->code != records->only_code || attr->freq || attr->sample_period <= records->depth ||
         (attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL) !=
             PERF_SAMPLE_BRANCH_ANY))
        return EINVAL;
    return 0;
}

static size_t word_of_branches(const struct perf_event_attr *attr, const uint64_t *words)
{
    size_t at = 1 + __builtin_popcountll(attr->sample_type & ONE_WORD_FIELDS);

    if (attr->sample_type & PERF_SAMPLE_READ)
        at += model_reading_size(attr->read_format, words + at);
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? at + 1 + words[at] : at;
}

/* Returns the new number of words. */
static size_t insert_branches(const struct model_event *event, uint64_t *words, size_t size)
{
    const struct model_branch_records *records = &model_settings.cpu->branch_records;
    size_t at = word_of_branches(&event->attr, words);
    size_t added = 1 + records->depth * sizeof(struct perf_branch_entry) / sizeof *words;

    memmove(words + at + added, words + at, (size - at) * sizeof *words);
    words[at] = records->depth;
    for (size_t i = 0; i < records->depth; i++) {
        struct perf_branch_entry entry = {
            .from = words[IP_WORD],
            .to = words[IP_WORD] - MODEL_LOOP,
            .mispred = records->has_predictions && i % 4 == 0,
            .predicted = records->has_predictions && i % 4 != 0,
            .cycles = records->has_cycles ? MODEL_BLOCK_CYCLES : 0,
        };

        memcpy((char *)(words + at + 1) + i * sizeof entry, &entry, sizeof entry);
    }
    return size + added;
}

/* The software event has left room for the weight and the source, ahead of the last registers. */
static void report_access(struct model_event *event, uint64_t *end)
{
    enum {
        LOAD,
        STORE,
        OTHER
    } operation = strstr(event->meaning, "store") ? STORE : LOAD;

    if (event->attr.sample_type & PERF_SAMPLE_REGS_INTR)
        end -= 1 + __builtin_popcountll(event->attr.sample_regs_intr);
    if (is_ibs(event))
        operation = event->reports++ % 3;
    if (operation == OTHER)
        return;
    end[-1] = PERF_MEM_S(LVL, HIT) |
              (operation == STORE
                   ? PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, L1)
                   : PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM));
    if (operation == LOAD && event->attr.sample_type & PERF_SAMPLE_WEIGHT)
        end[-2] = MODEL_LOAD_LATENCY;
}

void model_add_hardware_fields(void *listener, const struct perf_event_header *record,
                               bool in_place)
{
    const struct model_listener *next = listener;
    size_t size = record->size / sizeof(uint64_t);
    union {
        struct perf_event_header header;
        uint64_t words[LONGEST_RECORD];
    } copy;

    g_mutex_lock(&model_lock);
    struct model_event *event = record->type == PERF_RECORD_SAMPLE
                                    ? model_event_with_id(((const uint64_t *)record)[1])
                                    : NULL;
    uint64_t fields = event && event->pmu ? event->attr.sample_type : 0;

    if (fields & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_DATA_SRC)) {
        memcpy(&copy, record, record->size);
        if (fields & PERF_SAMPLE_DATA_SRC && (event->attr.precise_ip || is_ibs(event)))
            report_access(event, copy.words + size);
        if (fields & PERF_SAMPLE_BRANCH_STACK)
            copy.header.size = insert_branches(event, copy.words, size) * sizeof(uint64_t);
        record = &copy.header;
        in_place = false;
    }
    g_mutex_unlock(&model_lock);
    next->handle(next->context, record, in_place);
}
