#include "src/process/debug_locals.h"

#include <dwarf.h>

#include "src/process/debug_names.h"

#define MAX_DEPTH 128
#define MOST_LOCALS 128

struct locals_search {
    struct pt_types *types;
    uint64_t elf_addr;
    struct pt_piece frame; /* whose base is PT_BASE_FRAME if that is unknown */
    GArray *locals;
};

static void add_pointer(struct locals_search *search, const char *name, struct pt_local local)
{
    g_autoptr(GString) text = g_string_new(name);
    struct pt_type_path path = {.text = text};

    pt_types_descend(search->types, local.type, local.piece.offset, &path);
    if (path.rest || !pt_type_target(path.leaf, &local.type))
        return;
    local.name = g_strdup(text->str);
    g_array_append_val(search->locals, local);
}

static void add_local(struct locals_search *search, Dwarf_Die *die)
{
    struct pt_piece pieces[PT_MOST_PIECES];
    size_t count = pt_pieces_read(die, DW_AT_location, search->elf_addr, pieces);
    const char *name = dwarf_diename(die);
    struct pt_local local = {0};

    if (!name || !pt_die_type(die, &local.type))
        return;
    for (size_t i = 0; i < count && search->locals->len < MOST_LOCALS; i++) {
        local.piece = pieces[i];
        if (local.piece.base == PT_BASE_FRAME) {
            local.piece.base = search->frame.base;
            local.piece.number += search->frame.number;
        }
        if (local.piece.base == PT_BASE_FRAME || local.piece.kind == PT_PIECE_STATIC)
            continue;
        if (local.piece.kind == PT_PIECE_VALUE) {
            add_pointer(search, name, local);
            continue;
        }
        local.piece.size = local.piece.size ?: pt_type_size(local.type);
        local.name = g_strdup(name);
        g_array_append_val(search->locals, local);
    }
}

static void add_scope(struct locals_search *search, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die, inner;
    bool has_inner = false;

    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
            add_local(search, &die);
        } else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                   dwarf_haspc(&die, search->elf_addr) == 1) {
            inner = die;
            has_inner = true;
        }
    }
    if (has_inner && depth < MAX_DEPTH)
        add_scope(search, &inner, depth + 1);
}

static void clear_local(void *local)
{
    g_free(((struct pt_local *)local)->name);
}

GArray *pt_locals_at(struct pt_debug_info *info, struct pt_types *types, uint64_t elf_addr)
{
    struct locals_search search = {types,
                                   elf_addr,
                                   {.base = PT_BASE_FRAME},
                                   g_array_new(false, false, sizeof(struct pt_local))};
    struct pt_piece frame[PT_MOST_PIECES];
    Dwarf_Die function;

    g_array_set_clear_func(search.locals, clear_local);
    if (!pt_debug_info_function_entry_at(info, elf_addr, &function))
        return search.locals;
    if (pt_pieces_read(&function, DW_AT_frame_base, elf_addr, frame) == 1 &&
        frame->kind != PT_PIECE_STATIC)
        search.frame = *frame;
    add_scope(&search, &function, 0);
    return search.locals;
}
