#include "src/process/cfi_limits.h"

#include <dwarf.h>

#include "src/base/bytes.h"

#define MAX_REGISTER 1023
#define MAX_REMEMBERED 1024
#define LONGEST_EXPRESSION 4096

/* r is a register, n another variable-length number, b a block, a an address, and a digit that many
 * bytes. libdw stops at an operation that it does not know. */
static const char *const operands[] = {
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rn",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "nn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
    [DW_CFA_offset] = "n",
};

static bool pass_operand(char kind, struct pt_bytes *rest, size_t address_size)
{
    const uint8_t *start = rest->at;
    uint64_t number = kind == 'a' ? address_size : (uint64_t)(kind - '0');

    if (kind == 'a' && !address_size)
        return false;
    if (kind > 'a')
        number = pt_bytes_take_leb128(rest);
    /* We and libdw might not agree on where a number of more than ten bytes ends. */
    if (rest->at - start == 10 && start[9] & 0x80)
        return false;
    if (kind == 'b' && number > LONGEST_EXPRESSION)
        return false;
    if (kind != 'r' && kind != 'n')
        pt_bytes_take(rest, number);
    return kind != 'r' || number <= MAX_REGISTER;
}

bool pt_cfi_is_within_limits(const uint8_t *at, const uint8_t *end, size_t address_size)
{
    unsigned remembered = 0;

    for (struct pt_bytes rest = {at, .size = end - at}; rest.size;) {
        uint8_t byte = *pt_bytes_take(&rest, 1).at;
        uint8_t operation = byte & 0xc0 ?: byte;

        remembered += operation == DW_CFA_remember_state;
        remembered -= operation == DW_CFA_restore_state && remembered;
        if (remembered > MAX_REMEMBERED)
            return false;
        for (const char *kind = operation < G_N_ELEMENTS(operands) ? operands[operation] : NULL;
             kind && *kind; kind++) {
            if (!pass_operand(*kind, &rest, address_size))
                return false;
        }
    }
    return true;
}
