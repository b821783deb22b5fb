#include "src/process/debug_locations.h"

#include <dwarf.h>

#include "src/process/module.h"

enum progress {
    NOTHING,
    CONSTANT, /* in .number, which may yet turn out to be thread-local */
    PLACED,
    OBSCURE,
};

static enum progress start_piece(Dwarf_Attribute *location, Dwarf_Op *op, struct pt_piece *piece)
{
    Dwarf_Attribute indexed;

    piece->kind = PT_PIECE_MEMORY;
    piece->number = op->number;
    switch (op->atom) {
    case DW_OP_addr:
        piece->kind = PT_PIECE_STATIC;
        return PLACED;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        piece->kind = PT_PIECE_STATIC;
        return dwarf_getlocation_attr(location, op, &indexed) ||
                       dwarf_formaddr(&indexed, &piece->number)
                   ? OBSCURE
                   : PLACED;
    case DW_OP_const4u:
    case DW_OP_const8u:
        return CONSTANT;
    case DW_OP_reg0 ... DW_OP_reg31:
        piece->kind = PT_PIECE_VALUE;
        piece->base = op->atom - DW_OP_reg0;
        piece->number = 0;
        return PLACED;
    case DW_OP_breg0 ... DW_OP_breg31:
        piece->base = op->atom - DW_OP_breg0;
        return PLACED;
    case DW_OP_fbreg:
        piece->base = PT_BASE_FRAME;
        return PLACED;
    case DW_OP_call_frame_cfa:
        piece->base = PT_BASE_CFA;
        piece->number = 0;
        return PLACED;
    default:
        return OBSCURE;
    }
}

static enum progress continue_piece(const Dwarf_Op *op, enum progress progress,
                                    struct pt_piece *piece)
{
    bool is_local = op->atom == DW_OP_form_tls_address || op->atom == DW_OP_GNU_push_tls_address;

    if (is_local && (progress == CONSTANT || piece->kind == PT_PIECE_STATIC)) {
        piece->kind = PT_PIECE_STATIC;
        piece->number += PT_THREAD_LOCAL_BASE;
    } else if (progress == PLACED && op->atom == DW_OP_plus_uconst) {
        piece->number += op->number;
    } else if (progress == PLACED && op->atom == DW_OP_stack_value &&
               piece->kind == PT_PIECE_MEMORY) {
        piece->kind = PT_PIECE_VALUE;
    } else {
        return OBSCURE;
    }
    return PLACED;
}

size_t pt_pieces_read(Dwarf_Die *die, unsigned name, uint64_t elf_addr,
                      struct pt_piece pieces[PT_MOST_PIECES])
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t length, count = 0;
    struct pt_piece piece = {0};
    enum progress progress = NOTHING;

    if (!dwarf_attr(die, name, &location) ||
        dwarf_getlocation_addr(&location, elf_addr, &ops, &length, 1) != 1)
        return 0;
    for (size_t i = 0; i < length && count < PT_MOST_PIECES; i++) {
        if (ops[i].atom == DW_OP_bit_piece)
            return count;
        if (ops[i].atom == DW_OP_piece) {
            piece.size = ops[i].number;
            if (progress == PLACED && piece.size)
                pieces[count++] = piece;
            piece = (struct pt_piece){.offset = piece.offset + piece.size};
            progress = NOTHING;
        } else if (progress == NOTHING) {
            progress = start_piece(&location, &ops[i], &piece);
        } else if (progress != OBSCURE) {
            progress = continue_piece(&ops[i], progress, &piece);
        }
    }
    if (progress == PLACED && !piece.offset)
        pieces[count++] = piece;
    return count;
}
