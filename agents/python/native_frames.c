#include "agents/python/native_frames.h"

#include "src/process/module.h"
#include "src/unwind/arch.h"

static bool is_within(const struct pt_function_range *range, uint64_t address)
{
    return address - range->start < range->size;
}

/* In a program that has Python linked in, only the names tell its code from the program's own. */
static bool is_glue(const struct pt_python_vm *vm, uint64_t address)
{
    if (!vm->is_within_program)
        return true;

    const char *name = pt_module_symbol_at(vm->base.module.handle, address - vm->base.module.bias);
    return name && g_str_has_prefix(name + (*name == '_'), "Py");
}

static void save_registers(struct pt_agent_host *host, const struct pt_agent_walk *walk,
                           struct pt_python_loop_variables *variables)
{
    uint64_t wanted = walk->after_call ? pt_arch.preserved : UINT64_MAX;

    variables->pc = walk->pc;
    for (unsigned i = 0; i < PT_MAX_REGISTERS; i++) {
        if (!(wanted & pt_register_bit(i)) || !host->read_register(host, i, &variables->values[i]))
            variables->values[i] = 0;
    }
}

void pt_python_read_loop_slots(struct pt_agent_host *host, struct pt_python_native_stack *seen)
{
    const struct pt_python_native_frame *loop =
        &g_array_index(seen->frames, struct pt_python_native_frame, seen->loop);
    uint64_t *slots = seen->variables.values + PT_MAX_REGISTERS;

    for (uint64_t i = 0; i < PT_PYTHON_LOOP_SLOTS; i++) {
        if (i * PT_WORD >= loop->size || !host->read_stack(host, loop->sp + i * PT_WORD, &slots[i]))
            slots[i] = 0;
    }
}

enum pt_agent_step pt_python_step(struct pt_python_vm *vm, struct pt_python_native_stack *seen,
                                  const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = vm->base.host;
    bool is_calling = walk->after_call;
    uint64_t address = walk->pc - is_calling;
    struct pt_python_native_frame frame = {walk->depth,
                                           is_within(&vm->base.entry_function, address) ||
                                               is_within(&vm->cold_loop, address),
                                           .sp = walk->sp};

    if (!seen->has_loop)
        save_registers(host, walk, &seen->variables);
    host->push_native(host, is_glue(vm, address));

    enum pt_agent_step step = host->step_native(host);
    frame.size = step == PT_AGENT_CALLER ? walk->sp - frame.sp : 0;
    if (frame.is_loop && frame.size && is_calling)
        vm->loop_frame_size = frame.size;
    if (!seen->has_loop && pt_python_may_be_loop(vm, &frame)) {
        seen->has_loop = true;
        seen->loop = seen->frames->len;
        seen->is_in_loop = !is_calling;
    }
    g_array_append_val(seen->frames, frame);
    return step;
}

void pt_python_native_stack_reset(struct pt_python_native_stack *seen)
{
    g_array_set_size(seen->frames, 0);
    seen->has_loop = seen->is_in_loop = false;
}
