#include "src/unwind/cfi_table.h"

#include <dwarf.h>
#include <string.h>

#include "src/process/cfi_limits.h"

#define LONGEST_ENTRY (1 << 20)
#define SECTION_NAMES "\0.eh_frame"
#define LARGEST_IN_A_BYTE 63 /* as a variable-length number, signed or not */

enum {
    NAMES_SECTION = 1,
    FRAMES_SECTION,
    SECTIONS
};

/* libdw reads call frame information from ELF images only, so it gets a minimal one. */
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTIONS];
    char names[16];
};

struct pt_cfi_table {
    struct pt_unwind_table source;
    struct pt_fde_index index;
    uint16_t machine;

    /* The entry that was last asked for. */
    struct pt_address_range range;
    GByteArray *image;
    Elf *elf;
    Dwarf_CFI *entry; /* NULL if it was refused */
};

struct pt_cfi_table *pt_cfi_table_create(struct pt_unwind_table source, uint16_t machine)
{
    struct pt_cfi_table *table = g_new(struct pt_cfi_table, 1);

    elf_version(EV_CURRENT);
    *table = (struct pt_cfi_table){source, .machine = machine, .image = g_byte_array_new()};
    pt_fde_index_init(&table->index, &source);
    return table;
}

static void close_entry(struct pt_cfi_table *table)
{
    g_clear_pointer(&table->entry, dwarf_cfi_end);
    g_clear_pointer(&table->elf, elf_end);
}

void pt_cfi_table_destroy(struct pt_cfi_table *table)
{
    if (!table)
        return;
    close_entry(table);
    g_byte_array_unref(table->image);
    pt_fde_index_deinit(&table->index);
    g_free(table);
}

const struct pt_fde_index *pt_cfi_table_index(const struct pt_cfi_table *table)
{
    return &table->index;
}

static void put_number(GByteArray *image, uint64_t number, size_t size)
{
    g_byte_array_append(image, (const uint8_t *)&number, size);
}

static bool put_instructions(GByteArray *image, struct pt_bytes instructions, size_t address_size)
{
    size_t start = image->len;

    g_byte_array_append(image, instructions.at, instructions.size);
    return pt_cfi_is_within_limits(image->data + start, image->data + image->len, address_size);
}

/* Writes @entry and its common entry afresh, as an .eh_frame with absolute addresses. */
static bool put_entry(GByteArray *image, const struct pt_unwind_entry *entry)
{
    size_t size = entry->address_size == sizeof(uint32_t) ? sizeof(uint32_t) : sizeof(uint64_t);
    size_t operand_size = size == entry->address_size ? size : 0;
    const char *augmentation = entry->is_signal ? "zRS" : "zR";
    const uint8_t fields[] = {entry->code_factor, entry->data_factor & 0x7f, entry->return_column,
                              1, size == sizeof(uint32_t) ? DW_EH_PE_udata4 : DW_EH_PE_udata8};
    size_t common_size =
        sizeof(uint32_t) + 1 + strlen(augmentation) + 1 + sizeof(fields) + entry->initial.size;

    if (entry->code_factor > LARGEST_IN_A_BYTE || entry->return_column > LARGEST_IN_A_BYTE ||
        entry->data_factor < -LARGEST_IN_A_BYTE || entry->data_factor > LARGEST_IN_A_BYTE ||
        entry->own.size > LONGEST_ENTRY)
        return false;

    put_number(image, common_size, sizeof(uint32_t));
    put_number(image, 0, sizeof(uint32_t));
    put_number(image, 1, 1); /* the version */
    g_byte_array_append(image, (const uint8_t *)augmentation, strlen(augmentation) + 1);
    g_byte_array_append(image, fields, sizeof(fields));
    if (!put_instructions(image, entry->initial, operand_size))
        return false;

    put_number(image, sizeof(uint32_t) + 2 * size + 1 + entry->own.size, sizeof(uint32_t));
    put_number(image, common_size + 2 * sizeof(uint32_t), sizeof(uint32_t));
    put_number(image, entry->range.start, size);
    put_number(image, entry->range.end - entry->range.start, size);
    put_number(image, 0, 1); /* no augmentation data */
    return put_instructions(image, entry->own, operand_size);
}

static void wrap(GByteArray *image, uint16_t machine)
{
    struct wrapper wrapper = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTIONS,
                   .e_shstrndx = NAMES_SECTION},
        .sections[NAMES_SECTION] = {.sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct wrapper, names),
                                    .sh_size = sizeof(SECTION_NAMES)},
        .sections[FRAMES_SECTION] = {.sh_name = 1,
                                     .sh_type = SHT_PROGBITS,
                                     .sh_offset = sizeof(wrapper),
                                     .sh_size = image->len - sizeof(wrapper)},
        .names = SECTION_NAMES,
    };

    memcpy(image->data, &wrapper, sizeof(wrapper));
}

static void open_entry(struct pt_cfi_table *table, const struct pt_unwind_entry *entry)
{
    close_entry(table);
    table->range = entry->range;
    g_byte_array_set_size(table->image, sizeof(struct wrapper));
    if (!put_entry(table->image, entry))
        return;
    put_number(table->image, 0, sizeof(uint32_t)); /* the table's end */
    wrap(table->image, table->machine);
    table->elf = elf_memory((char *)table->image->data, table->image->len);
    table->entry = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
}

bool pt_cfi_table_find(const struct pt_cfi_table *table, uint64_t elf_addr,
                       struct pt_unwind_entry *entry)
{
    return pt_unwind_entry_at(&table->source, pt_fde_index_find(&table->index, elf_addr), entry) &&
           elf_addr >= entry->range.start && elf_addr < entry->range.end;
}

Dwarf_CFI *pt_cfi_table_entry(struct pt_cfi_table *table, uint64_t elf_addr)
{
    struct pt_unwind_entry entry;

    if (!pt_cfi_table_find(table, elf_addr, &entry))
        return NULL;
    if (entry.range.start != table->range.start || entry.range.end != table->range.end)
        open_entry(table, &entry);
    return table->entry;
}

Dwarf_Frame *pt_cfi_entry_frame(Dwarf_CFI *entry, uint64_t elf_addr)
{
    Dwarf_Frame *frame = NULL;

    return entry && dwarf_cfi_addrframe(entry, elf_addr, &frame) == 0 ? frame : NULL;
}
