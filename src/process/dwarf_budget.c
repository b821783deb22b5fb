#include "src/process/dwarf_budget.h"

#include <dwarf.h>
#include <string.h>

#include "src/process/image.h"

#define ALLOWANCE (UINT64_C(256) << 20)
#define PER_FILE_BYTE 16

/* Roughly what libdw keeps for each. */
#define UNIT_COST 1536
#define ABBREVIATION_COST 64
#define ROW_COST 64
#define PATH_COST 128

#define UNAFFORDABLE UINT64_MAX

struct line_table {
    Elf *elf;
    struct pt_bytes reader;     /* the zeros past its end close every list */
    struct pt_bytes strings[2]; /* .debug_str and .debug_line_str */
    size_t offset_size;
    uint64_t longest_folder;
    uint64_t cost;
    uint64_t most; /* at which counting may stop */
};

void pt_dwarf_budget_init(struct pt_dwarf_budget *budget, uint64_t file_size)
{
    *budget = (struct pt_dwarf_budget){ALLOWANCE + PER_FILE_BYTE * file_size,
                                       .line_tables = g_hash_table_new(NULL, NULL)};
}

void pt_dwarf_budget_deinit(struct pt_dwarf_budget *budget)
{
    g_hash_table_unref(budget->line_tables);
}

bool pt_dwarf_budget_take(struct pt_dwarf_budget *budget, uint64_t bytes)
{
    bool affordable = bytes <= budget->left;

    budget->left -= affordable ? bytes : 0;
    budget->exceeded |= !affordable;
    return affordable;
}

/* Gives its length. */
static uint64_t take_text(struct pt_bytes *reader)
{
    size_t length = reader->size ? strnlen((const char *)reader->at, reader->size) : 0;

    pt_bytes_take(reader, length + 1);
    return length;
}

/* libdw has inflated it by now. False if several sections go by its names, since which of those
 * libdw reads depends on its version. */
static bool find_section(Elf *elf, const char *name, struct pt_bytes *contents)
{
    unsigned count = 0;
    GElf_Shdr header;

    *contents = (struct pt_bytes){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;

        const char *rest = strstr(pt_elf_section_name(elf, &header), name);
        if (!rest || (rest[strlen(name)] && !g_str_equal(rest + strlen(name), ".dwo")))
            continue;

        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            *contents = (struct pt_bytes){data->d_buf, .size = data->d_size};
        count++;
    }
    return count <= 1;
}

/* Units may share a table, but each gets a copy. The bytes count too, which bounds the time. */
static uint64_t cost_of_abbreviations(struct pt_bytes table)
{
    size_t size = table.size;
    uint64_t count = 0;

    for (; pt_bytes_take_leb128(&table); count++) {
        pt_bytes_take_leb128(&table); /* the tag */
        pt_bytes_take(&table, 1);     /* whether it has children */
        for (uint64_t name = 1, form = 0; name || form;) {
            name = pt_bytes_take_leb128(&table);
            form = pt_bytes_take_leb128(&table);
            if (form == DW_FORM_implicit_const)
                pt_bytes_take_leb128(&table);
        }
    }
    return MAX(count * ABBREVIATION_COST, size - table.size);
}

bool pt_dwarf_budget_take_units(struct pt_dwarf_budget *budget, Dwarf *dwarf)
{
    struct pt_bytes abbreviations;
    uint64_t cost = 0;
    uint64_t signature;
    uint64_t *const sections[] = {NULL, &signature}; /* this selects .debug_types */

    if (!find_section(dwarf_getelf(dwarf), "debug_abbrev", &abbreviations))
        cost = UNAFFORDABLE;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        for (Dwarf_Off at = 0, table;
             cost <= budget->left && dwarf_next_unit(dwarf, at, &at, NULL, NULL, &table, NULL, NULL,
                                                     sections[i], NULL) == 0;)
            cost += UNIT_COST + cost_of_abbreviations(pt_bytes_from(abbreviations, table));
    }
    return pt_dwarf_budget_take(budget, cost);
}

/* libdw joins each file's name to its folder's. */
static void count_path(struct line_table *table, uint64_t length, bool is_folder)
{
    table->cost += PATH_COST + length + (is_folder ? 0 : table->longest_folder);
    if (is_folder)
        table->longest_folder = MAX(table->longest_folder, length);
}

/* Gives its length if it is text. */
static uint64_t take_field(struct line_table *table, uint64_t form)
{
    static const uint8_t sizes[] = {[DW_FORM_data1] = 1,
                                    [DW_FORM_data2] = 2,
                                    [DW_FORM_data4] = 4,
                                    [DW_FORM_data8] = 8,
                                    [DW_FORM_data16] = 16};
    struct pt_bytes *reader = &table->reader;

    if (form == DW_FORM_string)
        return take_text(reader);
    if (form == DW_FORM_strp || form == DW_FORM_line_strp) {
        struct pt_bytes text = pt_bytes_from(table->strings[form == DW_FORM_line_strp],
                                             pt_bytes_take_fixed(reader, table->offset_size));

        return take_text(&text);
    }
    if (form == DW_FORM_udata)
        pt_bytes_take_leb128(reader);
    else if (form == DW_FORM_block)
        pt_bytes_take(reader, pt_bytes_take_leb128(reader));
    else if (form < sizeof(sizes) && sizes[form])
        pt_bytes_take(reader, sizes[form]);
    else
        table->cost = table->most + 1;
    return 0;
}

/* From DWARF 5 on, a list begins with the layout of its entries. */
static void count_described_paths(struct line_table *table, bool are_folders)
{
    uint64_t fields = pt_bytes_take_fixed(&table->reader, 1);
    uint64_t forms[UINT8_MAX];

    for (uint64_t i = 0; i < fields; i++) {
        pt_bytes_take_leb128(&table->reader); /* its meaning */
        forms[i] = pt_bytes_take_leb128(&table->reader);
    }
    for (uint64_t left = pt_bytes_take_leb128(&table->reader); left && table->cost <= table->most;
         left--) {
        uint64_t length = fields;

        for (uint64_t i = 0; i < fields; i++)
            length += take_field(table, forms[i]);
        count_path(table, length, are_folders);
    }
}

static void count_listed_paths(struct line_table *table, bool are_folders)
{
    for (uint64_t length; (length = take_text(&table->reader));) {
        count_path(table, length, are_folders);
        for (int i = 0; !are_folders && i < 3; i++) /* folder, time and size */
            pt_bytes_take_leb128(&table->reader);
    }
}

/* libdw goes by the operands that it knows an extended operation to have, whatever its length. */
static void count_extended(struct line_table *table)
{
    struct pt_bytes operation =
        pt_bytes_take(&table->reader, pt_bytes_take_fixed(&table->reader, 1));
    uint64_t code = pt_bytes_take_fixed(&operation, 1);

    if (code == DW_LNE_end_sequence) {
        table->cost += ROW_COST;
    } else if (code == DW_LNE_define_file) {
        count_path(table, take_text(&operation), false);
        for (int i = 0; i < 3; i++)
            pt_bytes_take_leb128(&operation);
    } else if (code == DW_LNE_set_address) {
        pt_bytes_take(&operation, sizeof(uint64_t));
    } else if (code == DW_LNE_set_discriminator) {
        pt_bytes_take_leb128(&operation);
    }
    table->cost += operation.size * (PATH_COST + table->longest_folder);
}

static void count_rows(struct line_table *table, struct pt_bytes operand_counts,
                       uint64_t first_special)
{
    struct pt_bytes *reader = &table->reader;

    while (reader->size) {
        uint64_t code = pt_bytes_take_fixed(reader, 1);

        if (code >= first_special || code == DW_LNS_copy) {
            table->cost += ROW_COST;
        } else if (!code) {
            count_extended(table);
        } else if (code == DW_LNS_fixed_advance_pc) {
            pt_bytes_take(reader, sizeof(uint16_t));
        } else {
            struct pt_bytes count = pt_bytes_from(operand_counts, code - 1);

            for (uint64_t left = pt_bytes_take_fixed(&count, 1); left && reader->size; left--)
                pt_bytes_take_leb128(reader);
        }
    }
}

static void count_table(struct line_table *table)
{
    struct pt_bytes *reader = &table->reader;
    uint64_t length = pt_bytes_take_fixed(reader, sizeof(uint32_t));

    table->offset_size = length == DWARF3_LENGTH_64_BIT ? sizeof(uint64_t) : sizeof(uint32_t);
    if (length == DWARF3_LENGTH_64_BIT)
        length = pt_bytes_take_fixed(reader, sizeof(uint64_t));
    *reader = pt_bytes_take(reader, length);

    uint64_t version = pt_bytes_take_fixed(reader, sizeof(uint16_t));
    pt_bytes_take(reader, version >= 5 ? 2 : 0); /* the sizes of addresses */

    uint64_t header_size = pt_bytes_take_fixed(reader, table->offset_size);
    struct pt_bytes program = pt_bytes_from(*reader, header_size);
    pt_bytes_take(reader, version >= 4 ? 5 : 4); /* how rows advance */

    uint64_t first_special = pt_bytes_take_fixed(reader, 1);
    struct pt_bytes operand_counts = pt_bytes_take(reader, first_special - 1);
    (version >= 5 ? count_described_paths : count_listed_paths)(table, true);
    (version >= 5 ? count_described_paths : count_listed_paths)(table, false);
    *reader = program;
    count_rows(table, operand_counts, first_special);
}

/* libdw needs as much again while it sorts the rows. */
static bool take_table(struct pt_dwarf_budget *budget, struct line_table *table)
{
    table->most = budget->left / 2;
    if (!find_section(table->elf, "debug_str", &table->strings[0]) ||
        !find_section(table->elf, "debug_line_str", &table->strings[1]))
        return pt_dwarf_budget_take(budget, UNAFFORDABLE);
    count_table(table);
    return pt_dwarf_budget_take(budget, table->cost <= table->most ? table->cost : UNAFFORDABLE);
}

bool pt_dwarf_budget_take_lines(struct pt_dwarf_budget *budget, Dwarf_Die *unit)
{
    gpointer verdict;

    if (g_hash_table_lookup_extended(budget->line_tables, unit->addr, NULL, &verdict))
        return verdict;

    struct line_table table = {.elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu))};
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    bool affordable = false;

    if (!find_section(table.elf, "debug_line", &table.reader)) {
        budget->exceeded = true;
    } else if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) == 0) {
        const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

        table.reader = pt_bytes_from(table.reader, offset);
        table.longest_folder = strlen(folder ?: "");
        affordable = take_table(budget, &table);
    }
    g_hash_table_insert(budget->line_tables, unit->addr, GINT_TO_POINTER(affordable));
    return affordable;
}
