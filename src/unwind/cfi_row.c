#include "src/unwind/cfi_row.h"

#include <dwarf.h>

/* Where a frame keeps one of its caller's registers. */
struct register_place {
    enum {
        PLACE_UNDEFINED,
        PLACE_SAME,
        PLACE_STACK,    /* at CFA + number */
        PLACE_REGISTER, /* in the DWARF register number */
        PLACE_IS_CFA,
        PLACE_COMPUTED,
    } kind;
    int32_t number;
};

static bool fits_offset(Dwarf_Word number)
{
    return (int64_t)number == (int32_t)number;
}

static struct register_place place_of(const struct pt_arch *arch, Dwarf_Frame *frame,
                                      int dwarf_register)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_register(frame, dwarf_register, room, &ops, &count) != 0)
        return (struct register_place){PLACE_COMPUTED, 0};
    if (count == 0)
        return (struct register_place){ops ? PLACE_UNDEFINED : PLACE_SAME, 0};
    if (count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < arch->dwarf_count)
        return (struct register_place){PLACE_REGISTER, (int32_t)ops[0].number};
    if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return (struct register_place){PLACE_COMPUTED, 0};
    if (count == 1)
        return (struct register_place){PLACE_STACK, 0};
    if (ops[1].atom == DW_OP_plus_uconst && fits_offset(ops[1].number))
        return (struct register_place){PLACE_STACK, (int32_t)ops[1].number};
    return (struct register_place){ops[1].atom == DW_OP_stack_value ? PLACE_IS_CFA : PLACE_COMPUTED,
                                   0};
}

/* False unless the CFA is a register plus a constant. */
static bool read_cfa(const struct pt_arch *arch, Dwarf_Frame *frame, uint8_t *base, int32_t *offset)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
        ops->number >= arch->dwarf_count || !fits_offset(ops->number2))
        return false;
    *base = arch->from_dwarf[ops->number];
    *offset = (int32_t)ops->number2;
    return true;
}

static bool lies_below_sp(const struct pt_arch *arch, Dwarf_Frame *frame,
                          struct register_place place)
{
    uint8_t base;
    int32_t offset;

    return read_cfa(arch, frame, &base, &offset) && base == arch->sp &&
           (int64_t)offset + place.number < 0;
}

/* A slot below the stack pointer has either been popped, so that the register has its old value
 * back, or lies in the red zone. Only a popped one was inside the frame in an earlier row. */
static bool was_popped(const struct pt_arch *arch, Dwarf_CFI *entry, Dwarf_Frame *frame,
                       int dwarf_register)
{
    Dwarf_Addr row_start;

    dwarf_frame_info(frame, &row_start, NULL, NULL);
    for (int rows = 0; rows <= PT_MAX_SAVED_REGISTERS; rows++) {
        g_autoptr(Dwarf_Frame) earlier = pt_cfi_entry_frame(entry, row_start - 1);
        if (!earlier)
            return false;

        struct register_place place = place_of(arch, earlier, dwarf_register);
        if (place.kind != PLACE_STACK)
            return false;
        if (!lies_below_sp(arch, earlier, place))
            return true;
        dwarf_frame_info(earlier, &row_start, NULL, NULL);
    }
    return false;
}

/* False if one of the preserved registers needs more than a rule can say. */
static bool read_preserved(const struct pt_arch *arch, Dwarf_CFI *entry, Dwarf_Frame *frame,
                           struct pt_rule *rule)
{
    bool simple = true;

    for (int number = 0; number < arch->dwarf_count; number++) {
        uint8_t index = arch->from_dwarf[number];
        if (!(arch->preserved & pt_register_bit(index)))
            continue;

        struct register_place place = place_of(arch, frame, number);
        /* libdw calls rbx undefined wherever the data does not mention it. */
        bool untouched = place.kind == PLACE_SAME || place.kind == PLACE_UNDEFINED;
        bool below_sp = place.kind == PLACE_STACK && lies_below_sp(arch, frame, place);

        if (untouched || (below_sp && was_popped(arch, entry, frame, number))) {
            rule->kept |= pt_register_bit(index);
        } else if (place.kind != PLACE_STACK) {
            simple = false;
        } else if (!below_sp) {
            rule->saved_register[rule->saved_count] = index;
            rule->saved_offset[rule->saved_count++] = place.number;
        }
    }
    return simple;
}

/* As longjmp and setcontext do, whose CFA is a buffer and no part of the stack. */
static bool loads_stack_pointer(const struct pt_arch *arch, Dwarf_Frame *frame)
{
    int number = 0;

    while (arch->from_dwarf[number] != arch->sp)
        number++;

    struct register_place place = place_of(arch, frame, number);
    return place.kind != PLACE_UNDEFINED && place.kind != PLACE_SAME && place.kind != PLACE_IS_CFA;
}

static enum pt_rule_kind read_frame(const struct pt_arch *arch, Dwarf_CFI *entry,
                                    Dwarf_Frame *frame, struct pt_rule *rule)
{
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);

    if (return_column < 0 || return_column >= arch->dwarf_count)
        return PT_RULE_UNUSABLE;

    struct register_place returns = place_of(arch, frame, return_column);
    if (returns.kind == PLACE_UNDEFINED)
        return PT_RULE_ROOT;
    if (is_signal)
        return PT_RULE_GENERAL_SIGNAL;
    if (loads_stack_pointer(arch, frame))
        return PT_RULE_UNUSABLE;

    bool simple = read_preserved(arch, entry, frame, rule);
    rule->return_register = PT_NO_REGISTER;
    if (returns.kind == PLACE_STACK)
        rule->return_offset = returns.number;
    else if (returns.kind == PLACE_SAME)
        rule->return_register = arch->from_dwarf[return_column];
    else if (returns.kind == PLACE_REGISTER)
        rule->return_register = arch->from_dwarf[returns.number];
    else
        simple = false;
    simple &= read_cfa(arch, frame, &rule->cfa_register, &rule->cfa_offset);
    return simple ? PT_RULE_SIMPLE : PT_RULE_GENERAL;
}

bool pt_cfi_row_read(const struct pt_arch *arch, Dwarf_CFI *entry, uint64_t elf_addr,
                     struct pt_rule *rule)
{
    g_autoptr(Dwarf_Frame) frame = pt_cfi_entry_frame(entry, elf_addr);

    if (frame)
        rule->kind = read_frame(arch, entry, frame, rule);
    return frame != NULL;
}
