#include "agents/python/native_frames.h"

#include "src/process/module.h"
#include "src/unwind/arch.h"

#define LARGEST_COLD_PART (128 << 10)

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

/* What is inlined into the loop would otherwise seem to call the Python function that it serves. */
static pt_agent_frame_id loop_frame(struct pt_python_vm *vm)
{
    struct pt_agent_frame loop = {PT_PYTHON_LOOP, .module = vm->base.module.name, .glue = true};

    return vm->loop_frame = vm->loop_frame ?: vm->base.host->intern_frame(vm->base.host, &loop);
}

void pt_python_learn_of_loop(struct pt_python_vm *vm, const struct pt_python_native_frame *frame)
{
    struct pt_function_range *cold = &vm->cold_loop;

    if (frame->is_loop || !pt_python_may_be_loop(vm, frame))
        return;

    uint64_t end = MAX(cold->start + cold->size, frame->address + 1);
    uint64_t start = cold->size ? MIN(cold->start, frame->address) : frame->address;
    if (end - start <= LARGEST_COLD_PART)
        *cold = (struct pt_function_range){start, end - start};
}

static void save_registers(struct pt_agent_host *host, const struct pt_agent_walk *walk,
                           struct pt_python_loop_variables *variables)
{
    uint64_t all = pt_register_bit(PT_MAX_REGISTERS) - 1;

    *variables =
        (struct pt_python_loop_variables){host, walk->pc, walk->after_call, .sp = walk->sp};
    for (uint64_t left = walk->after_call ? pt_arch.preserved : all; left; left &= left - 1)
        host->read_register(host, __builtin_ctzll(left),
                            &variables->registers[__builtin_ctzll(left)]);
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
                                           .variables = -1, .address = address, .sp = walk->sp};
    struct pt_python_loop_variables variables;

    if (address < vm->base.module.start || address >= vm->base.module.end)
        return PT_AGENT_DECLINED;
    if (frame.is_loop || !seen->has_loop)
        save_registers(host, walk, &variables);
    if (frame.is_loop && vm->base.state == PT_VM_READABLE)
        host->push_frame(host, loop_frame(vm));
    else
        host->push_native(host, is_glue(vm, address));

    enum pt_agent_step step = host->step_native(host);
    frame.size = variables.size = step == PT_AGENT_CALLER ? walk->sp - frame.sp : 0;
    if (frame.is_loop && frame.size && is_calling)
        vm->loop_frame_size = frame.size;

    bool is_innermost_loop = !seen->has_loop && pt_python_may_be_loop(vm, &frame);
    if (is_innermost_loop) {
        seen->has_loop = true;
        seen->loop = seen->frames->len;
        seen->is_in_loop = !is_calling;
    }
    if (frame.is_loop || is_innermost_loop)
        frame.variables = (int32_t)g_array_append_val(seen->variables, variables)->len - 1;
    g_array_append_val(seen->frames, frame);
    return step;
}

const struct pt_python_loop_variables *
pt_python_variables_of(const struct pt_python_native_stack *seen, uint32_t index)
{
    int32_t at = g_array_index(seen->frames, struct pt_python_native_frame, index).variables;

    return at < 0 ? NULL : &g_array_index(seen->variables, struct pt_python_loop_variables, at);
}

void pt_python_native_stack_reset(struct pt_python_native_stack *seen)
{
    g_array_set_size(seen->frames, 0);
    g_array_set_size(seen->variables, 0);
    seen->has_loop = seen->is_in_loop = false;
}
