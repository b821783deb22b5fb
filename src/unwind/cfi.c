#include "src/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>
#include <stdlib.h>

#include "src/process/go_table.h"
#include "src/process/unwind_entries.h"
#include "src/unwind/arch.h"

struct pt_cfi {
    struct pt_module *module;
    Elf *elf;
    Dwarf_CFI *eh_frame;
    struct pt_go_table go;
    uint64_t entry;
    uint64_t entry_stub_size;

    /* Opened on the first address that .eh_frame lacks, since libdw inflates every section. */
    bool debug_frame_sought;
    Elf *debug_elf;
    Dwarf *dwarf;
    Dwarf_CFI *debug_frame;
};

/* Where a frame keeps one of its caller's registers. */
struct place {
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

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf_Frame, free)

struct pt_cfi *pt_cfi_create(struct pt_module *module)
{
    struct pt_cfi *cfi = g_new0(struct pt_cfi, 1);
    GElf_Ehdr header;

    cfi->module = module;
    cfi->elf = pt_module_open_elf(module);
    if (cfi->elf && gelf_getehdr(cfi->elf, &header)) {
        cfi->eh_frame = pt_module_has_modest_cfi(module) ? dwarf_getcfi_elf(cfi->elf) : NULL;
        cfi->go = pt_module_go_table(module);
        cfi->entry = header.e_entry;
        cfi->entry_stub_size = pt_arch_entry_stub_size(module, header.e_entry);
    }
    return cfi;
}

void pt_cfi_destroy(struct pt_cfi *cfi)
{
    dwarf_end(cfi->dwarf);
    elf_end(cfi->debug_elf);
    dwarf_cfi_end(cfi->eh_frame);
    elf_end(cfi->elf);
    g_free(cfi);
}

Elf *pt_cfi_elf(const struct pt_cfi *cfi)
{
    return cfi->elf;
}

static Elf_Scn *debug_frame_section(Elf *elf)
{
    GElf_Shdr header;

    return pt_elf_section(elf, ".debug_frame", &header)
               ?: pt_elf_section(elf, ".zdebug_frame", &header);
}

static Dwarf_CFI *debug_frame_of(struct pt_cfi *cfi)
{
    if (cfi->debug_frame_sought || !cfi->elf)
        return cfi->debug_frame;
    cfi->debug_frame_sought = true;

    Elf *holder = cfi->elf;
    if (!debug_frame_section(holder))
        holder = cfi->debug_elf = pt_module_open_debug_elf(cfi->module);
    if (debug_frame_section(holder)) {
        cfi->dwarf = dwarf_begin_elf(holder, DWARF_C_READ, NULL);
        /* By now it has been inflated. */
        const Elf_Data *data = elf_getdata(debug_frame_section(holder), NULL);
        if (data &&
            pt_unwind_table_is_modest((unsigned char *)elf_getident(holder, NULL), data, false))
            cfi->debug_frame = dwarf_getcfi(cfi->dwarf);
    }
    return cfi->debug_frame;
}

static Dwarf_Frame *frame_at(Dwarf_CFI *table, uint64_t elf_addr)
{
    Dwarf_Frame *frame = NULL;

    return table && dwarf_cfi_addrframe(table, elf_addr, &frame) == 0 ? frame : NULL;
}

static bool fits_offset(Dwarf_Word number)
{
    return (int64_t)number == (int32_t)number;
}

static struct place place_of(Dwarf_Frame *frame, int dwarf_register)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_register(frame, dwarf_register, room, &ops, &count) != 0)
        return (struct place){PLACE_COMPUTED, 0};
    if (count == 0)
        return (struct place){ops ? PLACE_UNDEFINED : PLACE_SAME, 0};
    if (count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < pt_arch.dwarf_count)
        return (struct place){PLACE_REGISTER, (int32_t)ops[0].number};
    if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return (struct place){PLACE_COMPUTED, 0};
    if (count == 1)
        return (struct place){PLACE_STACK, 0};
    if (ops[1].atom == DW_OP_plus_uconst && fits_offset(ops[1].number))
        return (struct place){PLACE_STACK, (int32_t)ops[1].number};
    return (struct place){ops[1].atom == DW_OP_stack_value ? PLACE_IS_CFA : PLACE_COMPUTED, 0};
}

/* False unless the CFA is a register plus a constant. */
static bool read_cfa(Dwarf_Frame *frame, uint8_t *base, int32_t *offset)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
        ops->number >= pt_arch.dwarf_count || !fits_offset(ops->number2))
        return false;
    *base = pt_arch.from_dwarf[ops->number];
    *offset = (int32_t)ops->number2;
    return true;
}

static bool lies_below_sp(Dwarf_Frame *frame, struct place place)
{
    uint8_t base;
    int32_t offset;

    return read_cfa(frame, &base, &offset) && base == pt_arch.sp &&
           (int64_t)offset + place.number < 0;
}

/* A slot below the stack pointer has either been popped, so that the register has its old value
 * back, or lies in the red zone. Only a popped one was inside the frame in an earlier row. */
static bool was_popped(Dwarf_CFI *table, Dwarf_Frame *frame, int dwarf_register)
{
    Dwarf_Addr row_start;

    dwarf_frame_info(frame, &row_start, NULL, NULL);
    for (int rows = 0; rows <= PT_MAX_SAVED_REGISTERS; rows++) {
        g_autoptr(Dwarf_Frame) earlier = frame_at(table, row_start - 1);
        if (!earlier)
            return false;

        struct place place = place_of(earlier, dwarf_register);
        if (place.kind != PLACE_STACK)
            return false;
        if (!lies_below_sp(earlier, place))
            return true;
        dwarf_frame_info(earlier, &row_start, NULL, NULL);
    }
    return false;
}

/* False if one of the preserved registers needs more than a rule can say. */
static bool read_preserved(Dwarf_CFI *table, Dwarf_Frame *frame, struct pt_rule *rule)
{
    bool simple = true;

    for (int number = 0; number < pt_arch.dwarf_count; number++) {
        uint8_t index = pt_arch.from_dwarf[number];
        if (!(pt_arch.preserved & pt_register_bit(index)))
            continue;

        struct place place = place_of(frame, number);
        /* libdw calls rbx undefined wherever the data does not mention it. */
        bool untouched = place.kind == PLACE_SAME || place.kind == PLACE_UNDEFINED;
        bool below_sp = place.kind == PLACE_STACK && lies_below_sp(frame, place);

        if (untouched || (below_sp && was_popped(table, frame, number))) {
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
static bool loads_stack_pointer(Dwarf_Frame *frame)
{
    int number = 0;

    while (pt_arch.from_dwarf[number] != pt_arch.sp)
        number++;

    struct place place = place_of(frame, number);
    return place.kind != PLACE_UNDEFINED && place.kind != PLACE_SAME && place.kind != PLACE_IS_CFA;
}

static enum pt_rule_kind read_frame(Dwarf_CFI *table, Dwarf_Frame *frame, struct pt_rule *rule)
{
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);

    if (return_column < 0 || return_column >= pt_arch.dwarf_count)
        return PT_RULE_UNUSABLE;

    struct place returns = place_of(frame, return_column);
    if (returns.kind == PLACE_UNDEFINED)
        return PT_RULE_ROOT;
    if (is_signal)
        return PT_RULE_GENERAL_SIGNAL;
    if (loads_stack_pointer(frame))
        return PT_RULE_UNUSABLE;

    bool simple = read_preserved(table, frame, rule);
    rule->return_register = PT_NO_REGISTER;
    if (returns.kind == PLACE_STACK)
        rule->return_offset = returns.number;
    else if (returns.kind == PLACE_SAME)
        rule->return_register = pt_arch.from_dwarf[return_column];
    else if (returns.kind == PLACE_REGISTER)
        rule->return_register = pt_arch.from_dwarf[returns.number];
    else
        simple = false;
    simple &= read_cfa(frame, &rule->cfa_register, &rule->cfa_offset);
    return simple ? PT_RULE_SIMPLE : PT_RULE_GENERAL;
}

bool pt_cfi_read_table(Dwarf_CFI *table, uint64_t elf_addr, struct pt_rule *rule)
{
    g_autoptr(Dwarf_Frame) frame = frame_at(table, elf_addr);

    if (frame)
        rule->kind = read_frame(table, frame, rule);
    return frame != NULL;
}

/* False where the table leaves it to the DWARF, which knows nothing of roots and other stacks. */
static bool read_go_table(const struct pt_go_table *go, uint64_t elf_addr, struct pt_rule *rule)
{
    struct pt_go_function function;

    if (!pt_go_function_at(go, elf_addr, &function))
        return false;
    if (function.is_root || function.switches_stacks) {
        rule->kind = function.is_root ? PT_RULE_ROOT : PT_RULE_UNUSABLE;
        return true;
    }

    int32_t size = pt_go_frame_size(go, &function, elf_addr);
    if (size < 0 || pt_arch.link != PT_NO_REGISTER)
        return false;
    *rule = (struct pt_rule){.kind = PT_RULE_SIMPLE,
                             .cfa_register = pt_arch.sp,
                             .cfa_offset = size + (int32_t)sizeof(uint64_t),
                             .return_register = PT_NO_REGISTER,
                             .return_offset = -(int32_t)sizeof(uint64_t)};
    return true;
}

void pt_cfi_derive_rule(struct pt_cfi *cfi, uint64_t elf_addr, struct pt_rule *rule)
{
    *rule = (struct pt_rule){0};
    pt_module_prefetch(cfi->module, elf_addr);
    rule->from_eh_frame = pt_cfi_read_table(cfi->eh_frame, elf_addr, rule);
    if (!rule->from_eh_frame && !read_go_table(&cfi->go, elf_addr, rule))
        pt_cfi_read_table(debug_frame_of(cfi), elf_addr, rule);
    rule->ends_call = pt_arch_follows_call(cfi->module, elf_addr + 1);
    /* The dynamic loader's entry has no unwind data, or data that claims a caller. */
    if (elf_addr - cfi->entry < cfi->entry_stub_size)
        rule->kind = PT_RULE_ROOT;
    else
        pt_arch_amend_rule(cfi->module, elf_addr, rule);
}
