#include "agents/lib/capture.h"

#include <unistd.h>

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>
#endif

void pt_capture_init(struct pt_capture *capture, struct pt_agent_host *host,
                     const struct pt_interpreter *interpreter)
{
    g_assert(interpreter->layout_size <= PT_LARGEST_LAYOUT);
    *capture = (struct pt_capture){host, -1, -1, .late = pt_late_reader_create(interpreter)};
}

void pt_capture_deinit(struct pt_capture *capture)
{
    close(capture->program_fd);
    close(capture->vms_fd);
    pt_error_destroy(capture->no_bpf);
    pt_late_reader_destroy(capture->late);
}

static struct pt_error *load(struct pt_capture *capture, const struct pt_interpreter *interpreter)
{
    int output = capture->host->overflow_output(capture->host);

    if (output < 0)
        return pt_bpf_probe() ?: pt_error_create("no BPF program runs when a sample is taken");
    return interpreter->load_bpf(output, &capture->program_fd, &capture->vms_fd);
}

/* With NULL, it removes the process. */
static bool tell_bpf(const struct pt_capture *capture, uint32_t pid, const struct pt_vm_record *vm)
{
#ifdef PT_HAVE_BPF
    if (capture->vms_fd >= 0)
        return !(vm ? bpf_map_update_elem(capture->vms_fd, &pid, vm, BPF_ANY)
                    : bpf_map_delete_elem(capture->vms_fd, &pid));
#endif
    return false;
}

struct pt_vm_record pt_vm_record_of(const struct pt_vm *vm)
{
    struct pt_vm_record record = {.address = vm->address};

    memcpy(record.layout, vm->layout, vm->interpreter->layout_size);
    return record;
}

void pt_capture_load(struct pt_capture *capture, const struct pt_interpreter *interpreter)
{
    if (capture->program_fd < 0 && !capture->no_bpf)
        capture->no_bpf = load(capture, interpreter);
}

static bool add_to_bpf(struct pt_capture *capture, struct pt_vm *vm)
{
    struct pt_agent_host *host = capture->host;
    struct pt_vm_record record = pt_vm_record_of(vm);

    vm->is_in_bpf =
        tell_bpf(capture, vm->process->pid, &record) &&
        (vm->is_in_bpf || host->run_at_overflow_for(host, vm->process, capture->program_fd));
    return vm->is_in_bpf;
}

void pt_capture_add_early(struct pt_capture *capture, struct pt_vm *vm)
{
    if (!vm->is_in_bpf)
        add_to_bpf(capture, vm);
}

void pt_capture_add(struct pt_capture *capture, struct pt_vm *vm)
{
    struct pt_agent_host *host = capture->host;
    const char *name = vm->interpreter->name;
    struct pt_vm_record record = pt_vm_record_of(vm);

    pt_capture_load(capture, vm->interpreter);
    if (add_to_bpf(capture, vm))
        return;

    const struct pt_error *reason = capture->no_bpf;
    g_autofree char *text = g_strconcat(
        name, vm->interpreter->has_scattered_frames ? " stacks may be " : " stacks are ",
        PT_APPROXIMATE ", read just after each sample: ",
        reason ? reason->cause : "BPF cannot serve this one as well", NULL);
    host->note(host, false, text, reason ? reason->remedy : NULL);
    pt_late_reader_set(capture->late, vm->process->pid, &record);
    host->start_glancing(host);
}

void pt_capture_remove(struct pt_capture *capture, uint32_t pid)
{
    tell_bpf(capture, pid, NULL);
    pt_late_reader_set(capture->late, pid, NULL);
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
