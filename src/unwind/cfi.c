#include "src/unwind/cfi.h"

#include <gelf.h>
#include <glib.h>

#include "src/unwind/cfi_plain.h"
#include "src/unwind/cfi_row.h"
#include "src/unwind/go_rule.h"
#include "src/unwind/rule_tracer.h"

struct pt_cfi {
    struct pt_module *module;
    const struct pt_arch *arch; /* NULL if its code cannot be read */
    struct pt_cfi_table *eh_frame;
    uint64_t entry;
    uint64_t entry_stub_size;

    /* These come with the first address that needs them. */
    Elf *debug_elf; /* holds .debug_frame */
    struct pt_cfi_table *debug_frame;
    struct pt_rule_tracer *tracer;
    GHashTable *traced; /* rules by ELF address, for comparison with the unwind data */
};

struct pt_cfi *pt_cfi_create(struct pt_module *module)
{
    struct pt_cfi *cfi = g_new0(struct pt_cfi, 1);
    g_autoptr(Elf) elf = pt_module_open_elf(module);
    GElf_Ehdr header;

    cfi->module = module;
    if (!elf || !gelf_getehdr(elf, &header))
        return cfi;
    cfi->arch =
        pt_arch_32_bit && header.e_machine == pt_arch_32_bit->machine ? pt_arch_32_bit : &pt_arch;
    cfi->eh_frame = pt_cfi_table_create(pt_unwind_table_eh_frame(module), cfi->arch->machine);
    cfi->entry = header.e_entry;
    cfi->entry_stub_size = pt_arch_entry_stub_size(module, header.e_entry);
    return cfi;
}

void pt_cfi_destroy(struct pt_cfi *cfi)
{
    g_clear_pointer(&cfi->traced, g_hash_table_unref);
    pt_rule_tracer_destroy(cfi->tracer);
    pt_cfi_table_destroy(cfi->debug_frame);
    elf_end(cfi->debug_elf);
    pt_cfi_table_destroy(cfi->eh_frame);
    g_free(cfi);
}

const struct pt_fde_index *pt_cfi_eh_frame_index(const struct pt_cfi *cfi)
{
    return pt_cfi_table_index(cfi->eh_frame);
}

static Dwarf_CFI *debug_frame_entry(struct pt_cfi *cfi, uint64_t elf_addr)
{
    if (!cfi->debug_frame) {
        cfi->debug_elf = pt_module_open_elf(cfi->module);

        struct pt_unwind_table source = pt_unwind_table_debug_frame(cfi->debug_elf);
        if (!source.size) {
            elf_end(cfi->debug_elf);
            cfi->debug_elf = pt_module_open_debug_elf(cfi->module);
            source = pt_unwind_table_debug_frame(cfi->debug_elf);
        }
        cfi->debug_frame = pt_cfi_table_create(source, cfi->arch->machine);
    }
    return pt_cfi_table_entry(cfi->debug_frame, elf_addr);
}

Dwarf_Frame *pt_cfi_frame(struct pt_cfi *cfi, uint64_t elf_addr)
{
    return pt_cfi_entry_frame(pt_cfi_table_entry(cfi->eh_frame, elf_addr), elf_addr)
               ?: pt_cfi_entry_frame(debug_frame_entry(cfi, elf_addr), elf_addr);
}

static void read_tables(struct pt_cfi *cfi, uint64_t elf_addr, struct pt_rule *rule)
{
    struct pt_unwind_entry entry;

    rule->from_eh_frame =
        pt_cfi_table_find(cfi->eh_frame, elf_addr, &entry) &&
        (pt_cfi_plain_read(cfi->arch, &entry, elf_addr, rule) ||
         pt_cfi_row_read(cfi->arch, pt_cfi_table_entry(cfi->eh_frame, elf_addr), elf_addr, rule));
    if (!rule->from_eh_frame && !pt_go_rule_read(cfi->module, elf_addr, rule))
        pt_cfi_row_read(cfi->arch, debug_frame_entry(cfi, elf_addr), elf_addr, rule);
    rule->is_32_bit = cfi->arch != &pt_arch;
}

static struct pt_rule_tracer *tracer_of(struct pt_cfi *cfi)
{
    return cfi->tracer = cfi->tracer ?: pt_rule_tracer_create(cfi->module);
}

bool pt_cfi_call_may_reach(struct pt_cfi *cfi, uint64_t return_addr, uint64_t elf_addr)
{
    return cfi->arch != &pt_arch ||
           pt_rule_tracer_call_may_reach(tracer_of(cfi), return_addr, elf_addr);
}

static void trace(struct pt_cfi *cfi, uint64_t elf_addr, bool ends_call, struct pt_rule *rule)
{
    *rule = (struct pt_rule){0};
    pt_rule_tracer_derive(tracer_of(cfi), elf_addr + ends_call, ends_call, rule);
    rule->ends_call = ends_call;
    rule->traced = rule->kind != PT_RULE_NONE;
}

void pt_cfi_derive_rule(struct pt_cfi *cfi, uint64_t elf_addr, struct pt_rule *rule)
{
    *rule = (struct pt_rule){0};
    pt_module_prefetch(cfi->module, elf_addr);
    if (cfi->arch)
        read_tables(cfi, elf_addr, rule);
    rule->ends_call = pt_arch_follows_call(cfi->module, elf_addr + 1);

    /* The dynamic loader's entry has no unwind data, or data that claims a caller. */
    if (elf_addr - cfi->entry < cfi->entry_stub_size) {
        rule->kind = PT_RULE_ROOT;
    } else if (cfi->arch == &pt_arch) {
        pt_arch_amend_rule(cfi->module, elf_addr, rule);
        if (rule->kind == PT_RULE_NONE)
            trace(cfi, elf_addr, rule->ends_call, rule);
    }
}

const struct pt_rule *pt_cfi_traced_rule(struct pt_cfi *cfi, uint64_t elf_addr, bool ends_call)
{
    static const struct pt_rule none = {.kind = PT_RULE_NONE};

    if (cfi->arch != &pt_arch)
        return &none;
    cfi->traced = cfi->traced ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);

    gpointer key = GSIZE_TO_POINTER(2 * elf_addr + ends_call);
    struct pt_rule *rule = g_hash_table_lookup(cfi->traced, key);
    if (!rule) {
        rule = g_new(struct pt_rule, 1);
        trace(cfi, elf_addr, ends_call, rule);
        g_hash_table_insert(cfi->traced, key, rule);
    }
    return rule;
}
