#include "src/unwind/jit_cfi.h"

#include "src/unwind/cfi_row.h"

struct pt_jit_cfi {
    uint8_t *eh_frame;
    struct pt_cfi_table *table;
};

struct pt_jit_cfi *pt_jit_cfi_create(const void *eh_frame, size_t size, uint64_t address)
{
    struct pt_jit_cfi *cfi = g_new(struct pt_jit_cfi, 1);

    cfi->eh_frame = g_memdup2(eh_frame, size);
    cfi->table = pt_cfi_table_create(
        (struct pt_unwind_table){cfi->eh_frame, size, address, .eh = true}, pt_arch.machine);
    return cfi;
}

void pt_jit_cfi_destroy(struct pt_jit_cfi *cfi)
{
    pt_cfi_table_destroy(cfi->table);
    g_free(cfi->eh_frame);
    g_free(cfi);
}

void pt_jit_cfi_derive_rule(struct pt_jit_cfi *cfi, uint64_t address, struct pt_rule *rule)
{
    *rule = (struct pt_rule){0};
    pt_cfi_row_read(&pt_arch, pt_cfi_table_entry(cfi->table, address), address, rule);
}
