#include "src/process/openmp_regions.h"

#include <string.h>

struct region_search {
    GHashTable *regions; /* their starts */
    GArray *uses;
    bool has_fixed_addresses;
};

static void offer(struct region_search *search, uint64_t target, uint64_t site)
{
    if (g_hash_table_contains(search->regions, GSIZE_TO_POINTER(target)))
        g_array_append_vals(search->uses, &(struct pt_region_use){target, site}, 1);
}

/* Needs no decoding, since other bytes hardly ever give all 32 bits of a region's address. */
static void scan_x86_64(struct region_search *search, const uint8_t *code, size_t size,
                        uint64_t start)
{
    for (size_t at = 2; at + sizeof(int32_t) <= size; at++) {
        bool call_or_jump = (code[at - 1] & 0xfe) == 0xe8;
        bool lea_from_rip = code[at - 2] == 0x8d && (code[at - 1] & 0xc7) == 0x05;
        bool move_immediate = (code[at - 1] & 0xf8) == 0xb8;
        int32_t operand;

        memcpy(&operand, code + at, sizeof(operand));
        if (call_or_jump || lea_from_rip)
            offer(search, start + at + sizeof(operand) + operand, start + at);
        else if (move_immediate && search->has_fixed_addresses)
            offer(search, (uint32_t)operand, start + at);
    }
}

static uint64_t sign_extended(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);

    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static void scan_aarch64(struct region_search *search, const uint8_t *code, size_t size,
                         uint64_t start)
{
    uint64_t pages[32] = {0}; /* what adrp last put in each register */

    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint64_t pc = start + at;
        uint32_t word;

        memcpy(&word, code + at, sizeof(word));

        uint64_t distance = sign_extended((word >> 5) << 2 | (word >> 29 & 3), 21);
        if ((word & 0x7c000000) == 0x14000000) /* b, bl */
            offer(search, pc + 4 * sign_extended(word, 26), pc);
        else if ((word & 0x9f000000) == 0x10000000) /* adr */
            offer(search, pc + distance, pc);
        else if ((word & 0x9f000000) == 0x90000000) /* adrp */
            pages[word & 31] = ((pc >> 12) + distance) << 12;
        else if ((word & 0xffc00000) == 0x91000000 && (word >> 5 & 31) != 31) /* add */
            offer(search, pages[word >> 5 & 31] + (word >> 10 & 0xfff), pc);
    }
}

GArray *pt_region_uses_find(struct pt_elf_image *image, const struct pt_symbol_table *functions)
{
    g_autoptr(GHashTable) regions = g_hash_table_new(NULL, NULL);
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    GElf_Ehdr header;

    for (guint i = 0; i < functions->symbols->len; i++) {
        const struct pt_symbol *symbol = &g_array_index(functions->symbols, struct pt_symbol, i);

        if (pt_symbol_is_nameless_region(symbol->name))
            g_hash_table_add(regions, GSIZE_TO_POINTER(symbol->start));
    }
    if (!g_hash_table_size(regions) || !gelf_getehdr(elf, &header))
        return NULL;

    struct region_search search = {regions, g_array_new(false, false, sizeof(struct pt_region_use)),
                                   header.e_type == ET_EXEC};
    size_t unread = image->size; /* segments of a crafted file can overlap */
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        size_t size;
        const uint8_t *code = (const uint8_t *)pt_elf_image_at(image, segment->p_vaddr, &size);

        if (!code || segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || size > unread)
            continue;
        unread -= size;
        if (header.e_machine == EM_X86_64)
            scan_x86_64(&search, code, size, segment->p_vaddr);
        else if (header.e_machine == EM_AARCH64)
            scan_aarch64(&search, code, size, segment->p_vaddr);
    }
    return search.uses;
}
