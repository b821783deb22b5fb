#include "agents/lib/capture.h"

void pt_capture_init(struct pt_capture *capture, struct pt_agent_host *host,
                     const struct pt_interpreter *interpreter)
{
    g_assert(interpreter->layout_size <= PT_LARGEST_LAYOUT);
    *capture = (struct pt_capture){host, .late = pt_late_reader_create(interpreter)};
    pt_bpf_reader_init(&capture->bpf, host, interpreter->load_bpf);
}

void pt_capture_deinit(struct pt_capture *capture)
{
    pt_bpf_reader_deinit(&capture->bpf);
    pt_late_reader_destroy(capture->late);
}

struct pt_vm_record pt_vm_record_of(const struct pt_vm *vm)
{
    struct pt_vm_record record = {.address = vm->address};

    memcpy(record.layout, vm->layout, vm->interpreter->layout_size);
    return record;
}

void pt_capture_add_early(struct pt_capture *capture, struct pt_vm *vm)
{
    struct pt_vm_record record = pt_vm_record_of(vm);

    vm->is_in_bpf = vm->is_in_bpf || pt_bpf_reader_add(&capture->bpf, vm->process, &record);
}

void pt_capture_add(struct pt_capture *capture, struct pt_vm *vm)
{
    struct pt_vm_record record = pt_vm_record_of(vm);

    pt_bpf_reader_load(&capture->bpf);
    vm->is_in_bpf = vm->is_in_bpf ? pt_bpf_reader_update(&capture->bpf, vm->process, &record)
                                  : pt_bpf_reader_add(&capture->bpf, vm->process, &record);
    if (vm->is_in_bpf)
        return;

    g_autofree char *text =
        g_strconcat(vm->interpreter->name,
                    vm->interpreter->has_scattered_frames ? " stacks may be " : " stacks are ",
                    PT_APPROXIMATE ", read just after each sample", NULL);
    pt_bpf_reader_explain(&capture->bpf, text);
    pt_late_reader_set(capture->late, vm->process->pid, &record);
    capture->host->start_glancing(capture->host);
}

static bool is_stack(const struct pt_raw_stack *stack, size_t size)
{
    return size >= PT_RAW_STACK_SIZE(0) && stack->tag == PT_RAW_STACK_TAG &&
           stack->count <= PT_MAX_RAW_FRAMES && size >= PT_RAW_STACK_SIZE(stack->count);
}

void pt_capture_take(struct pt_capture *capture, uint32_t tid,
                     const struct pt_agent_message *message)
{
    const struct pt_raw_stack *stack = message->bytes;

    if (!is_stack(stack, message->size))
        return;
    /* One from a switch is posted just ahead of the native stack, which another agent sends. */
    capture->late_time = message->time + !!(stack->flags & PT_STACK_AT_BLOCK);
    capture->late_tid = tid;
    memcpy(&capture->late_stack, stack, PT_RAW_STACK_SIZE(stack->count));
}

const struct pt_raw_stack *pt_capture_stack(const struct pt_capture *capture,
                                            const struct pt_agent_walk *walk)
{
    uint32_t size;
    const void *bytes = capture->host->overflow_bytes(capture->host, &size);

    if (bytes)
        return is_stack(bytes, size) ? bytes : NULL;
    return capture->late_time == walk->time && capture->late_tid == walk->thread->tid
               ? &capture->late_stack
               : NULL;
}
