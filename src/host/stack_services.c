/* Services for the stacks that come with no sample: a message's, and a blocked thread's. */
#include "src/host/hosted_agent.h"

#include "src/os/blocked_thread.h"

struct pt_blocked_stack {
    struct pt_sample_event sample;
    struct pt_registers registers;
    uint8_t bytes[PT_BLOCKED_STACK_SIZE];
};

static pt_agent_context_id describe(struct pt_host *host, struct pt_task *task, uint64_t time,
                                    const struct pt_sample_event *stack)
{
    host->described_task = task;
    host->described_stack = stack;
    return pt_host_show_context(host, pt_host_context(host, task, time, stack));
}

static pt_agent_context_id message_context(struct pt_agent_host *services)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    const struct pt_event *event = hosted->message;

    hosted->host->described_task = NULL;
    if (!event || !(event->message.stack.registers || event->message.stack.user_depth))
        return PT_CONTEXT_ROOT;
    return describe(hosted->host,
                    pt_tasks_get(pt_target_of(services)->tasks, event->pid, event->tid),
                    event->time, &event->message.stack);
}

static pt_agent_context_id blocked_context(struct pt_agent_host *services,
                                           struct pt_agent_thread *thread)
{
    struct pt_host *host = pt_hosted_of(services)->host;
    struct pt_blocked_stack *stack = host->blocked =
        host->blocked ?: g_new(struct pt_blocked_stack, 1);
    struct pt_blocked_call call;

    host->described_task = NULL;
    if (!services->live || !thread->tid)
        return PT_CONTEXT_ROOT;

    size_t size = pt_blocked_stack_read(thread->process->pid, thread->tid, &call, stack->bytes,
                                        sizeof(stack->bytes));
    if (!size)
        return PT_CONTEXT_ROOT;
    stack->registers.valid = pt_blocked_call_registers(&call, stack->registers.value);
    stack->registers.is_32_bit = false;
    stack->sample = (struct pt_sample_event){
        .registers = &stack->registers, .stack = stack->bytes, .stack_size = size};
    return describe(host, pt_task_of(thread), host->time, &stack->sample);
}

static bool message_frame(struct pt_agent_host *services, uint32_t depth,
                          struct pt_agent_native_frame *frame)
{
    const struct pt_task *task = pt_hosted_of(services)->host->described_task;
    uint64_t runtime_addr;

    if (!task || !pt_walker_last_address(task, depth, &runtime_addr))
        return false;

    const struct pt_mapping *mapping = pt_space_find(&task->process->space, runtime_addr);
    frame->module = mapping ? mapping->module->name : "";
    frame->symbol =
        mapping ? pt_module_symbol_at(mapping->module, runtime_addr - mapping->bias) : NULL;
    return true;
}

static bool frame_argument(struct pt_agent_host *services, uint32_t depth, uint32_t index,
                           uint64_t *value)
{
    const struct pt_host *host = pt_hosted_of(services)->host;

    return host->described_task &&
           pt_walker_argument(host->walker, &host->described_task->process->space,
                              host->described_stack, depth, index, value);
}

void pt_offer_stack_services(struct pt_agent_host *services)
{
    services->message_context = message_context;
    services->blocked_context = blocked_context;
    services->message_frame = message_frame;
    services->frame_argument = frame_argument;
}
