/* The local variables that can tell what lies at an address, when one instruction runs. */
#pragma once

#include "src/process/debug_info.h"
#include "src/process/debug_locations.h"
#include "src/process/debug_types.h"

/* An object in memory; or, as a PT_PIECE_VALUE, a pointer. Its base is never PT_BASE_FRAME. */
struct pt_local {
    char *name;
    Dwarf_Die type; /* of the object, or of what the pointer points to */
    struct pt_piece piece;
};

/* Those in scope at @elf_addr, the outermost first. The caller unrefs the array. */
GArray *pt_locals_at(struct pt_debug_info *info, struct pt_types *types, uint64_t elf_addr);
