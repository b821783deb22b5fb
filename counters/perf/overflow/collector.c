#include "counters/perf/overflow/collector.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "counters/events/perf_event_open.h"
#include "counters/perf/overflow/output_record.h"
#include "counters/perf/overflow/records.h"
#include "src/base/machine.h"

struct pt_overflow_collector {
    struct pt_overflow_program *program;
    struct pt_sink *sink;
    uint32_t cpu;
    int fds[PT_DEEP_OUTPUTS];
    uint64_t ids[PT_DEEP_OUTPUTS];
    bool told_of_limit[PT_DEEP_LIMITS];

    /* Of the overflow whose sample is still to come. */
    struct pt_event origin;
    struct pt_deep_registers interrupted; /* pc is 0 if there are none */
    GArray *pages;
    struct pt_deep_summary summary; /* sp is 0 if there is none */
    GByteArray *agent_bytes;
    uint32_t agent_slot;

    struct pt_registers registers; /* that the latest sample borrows */
};

static bool open_output(struct pt_overflow_collector *collector, enum pt_deep_output output,
                        int ring_fd, struct perf_event_attr attr)
{
    int fd = pt_perf_event_open(&attr, PT_ANY_THREAD, (int)collector->cpu, -1);
    collector->fds[output] = fd;
    return fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_ID, &collector->ids[output]) &&
           !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) &&
           pt_overflow_program_route(collector->program, output, collector->cpu, fd);
}

struct pt_overflow_collector *pt_overflow_collector_create(struct pt_overflow_program *program,
                                                           uint32_t cpu, int ring_fd,
                                                           struct perf_event_attr blank,
                                                           struct pt_sink *sink)
{
    struct pt_overflow_collector *collector = g_new(struct pt_overflow_collector, 1);

    *collector = (struct pt_overflow_collector){
        .program = program,
        .sink = sink,
        .cpu = cpu,
        .origin.kind = PT_EVENT_STACK_PAGES,
        .pages = g_array_new(false, false, sizeof(struct pt_stack_page)),
        .agent_bytes = g_byte_array_new(),
    };
    memset(collector->fds, -1, sizeof(collector->fds));

    int opened = 0;
    while (opened < PT_DEEP_OUTPUTS &&
           open_output(collector, opened, ring_fd, pt_output_event_attr(blank)))
        opened++;
    if (opened == PT_DEEP_OUTPUTS)
        return collector;

    int refusal = errno;
    pt_overflow_collector_destroy(collector);
    errno = refusal;
    return NULL;
}

void pt_overflow_collector_destroy(struct pt_overflow_collector *collector)
{
    if (!collector)
        return;
    for (int output = 0; output < PT_DEEP_OUTPUTS; output++) {
        if (collector->fds[output] < 0)
            continue;
        pt_overflow_program_route(collector->program, output, collector->cpu, -1);
        close(collector->fds[output]);
    }
    g_array_unref(collector->pages);
    g_byte_array_unref(collector->agent_bytes);
    g_free(collector);
}

/* Pages are passed on even if their sample is not, since they will not be sent again. */
static void end_overflow(struct pt_overflow_collector *collector)
{
    struct pt_event *event = &collector->origin;

    event->stack_pages.pages = (const struct pt_stack_page *)collector->pages->data;
    event->stack_pages.count = collector->pages->len;
    if (event->stack_pages.count)
        collector->sink->emit(collector->sink, event);
    event->tid = 0;
    collector->summary.sp = collector->interrupted.pc = 0;
    g_array_set_size(collector->pages, 0);
    g_byte_array_set_size(collector->agent_bytes, 0);
}

static void take_stack_record(struct pt_overflow_collector *collector,
                              const struct pt_output_record *record)
{
    GArray *pages = collector->pages;

    if (record->size >= sizeof(collector->interrupted) &&
        record->size < sizeof(struct pt_stack_page)) {
        memcpy(&collector->interrupted, record->bytes, sizeof(collector->interrupted));
        return;
    }
    if (record->size >= sizeof(collector->summary) && record->size < sizeof(struct pt_stack_page)) {
        memcpy(&collector->summary, record->bytes, sizeof(collector->summary));
        return;
    }
    g_array_set_size(pages, pages->len + 1);
    memcpy(&g_array_index(pages, struct pt_stack_page, pages->len - 1), record->bytes,
           MIN(record->size, sizeof(struct pt_stack_page)));
}

bool pt_overflow_collector_take(struct pt_overflow_collector *collector,
                                const struct perf_event_header *record)
{
    const struct pt_output_record *output = (const struct pt_output_record *)record;

    if (record->type != PERF_RECORD_SAMPLE)
        return false;

    uint32_t index = 0;
    while (index < PT_DEEP_OUTPUTS && output->id != collector->ids[index])
        index++;
    if (index == PT_DEEP_OUTPUTS)
        return false;

    bool of_stack = index == PT_DEEP_STACK_OUTPUT;
    /* An overflow writes registers, pages, a summary and the agent's bytes, in that order. */
    if (output->tid != collector->origin.tid || collector->agent_bytes->len ||
        (of_stack && collector->summary.sp))
        end_overflow(collector);
    collector->origin.pid = output->pid;
    collector->origin.tid = output->tid;
    collector->origin.time = output->time;
    if (of_stack) {
        take_stack_record(collector, output);
    } else {
        g_byte_array_append(collector->agent_bytes, output->bytes, output->size);
        collector->agent_slot = index - PT_DEEP_AGENT_OUTPUT;
    }
    return true;
}

static void tell_of_limit(struct pt_overflow_collector *collector, enum pt_deep_limit limit)
{
    static const struct pt_event notes[PT_DEEP_LIMITS] = {
        [PT_DEEP_CPU_SHARE] = {PT_EVENT_NOTE,
                               .note = {PT_NOTE_WARNING,
                                        "some deep stacks are cut: reading them all would take "
                                        "over half of a CPU's time",
                                        "sample less often (-F, -c)"}},
        [PT_DEEP_INTERRUPT_TIME] =
            {PT_EVENT_NOTE, .note = {PT_NOTE_WARNING,
                                     "some deep stacks are cut: reading them all would "
                                     "make the kernel lower the whole machine's sample rate",
                                     "sample by timer, which has no such limit: "
                                     "-e cpu-clock"}},
    };

    if (!collector->told_of_limit[limit])
        collector->sink->emit(collector->sink, &notes[limit]);
    collector->told_of_limit[limit] = true;
}

/* These belong with the stack as it was copied, and the precise event's own do not. */
static void use_interrupts_registers(struct pt_overflow_collector *collector,
                                     struct pt_sample_event *sample)
{
#ifdef __x86_64__
    const struct pt_deep_registers *from = &collector->interrupted;
    uint64_t shift = from->sp - sample->registers->value[PT_REGISTER_SP];

    if (shift >= sample->stack_size && !sample->deep.top)
        return;
    collector->registers = (struct pt_registers){
        sample->registers->valid,
        {
            [PERF_REG_X86_AX] = from->ax,
            [PERF_REG_X86_BX] = from->bx,
            [PERF_REG_X86_CX] = from->cx,
            [PERF_REG_X86_DX] = from->dx,
            [PERF_REG_X86_SI] = from->si,
            [PERF_REG_X86_DI] = from->di,
            [PERF_REG_X86_BP] = from->bp,
            [PERF_REG_X86_SP] = from->sp,
            [PERF_REG_X86_IP] = from->pc,
            [PERF_REG_X86_R8] = from->r8,
            [PERF_REG_X86_R9] = from->r9,
            [PERF_REG_X86_R10] = from->r10,
            [PERF_REG_X86_R11] = from->r11,
            [PERF_REG_X86_R12] = from->r12,
            [PERF_REG_X86_R13] = from->r13,
            [PERF_REG_X86_R14] = from->r14,
            [PERF_REG_X86_R15] = from->r15,
        },
        sample->registers->is_32_bit,
    };
    sample->registers = &collector->registers;
    sample->starts_at_interrupt = true;
    shift = MIN(shift, sample->stack_size);
    sample->stack += shift;
    sample->stack_size -= shift;
#endif
}

void pt_overflow_collector_join(struct pt_overflow_collector *collector, struct pt_event *event)
{
    const struct pt_deep_summary *summary = &collector->summary;
    GByteArray *agent_bytes = collector->agent_bytes;

    if (event->kind == PT_EVENT_SAMPLE && event->tid && event->tid == collector->origin.tid) {
        if (summary->sp && !summary->top)
            tell_of_limit(collector, summary->limit);
        if (summary->sp)
            event->sample.deep =
                (struct pt_deep_stack){summary->sp, summary->top, summary->digest, summary->epoch};
        if (collector->interrupted.pc && collector->interrupted.pc == event->sample.interrupt_pc)
            use_interrupts_registers(collector, &event->sample);
        event->sample.overflow_bytes = agent_bytes->len ? agent_bytes->data : NULL;
        event->sample.overflow_size = agent_bytes->len;
        event->sample.overflow_slot = collector->agent_slot;
        /* Kernels differ in whether they read the clock before or after running the program. */
        collector->origin.time = event->time;
    }
    /* The record of throttling can come between the program's and the sample. */
    if (event->kind != PT_EVENT_THROTTLE)
        end_overflow(collector);
}
