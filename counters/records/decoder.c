#include "counters/records/decoder.h"

#include <linux/hw_breakpoint.h>
#include <sys/mman.h>

#include "counters/events/attr.h"
#include "counters/records/hardware_fields.h"
#include "counters/records/internal.h"
#include "src/base/clock.h"
#include "src/base/machine.h"

#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | FIELDS_AFTER_ID | PERF_SAMPLE_IDENTIFIER)

static uint64_t optional_u64(struct pt_bytes *body, uint64_t present)
{
    return present ? pt_bytes_u64(body) : 0;
}

static void read_task(struct pt_bytes *body, struct pt_event *event)
{
    event->pid = pt_bytes_u32(body);
    event->tid = pt_bytes_u32(body);
}

/* Ids lie in one place for all layouts, so the first one tells where. */
static uint64_t peek_sample_id(const struct pt_decoder *decoder, struct pt_bytes body)
{
    uint64_t fields = pt_decoder_layout_at(decoder, 0)->given.attr.sample_type;

    if (fields & PERF_SAMPLE_IDENTIFIER)
        return pt_bytes_u64(&body);
    pt_bytes_array(&body, __builtin_popcountll(fields & FIELDS_BEFORE_ID), sizeof(uint64_t));
    return optional_u64(&body, fields & PERF_SAMPLE_ID);
}

static uint64_t peek_trailer_id(const struct pt_decoder *decoder, struct pt_bytes body)
{
    uint64_t fields = pt_decoder_layout_at(decoder, 0)->given.attr.sample_type;
    size_t words = 1;

    if (!(fields & PERF_SAMPLE_IDENTIFIER))
        words += __builtin_popcountll(fields & FIELDS_AFTER_ID);
    pt_bytes_array(&body, body.size - words * sizeof(uint64_t), 1);
    return optional_u64(&body, fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID));
}

static void read_counts(struct pt_bytes *body, uint64_t format, struct reading *reading)
{
    bool group = format & PERF_FORMAT_GROUP;
    uint64_t first = pt_bytes_u64(body);

    reading->enabled = optional_u64(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    reading->running = optional_u64(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    if (group && (!first || first > PT_MAX_GROUP)) {
        body->overrun = true;
        return;
    }
    reading->member_count = group ? first : 1;
    for (uint32_t member = 0; member < reading->member_count; member++) {
        reading->members[member].count = group ? pt_bytes_u64(body) : first;
        reading->members[member].id = format & PERF_FORMAT_ID ? pt_bytes_u64(body) : reading->id;
        optional_u64(body, format & PERF_FORMAT_LOST);
    }
    if (!(format & PERF_FORMAT_ID))
        reading->member_count = 1; /* nothing says whose the other counts are */
}

static void read_chain(struct pt_bytes *body, struct pt_sample_event *sample)
{
    uint64_t depth = pt_bytes_u64(body);
    const uint64_t *chain = pt_bytes_array(body, depth, sizeof(*chain));
    uint64_t context = sample->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

    for (uint64_t start = 0, end = 0; chain && start < depth; start = ++end) {
        while (end < depth && chain[end] < PERF_CONTEXT_MAX)
            end++;
        if (end > start && context == PERF_CONTEXT_KERNEL) {
            sample->kernel_chain = &chain[start];
            sample->kernel_depth = end - start;
        } else if (end > start && context == PERF_CONTEXT_USER) {
            sample->user_chain = &chain[start];
            sample->user_depth = end - start;
        }
        if (end < depth)
            context = chain[end];
    }
}

/* A guest's addresses would get the names of whatever the host has there. */
static void read_branches(struct pt_decoder *decoder, const struct perf_event_attr *attr,
                          uint16_t misc, struct pt_bytes *body, struct pt_sample_event *sample)
{
    pt_read_branches(body, attr->branch_sample_type, decoder->branches);
    if (!decoder->branches->len || pt_record_is_from_guest(misc))
        return;
    sample->branches = (const struct pt_branch *)decoder->branches->data;
    sample->branch_count = decoder->branches->len;
}

/* False for a kernel thread, which has no user registers. */
static bool read_registers(struct pt_bytes *body, uint64_t mask, struct pt_registers *registers)
{
    uint64_t abi = pt_bytes_u64(body);

    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return false;
    *registers = (struct pt_registers){.is_32_bit = abi != PERF_SAMPLE_REGS_ABI_64};
    for (; mask; mask &= mask - 1) {
        int index = __builtin_ctzll(mask);
        uint64_t value = pt_bytes_u64(body);

        if (index < PT_MAX_REGISTERS) {
            registers->value[index] = registers->is_32_bit ? (uint32_t)value : value;
            registers->valid |= UINT64_C(1) << index;
        }
    }
    return true;
}

static void read_stack(struct pt_bytes *body, struct pt_sample_event *sample)
{
    uint64_t reserved = pt_bytes_u64(body);
    const uint8_t *bytes = pt_bytes_array(body, reserved, 1);
    uint64_t filled = optional_u64(body, reserved);

    if (filled > reserved)
        body->overrun = true;
    if (filled && sample->registers) {
        sample->stack = bytes;
        sample->stack_size = filled;
    }
}

static uint64_t default_period(const struct perf_event_attr *attr)
{
    if (!attr->freq)
        return attr->sample_period;
    return pt_attr_is_clock(attr) && attr->sample_freq ? PT_SECOND / attr->sample_freq : 1;
}

bool pt_record_is_from_guest(uint16_t misc)
{
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

static void place_ip(const struct pt_decoder *decoder, const struct perf_event_attr *attr,
                     uint16_t misc, uint64_t ip, struct pt_sample_event *sample)
{
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool traps_late = decoder->machine == EM_X86_64 && attr->type == PERF_TYPE_BREAKPOINT &&
                      !(attr->bp_type & HW_BREAKPOINT_X);

    sample->in_kernel =
        mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? ip >> 63 : mode != PERF_RECORD_MISC_USER;
    /* A guest's address would get the name of whatever the host has there. */
    if (ip && !pt_record_is_from_guest(misc))
        sample->ip = ip - traps_late;
}

/* An overflow in user code can interrupt only once the thread has entered the kernel. The sample
 * then has the kernel's address, or from Linux 7.3 none. */
static void undo_skid_into_kernel(const struct perf_event_attr *attr, uint16_t misc,
                                  struct pt_sample_event *sample)
{
    const struct pt_registers *user = sample->registers;

    if (!attr->exclude_kernel || (sample->ip && !sample->in_kernel) ||
        pt_record_is_from_guest(misc))
        return;
    if (user && user->valid >> PT_REGISTER_PC & 1)
        sample->ip = user->value[PT_REGISTER_PC];
    else if (sample->user_depth)
        sample->ip = sample->user_chain[0];
    else
        return;
    sample->in_kernel = false;
    sample->kernel_chain = NULL;
    sample->kernel_depth = 0;
}

/* The kernel walks a precise sample's chain from the interrupt, which comes after the event. */
static void find_interrupt(struct pt_decoder *decoder, const struct pt_layout *layout,
                           struct pt_sample_event *sample)
{
    if (!layout->attr.precise_ip || !sample->user_depth)
        return;
    if (!sample->in_kernel) {
        sample->interrupt_pc = sample->user_chain[0];
        sample->starts_at_interrupt = !sample->registers || layout->is_ibs;
    }
    if (!sample->registers)
        return;
    if (sample->starts_at_interrupt)
        decoder->registers.value[PT_REGISTER_PC] = sample->interrupt_pc;
    sample->user_chain = NULL;
    sample->user_depth = 0;
}

/* The fields that follow the data source say nothing that a profile holds, and are left unread. */
static enum pt_decoded decode_sample(struct pt_decoder *decoder, uint16_t misc,
                                     struct pt_bytes *body, struct pt_event *event)
{
    struct reading reading; /* large, so only its head is cleared */

    memset(&reading, 0, offsetof(struct reading, members));
    reading.id = peek_sample_id(decoder, *body);

    const struct layout *layout = pt_decoder_find_layout(decoder, reading.id);
    if (!layout)
        return PT_DECODED_UNKNOWN_ID;
    if (layout->given.counter == PT_NO_COUNTER)
        return PT_DECODED_NOTHING;

    const struct perf_event_attr *attr = &layout->given.attr;
    struct pt_sample_event *sample = &event->sample;
    uint64_t fields = attr->sample_type;

    event->kind = PT_EVENT_SAMPLE;
    optional_u64(body, fields & PERF_SAMPLE_IDENTIFIER);
    place_ip(decoder, attr, misc, optional_u64(body, fields & PERF_SAMPLE_IP), sample);
    if (fields & PERF_SAMPLE_TID)
        read_task(body, event);
    event->time = optional_u64(body, fields & PERF_SAMPLE_TIME);
    sample->data_address = optional_u64(body, fields & PERF_SAMPLE_ADDR);
    optional_u64(body, fields & PERF_SAMPLE_ID);
    optional_u64(body, fields & PERF_SAMPLE_STREAM_ID);
    event->cpu = (uint32_t)optional_u64(body, fields & PERF_SAMPLE_CPU);
    sample->has_cpu = fields & PERF_SAMPLE_CPU;
    reading.period = fields & PERF_SAMPLE_PERIOD ? pt_bytes_u64(body) : default_period(attr);
    if (fields & PERF_SAMPLE_READ)
        read_counts(body, attr->read_format, &reading);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        read_chain(body, sample);
    if (fields & PERF_SAMPLE_RAW)
        pt_bytes_array(body, pt_bytes_u32(body), 1);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        read_branches(decoder, attr, misc, body, sample);
    if (fields & PERF_SAMPLE_REGS_USER &&
        read_registers(body, attr->sample_regs_user, &decoder->registers) &&
        decoder->machine == PT_ELF_MACHINE)
        sample->registers = &decoder->registers;
    if (fields & PERF_SAMPLE_STACK_USER)
        read_stack(body, sample);

    bool is_access = pt_read_access(body, fields, sample->data_address, &decoder->access);
    /* An empty report tells that there is nothing to estimate: IBS has the interrupt's registers.
     */
    if (is_access || (layout->given.is_ibs && attr->precise_ip && fields & PERF_SAMPLE_DATA_SRC))
        sample->access = &decoder->access;

    if (body->overrun)
        return PT_DECODED_MALFORMED;
    undo_skid_into_kernel(attr, misc, sample);
    find_interrupt(decoder, &layout->given, sample);
    pt_decoder_weigh(decoder, layout, &reading, event);
    return is_access || !layout->given.only_accesses ? PT_DECODED_EVENT : PT_DECODED_NOTHING;
}

/* Reads the fields that sample_id_all appends, and takes them off the end of @body. */
static void read_trailer(const struct pt_decoder *decoder, struct pt_bytes *body,
                         struct pt_event *event)
{
    const struct layout *first = pt_decoder_layout_at(decoder, 0);

    if (!first->given.attr.sample_id_all)
        return;

    const struct layout *layout = pt_decoder_find_layout(decoder, peek_trailer_id(decoder, *body));
    uint64_t fields = (layout ? layout : first)->given.attr.sample_type & TRAILER_FIELDS;
    size_t size = __builtin_popcountll(fields) * sizeof(uint64_t);
    if (size > body->size) {
        body->overrun = true;
        return;
    }
    body->size -= size;

    struct pt_bytes trailer = {.at = body->at + body->size, .size = size};
    if (fields & PERF_SAMPLE_TID)
        read_task(&trailer, event);
    event->time = optional_u64(&trailer, fields & PERF_SAMPLE_TIME);
    optional_u64(&trailer, fields & PERF_SAMPLE_ID);
    optional_u64(&trailer, fields & PERF_SAMPLE_STREAM_ID);
    event->cpu = (uint32_t)optional_u64(&trailer, fields & PERF_SAMPLE_CPU);
}

static void read_file_identity(struct pt_bytes *body, uint16_t misc,
                               struct pt_mapping_event *mapping)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)pt_bytes_u32(body); /* the other three bytes are reserved */

        mapping->build_id_size = MIN(size, PT_MAX_BUILD_ID);
        pt_bytes_copy(body, mapping->build_id, PT_MAX_BUILD_ID);
    } else {
        mapping->device_major = pt_bytes_u32(body);
        mapping->device_minor = pt_bytes_u32(body);
        mapping->inode = pt_bytes_u64(body);
        pt_bytes_u64(body); /* the inode's generation */
    }
    pt_bytes_u32(body); /* protection */
    mapping->shared = pt_bytes_u32(body) & MAP_SHARED;
}

static bool decode_mapping(const struct perf_event_header *record, struct pt_bytes *body,
                           struct pt_event *event)
{
    struct pt_mapping_event *mapping = &event->mapping;

    event->kind = PT_EVENT_MAPPING;
    read_task(body, event);
    mapping->start = pt_bytes_u64(body);
    mapping->length = pt_bytes_u64(body);
    mapping->length = MIN(mapping->length, UINT64_MAX - mapping->start);
    mapping->file_offset = pt_bytes_u64(body);
    if (record->type == PERF_RECORD_MMAP2)
        read_file_identity(body, record->misc, mapping);
    mapping->path = pt_bytes_text(body, body->size);
    mapping->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        event->pid = PT_KERNEL_PID;
    return !pt_record_is_from_guest(record->misc);
}

static bool decode_task(struct pt_decoder *decoder, const struct perf_event_header *record,
                        struct pt_bytes *body, struct pt_event *event)
{
    event->kind = record->type == PERF_RECORD_FORK ? PT_EVENT_FORK : PT_EVENT_EXIT;
    event->pid = pt_bytes_u32(body);
    event->fork.parent_pid = pt_bytes_u32(body);
    event->tid = pt_bytes_u32(body);
    event->fork.parent_tid = pt_bytes_u32(body);
    pt_bytes_u64(body); /* the time again */

    if (event->kind == PT_EVENT_EXIT) {
        pt_running_totals_mark_exit(decoder->totals, event->tid, event->time);
        return true;
    }
    /* perf makes these up for processes that already ran. They share nothing with the parent. */
    return !(record->misc & PERF_RECORD_MISC_FORK_EXEC) || event->pid == event->fork.parent_pid;
}

static bool decode_throttle(const struct pt_decoder *decoder, struct pt_bytes *body,
                            struct pt_event *event)
{
    event->kind = PT_EVENT_THROTTLE;
    event->time = pt_bytes_u64(body);

    const struct layout *layout = pt_decoder_find_layout(decoder, pt_bytes_u64(body));
    event->counter_time.counter = layout ? layout->given.counter : PT_NO_COUNTER;
    return event->counter_time.counter != PT_NO_COUNTER;
}

/* False if the record makes no event. */
static bool decode_other(struct pt_decoder *decoder, const struct perf_event_header *record,
                         struct pt_bytes *body, struct pt_event *event)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_trailer(decoder, body, event);
        return decode_mapping(record, body, event);
    case PERF_RECORD_COMM:
        read_trailer(decoder, body, event);
        read_task(body, event);
        event->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? PT_EVENT_EXEC : PT_EVENT_NAME;
        event->name = pt_bytes_text(body, body->size);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_trailer(decoder, body, event);
        return decode_task(decoder, record, body, event);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        read_trailer(decoder, body, event);
        optional_u64(body, record->type == PERF_RECORD_LOST); /* the event's id */
        event->kind = PT_EVENT_LOST;
        event->lost = pt_bytes_u64(body);
        decoder->losses++;
        return true;
    case PERF_RECORD_THROTTLE:
        read_trailer(decoder, body, event);
        return decode_throttle(decoder, body, event);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        read_trailer(decoder, body, event);
        event->kind = PT_EVENT_SWITCH;
        event->context_switch.out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
        event->context_switch.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        return true;
    default:
        return false;
    }
}

enum pt_decoded pt_decoder_decode(struct pt_decoder *decoder,
                                  const struct perf_event_header *record, struct pt_event *event)
{
    if (record->size < sizeof(*record))
        return PT_DECODED_MALFORMED;
    return pt_decoder_decode_parts(decoder, record, pt_record_body(record), event);
}

enum pt_decoded pt_decoder_decode_parts(struct pt_decoder *decoder,
                                        const struct perf_event_header *record,
                                        struct pt_bytes body, struct pt_event *event)
{
    if (!decoder->layouts->len)
        return PT_DECODED_MALFORMED;

    memset(event, 0, sizeof(*event));
    if (record->type == PERF_RECORD_SAMPLE)
        return decode_sample(decoder, record->misc, &body, event);

    bool made = decode_other(decoder, record, &body, event);
    if (body.overrun)
        return PT_DECODED_MALFORMED;
    return made ? PT_DECODED_EVENT : PT_DECODED_NOTHING;
}
