#include "src/unwind/cfi_plain.h"

#include <dwarf.h>

#define LONGEST_PROGRAM (64 << 10)
#define LARGEST_FACTOR 8
#define LARGEST_OPERAND (1 << 27) /* so that it fits in 32 bits with its factor */
#define MAX_REMEMBERED 2
#define COLUMNS 64

struct plain_row {
    uint64_t on_stack; /* a bit for each column; the others are as the caller left them */
    bool has_cfa;
    uint32_t cfa_column;
    int32_t cfa_offset;
    int32_t offsets[COLUMNS];
};

struct plain_program {
    const struct pt_unwind_entry *entry;
    struct pt_bytes rest;
    bool refused;
    uint64_t distance; /* from the current row to the address that is asked for */
    bool arrived;
    struct plain_row row, initial, remembered[MAX_REMEMBERED];
    unsigned depth;
};

static int32_t take_operand(struct plain_program *program)
{
    const uint8_t *start = program->rest.at;
    uint64_t operand = pt_bytes_take_leb128(&program->rest);

    program->refused |=
        program->rest.at == start || program->rest.at[-1] & 0x80 || operand > LARGEST_OPERAND;
    return program->refused ? 0 : (int32_t)operand;
}

static void advance(struct plain_program *program, uint64_t units)
{
    uint64_t bytes = units * program->entry->code_factor;

    program->refused |= program->rest.overrun;
    program->arrived = bytes > program->distance;
    program->distance -= bytes;
}

static void run_extended(struct plain_program *program, uint8_t operation)
{
    struct plain_row *row = &program->row;

    switch (operation) {
    case DW_CFA_nop:
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(program,
                pt_bytes_take_fixed(&program->rest, 1 << (operation - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_def_cfa:
        row->has_cfa = true;
        row->cfa_column = take_operand(program);
        row->cfa_offset = take_operand(program);
        break;
    case DW_CFA_def_cfa_register:
        row->cfa_column = take_operand(program);
        break;
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = take_operand(program);
        break;
    case DW_CFA_remember_state:
        if (program->depth < MAX_REMEMBERED)
            program->remembered[program->depth++] = *row;
        else
            program->refused = true;
        break;
    case DW_CFA_restore_state:
        if (program->depth)
            *row = program->remembered[--program->depth];
        else
            program->refused = true;
        break;
    case DW_CFA_GNU_args_size:
        take_operand(program);
        break;
    default:
        program->refused = true;
    }
    program->refused |= !row->has_cfa;
}

static void run(struct plain_program *program, struct pt_bytes instructions)
{
    struct plain_row *row = &program->row;

    for (program->rest = instructions;
         program->rest.size && !program->refused && !program->arrived;) {
        uint8_t byte = *pt_bytes_take(&program->rest, 1).at;
        unsigned low = byte % COLUMNS;
        uint64_t bit = UINT64_C(1) << low;

        if (byte - low == DW_CFA_advance_loc) {
            advance(program, low);
        } else if (byte - low == DW_CFA_offset) {
            row->on_stack |= bit;
            row->offsets[low] = take_operand(program) * (int32_t)program->entry->data_factor;
        } else if (byte - low == DW_CFA_restore) {
            row->on_stack = (row->on_stack & ~bit) | (program->initial.on_stack & bit);
            row->offsets[low] = program->initial.offsets[low];
        } else {
            run_extended(program, byte);
        }
    }
}

static bool make_rule(const struct pt_arch *arch, const struct plain_row *row,
                      uint64_t return_column, struct pt_rule *rule)
{
    if (!row->has_cfa || row->cfa_column >= arch->dwarf_count ||
        return_column >= arch->dwarf_count || !(row->on_stack >> return_column & 1))
        return false;

    struct pt_rule made = pt_rule_of_frame(arch->from_dwarf[row->cfa_column], row->cfa_offset);
    made.return_offset = row->offsets[return_column];
    for (unsigned column = 0; column < arch->dwarf_count; column++) {
        uint8_t index = arch->from_dwarf[column];
        uint64_t preserved = arch->preserved & pt_register_bit(index);

        if (!(row->on_stack >> column & 1)) {
            made.kept |= preserved;
        } else if (index == arch->sp) {
            return false;
        } else if (preserved) {
            /* Only earlier rows tell a slot that was popped from one in the red zone. */
            if (made.cfa_register == arch->sp && row->cfa_offset + row->offsets[column] < 0)
                return false;
            made.saved_register[made.saved_count] = index;
            made.saved_offset[made.saved_count++] = row->offsets[column];
        }
    }
    *rule = made;
    return true;
}

bool pt_cfi_plain_read(const struct pt_arch *arch, const struct pt_unwind_entry *entry,
                       uint64_t elf_addr, struct pt_rule *rule)
{
    if (entry->is_signal || entry->own.size > LONGEST_PROGRAM || !entry->code_factor ||
        entry->code_factor > LARGEST_FACTOR || entry->data_factor < -LARGEST_FACTOR ||
        entry->data_factor > LARGEST_FACTOR)
        return false;

    struct plain_program program = {.entry = entry};
    run(&program, entry->initial);
    if (program.arrived || program.depth)
        return false;
    program.initial = program.row;
    program.distance = elf_addr - entry->range.start;
    run(&program, entry->own);
    return !program.refused && make_rule(arch, &program.row, entry->return_column, rule);
}
