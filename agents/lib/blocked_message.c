#include "agents/lib/blocked_message.h"

#include <glib.h>

#include "src/base/event.h"

bool pt_post_with_blocked_stack(struct pt_agent_outbox *outbox, struct pt_agent_message message,
                                const struct pt_blocked_call *expected)
{
    g_autofree void *stack = g_malloc(PT_BLOCKED_STACK_SIZE);
    uint64_t registers[PT_MAX_REGISTERS];
    struct pt_blocked_call call;
    size_t size =
        pt_blocked_stack_read(message.pid, message.tid, &call, stack, PT_BLOCKED_STACK_SIZE);

    if (size && (!expected || pt_is_same_block(&call, expected))) {
        message.register_mask = pt_blocked_call_registers(&call, registers);
        message.registers = registers;
        message.stack = stack;
        message.stack_size = size;
    }
    outbox->post(outbox, &message);
    return message.stack_size;
}
