/* It trusts the tables as far as the program's own exceptions do. */
#include "agents/runtime/trampoline/frame_rule.h"

#include <dwarf.h>
#include <stddef.h>

#if defined(__x86_64__)
#define STACK_POINTER 7
#define FRAME_POINTER 6
#define HAS_LINK_REGISTER false
#elif defined(__aarch64__)
#define STACK_POINTER 31
#define FRAME_POINTER 29
#define HAS_LINK_REGISTER true
#endif

#define NO_REGISTER UINT8_MAX
#define MAX_REMEMBERED 4
#define EXTENDED_LENGTH UINT32_MAX

struct cfi_row {
    int64_t cfa_offset;
    int64_t return_offset;
    uint8_t cfa_register;
    enum {
        UNCHANGED,
        SAVED,
        ELSEWHERE
    } return_place : 8;
};

struct cfi_machine {
    const uint8_t *next;
    uint64_t location;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint8_t address_encoding;
    bool augmented;
    bool signs;
    bool overflowed; /* a number had more than 63 bits */
    unsigned remembered;
    struct cfi_row row, initial, memory[MAX_REMEMBERED];
};

static uint64_t read_fixed(struct cfi_machine *machine, unsigned size)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)*machine->next++ << 8 * i;
    return value;
}

static uint64_t read_varint(struct cfi_machine *machine, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;

    do {
        byte = *machine->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 63);
    machine->overflowed |= byte & 0x80;
    return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(struct cfi_machine *machine)
{
    return read_varint(machine, false);
}

static uint8_t read_register(struct cfi_machine *machine)
{
    uint64_t number = read_unsigned(machine);

    return number < NO_REGISTER ? number : NO_REGISTER;
}

static int64_t read_factored(struct cfi_machine *machine, bool is_signed)
{
    return (int64_t)(read_varint(machine, is_signed) * machine->data_factor);
}

static void skip_block(struct cfi_machine *machine)
{
    uint64_t size = read_unsigned(machine);

    machine->next += size < EXTENDED_LENGTH ? size : EXTENDED_LENGTH;
}

/* The number alone, whatever it is relative to. */
static uint64_t read_encoded(struct cfi_machine *machine, uint8_t encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_uleb128:
        return read_unsigned(machine);
    case DW_EH_PE_udata2:
        return read_fixed(machine, 2);
    case DW_EH_PE_udata4:
        return read_fixed(machine, 4);
    default:
        return read_fixed(machine, 8);
    }
}

static void place(struct cfi_machine *machine, uint64_t column, int where, int64_t offset)
{
    if (column == machine->return_column) {
        machine->row.return_place = where;
        machine->row.return_offset = offset;
    }
}

static void restore(struct cfi_machine *machine, uint64_t column)
{
    place(machine, column, machine->initial.return_place, machine->initial.return_offset);
}

/* An instruction whose first operand is a register, and which says where that is kept. */
static bool run_placement(struct cfi_machine *machine, uint8_t operation)
{
    uint64_t column = read_unsigned(machine);

    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        place(machine, column, SAVED, read_factored(machine, operation != DW_CFA_offset_extended));
        return true;
    case DW_CFA_restore_extended:
        restore(machine, column);
        return true;
    case DW_CFA_same_value:
        place(machine, column, UNCHANGED, 0);
        return true;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        read_unsigned(machine);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        skip_block(machine);
        break;
    case DW_CFA_undefined:
        break;
    default:
        return false;
    }
    place(machine, column, ELSEWHERE, 0);
    return true;
}

static bool run_extended(struct cfi_machine *machine, uint8_t operation)
{
    struct cfi_row *row = &machine->row;

    switch (operation) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            read_fixed(machine, 1U << (operation - DW_CFA_advance_loc1)) * machine->code_factor;
        return true;
    case DW_CFA_remember_state:
        machine->memory[machine->remembered % MAX_REMEMBERED] = *row;
        return ++machine->remembered <= MAX_REMEMBERED;
    case DW_CFA_restore_state:
        if (!machine->remembered)
            return false;
        *row = machine->memory[--machine->remembered];
        return true;
    case DW_CFA_def_cfa:
        row->cfa_register = read_register(machine);
        /* fall through */
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = (int64_t)read_unsigned(machine);
        return true;
    case DW_CFA_def_cfa_sf:
        row->cfa_register = read_register(machine);
        /* fall through */
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = read_factored(machine, true);
        return true;
    case DW_CFA_def_cfa_register:
        row->cfa_register = read_register(machine);
        return true;
    case DW_CFA_def_cfa_expression:
        row->cfa_register = NO_REGISTER;
        skip_block(machine);
        return true;
    case DW_CFA_GNU_args_size:
        read_unsigned(machine);
        return true;
    case DW_CFA_AARCH64_negate_ra_state:
        machine->signs = true;
        return HAS_LINK_REGISTER; /* elsewhere it is SPARC's saving of a window */
    default:
        return run_placement(machine, operation);
    }
}

static bool run(struct cfi_machine *machine, const uint8_t *end, uint64_t address)
{
    while (machine->next < end && machine->location <= address) {
        uint8_t operation = *machine->next++;
        uint8_t operand = operation & 0x3f;

        if (operation - operand == DW_CFA_advance_loc)
            machine->location += operand * machine->code_factor;
        else if (operation - operand == DW_CFA_offset)
            place(machine, operand, SAVED, read_factored(machine, false));
        else if (operation - operand == DW_CFA_restore)
            restore(machine, operand);
        else if (!run_extended(machine, operation))
            return false;
    }
    return machine->next <= end && !machine->overflowed;
}

static bool read_augmentation(struct cfi_machine *machine, const uint8_t *letters)
{
    machine->augmented = *letters == 'z';
    if (!machine->augmented)
        return !*letters;

    uint64_t size = read_unsigned(machine);
    const uint8_t *end = machine->next + size;
    while (*++letters) {
        if (*letters == 'R')
            machine->address_encoding = *machine->next++;
        else if (*letters == 'L')
            machine->next++;
        else if (*letters == 'P')
            read_encoded(machine, *machine->next++);
        else if (*letters != 'B') /* 'S' is a signal frame */
            return false;
    }
    machine->next = end;
    return true;
}

static bool run_common_entry(struct cfi_machine *machine, const uint8_t *start)
{
    machine->next = start;

    uint64_t length = read_fixed(machine, 4);
    const uint8_t *end = machine->next + length;
    uint8_t version = machine->next[4];
    const uint8_t *letters = machine->next + 5;
    if (length == EXTENDED_LENGTH || (version != 1 && version != 3))
        return false;
    for (machine->next = letters; *machine->next++;)
        continue;
    machine->code_factor = read_unsigned(machine);
    machine->data_factor = (int64_t)read_varint(machine, true);
    machine->return_column = read_unsigned(machine);
    if (!read_augmentation(machine, letters) || !run(machine, end, UINT64_MAX))
        return false;
    machine->initial = machine->row;
    return true;
}

static bool run_entry(struct cfi_machine *machine, const uint8_t *start, uint64_t entry,
                      uint64_t address)
{
    machine->next = start;

    uint64_t length = read_fixed(machine, 4);
    if (length == EXTENDED_LENGTH || !run_common_entry(machine, start + 4 - read_fixed(machine, 4)))
        return false;
    machine->next = start + 8;
    read_encoded(machine, machine->address_encoding);
    if (address - entry >= read_encoded(machine, machine->address_encoding))
        return false;
    if (machine->augmented)
        skip_block(machine);
    machine->location = entry;
    return run(machine, start + 4 + length, address);
}

/* The table as every linker writes it. */
struct index {
    uint8_t version;
    uint8_t section_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t section;
    uint32_t count;
    struct pair {
        int32_t entry; /* both from the header's start */
        int32_t description;
    } pairs[];
};

static const struct pair *search(const struct index *index, uint64_t address)
{
    if (!index || index->version != 1 || (index->section_encoding & 7) != DW_EH_PE_udata4 ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;

    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if ((uint64_t)index + index->pairs[middle].entry <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &index->pairs[low - 1] : NULL;
}

bool pt_frame_rule_find(const void *header, uint64_t address, struct pt_frame_rule *rule)
{
    const struct pair *pair = search(header, address);
    struct cfi_machine machine = {.row.cfa_register = NO_REGISTER};
    const struct cfi_row *row = &machine.row;

    if (!pair)
        return false;

    uint64_t entry = (uint64_t)header + pair->entry;
    if (!run_entry(&machine, (const uint8_t *)header + pair->description, entry, address))
        return false;
    *rule = (struct pt_frame_rule){.entry = entry,
                                   .cfa_offset = (int32_t)row->cfa_offset,
                                   .from_frame_pointer = row->cfa_register == FRAME_POINTER,
                                   .in_link_register = row->return_place == UNCHANGED,
                                   .signs = machine.signs,
                                   .return_offset = (int32_t)row->return_offset};
    return rule->cfa_offset == row->cfa_offset && rule->return_offset == row->return_offset &&
           (rule->from_frame_pointer || row->cfa_register == STACK_POINTER) &&
           (row->return_place == SAVED || (rule->in_link_register && HAS_LINK_REGISTER));
}
