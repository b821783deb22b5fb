/* Where DWARF says that a variable is, for the simple expressions that compilers mostly write. */
#pragma once

#include <elfutils/libdw.h>

#define PT_MOST_PIECES 8

/* A piece's base is a register, as DWARF numbers them, or one of these. */
enum {
    PT_DWARF_REGISTERS = 32,
    PT_BASE_FRAME = PT_DWARF_REGISTERS, /* the function's DW_AT_frame_base */
    PT_BASE_CFA,
};

enum pt_piece_kind {
    PT_PIECE_STATIC, /* it lies at the module's address .number */
    PT_PIECE_MEMORY, /* it lies at .base + .number */
    PT_PIECE_VALUE,  /* it lies nowhere, and equals .base + .number */
};

struct pt_piece {
    uint64_t offset; /* in the variable */
    uint64_t size;   /* 0 if it is the whole variable */
    uint64_t number;
    unsigned base;
    enum pt_piece_kind kind;
};

/* Reads the attribute @name of @die as it holds at @elf_addr, and gives the number of pieces that
 * could be understood. */
size_t pt_pieces_read(Dwarf_Die *die, unsigned name, uint64_t elf_addr,
                      struct pt_piece pieces[PT_MOST_PIECES]);
