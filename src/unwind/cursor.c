#include "src/unwind/cursor.h"

#include "src/unwind/arch.h"

bool pt_cursor_init(struct pt_cursor *cursor, const struct pt_sample_event *sample)
{
    uint64_t needed = pt_register_bit(pt_arch.pc) | pt_register_bit(pt_arch.sp);

    if (!sample->registers || (sample->registers->valid & needed) != needed ||
        (sample->registers->is_32_bit && !pt_arch_32_bit))
        return false;

    cursor->registers = *sample->registers;
    cursor->registers.valid &= ~needed;
    cursor->pc = sample->registers->value[pt_arch.pc];
    cursor->sp = sample->registers->value[pt_arch.sp];
    cursor->after_call = false;
    cursor->stack = sample->stack;
    cursor->stack_start = cursor->sp;
    cursor->stack_size = sample->stack_size;
    return true;
}

bool pt_cursor_frame_pointer(const struct pt_cursor *cursor, uint64_t *value)
{
    return pt_register_get(cursor, pt_arch.frame_pointer, value);
}

bool pt_cursor_link_register(const struct pt_cursor *cursor, uint64_t *return_addr)
{
    if (!pt_register_get(cursor, pt_arch.link, return_addr))
        return false;
    *return_addr = pt_arch_strip_signature(*return_addr);
    return true;
}

void pt_cursor_set_frame_pointer(struct pt_cursor *cursor, uint64_t value)
{
    pt_register_set(cursor, pt_arch.frame_pointer, value);
}

void pt_cursor_move(struct pt_cursor *cursor, uint64_t return_addr, uint64_t sp)
{
    cursor->pc = pt_arch_strip_signature(return_addr);
    cursor->sp = sp;
    cursor->after_call = true;
    cursor->registers.valid = 0;
}
