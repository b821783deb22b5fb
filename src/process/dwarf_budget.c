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

/* Past its end it gives zeros, which end every list. */
struct reader {
    const uint8_t *at;
    const uint8_t *end;
};

struct line_table {
    Elf *elf;
    struct reader reader;
    struct reader strings[2]; /* .debug_str and .debug_line_str */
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

static struct reader take_part(struct reader *reader, uint64_t size)
{
    const uint8_t *start = reader->at;

    if (start)
        reader->at += MIN(size, (uint64_t)(reader->end - start));
    return (struct reader){start, reader->at};
}

static struct reader from_offset(struct reader whole, uint64_t offset)
{
    take_part(&whole, offset);
    return whole;
}

static uint64_t take_fixed(struct reader *reader, size_t size)
{
    struct reader part = take_part(reader, size);
    uint64_t value = 0;

    if (part.at)
        memcpy(&value, part.at, part.end - part.at);
    return value;
}

static uint64_t take_number(struct reader *reader)
{
    uint64_t value = 0;
    uint64_t byte = 0x80;

    for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
        byte = take_fixed(reader, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* Gives its length. */
static uint64_t take_text(struct reader *reader)
{
    size_t length = reader->at ? strnlen((const char *)reader->at, reader->end - reader->at) : 0;

    take_part(reader, length + 1);
    return length;
}

/* libdw has inflated it by now. False if several sections go by its names, since which of those
 * libdw reads depends on its version. */
static bool find_section(Elf *elf, const char *name, struct reader *contents)
{
    unsigned count = 0;
    GElf_Shdr header;

    *contents = (struct reader){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;

        const char *rest = strstr(pt_elf_section_name(elf, &header), name);
        if (!rest || (rest[strlen(name)] && !g_str_equal(rest + strlen(name), ".dwo")))
            continue;

        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            *contents = (struct reader){data->d_buf, (const uint8_t *)data->d_buf + data->d_size};
        count++;
    }
    return count <= 1;
}

/* Units may share a table, but each gets a copy. The bytes count too, which bounds the time. */
static uint64_t cost_of_abbreviations(struct reader table)
{
    const uint8_t *start = table.at;
    uint64_t count = 0;

    for (; take_number(&table); count++) {
        take_number(&table);  /* the tag */
        take_part(&table, 1); /* whether it has children */
        for (uint64_t name = 1, form = 0; name || form;) {
            name = take_number(&table);
            form = take_number(&table);
            if (form == DW_FORM_implicit_const)
                take_number(&table);
        }
    }
    return MAX(count * ABBREVIATION_COST, (uint64_t)(table.at - start));
}

bool pt_dwarf_budget_take_units(struct pt_dwarf_budget *budget, Dwarf *dwarf)
{
    struct reader abbreviations;
    uint64_t cost = 0;
    uint64_t signature;
    uint64_t *const sections[] = {NULL, &signature}; /* this selects .debug_types */

    if (!find_section(dwarf_getelf(dwarf), "debug_abbrev", &abbreviations))
        cost = UNAFFORDABLE;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        for (Dwarf_Off at = 0, table;
             cost <= budget->left && dwarf_next_unit(dwarf, at, &at, NULL, NULL, &table, NULL, NULL,
                                                     sections[i], NULL) == 0;)
            cost += UNIT_COST + cost_of_abbreviations(from_offset(abbreviations, table));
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
    struct reader *reader = &table->reader;

    if (form == DW_FORM_string)
        return take_text(reader);
    if (form == DW_FORM_strp || form == DW_FORM_line_strp) {
        struct reader text = from_offset(table->strings[form == DW_FORM_line_strp],
                                         take_fixed(reader, table->offset_size));

        return take_text(&text);
    }
    if (form == DW_FORM_udata)
        take_number(reader);
    else if (form == DW_FORM_block)
        take_part(reader, take_number(reader));
    else if (form < sizeof(sizes) && sizes[form])
        take_part(reader, sizes[form]);
    else
        table->cost = table->most + 1;
    return 0;
}

/* From DWARF 5 on, a list begins with the layout of its entries. */
static void count_described_paths(struct line_table *table, bool are_folders)
{
    uint64_t fields = take_fixed(&table->reader, 1);
    uint64_t forms[UINT8_MAX];

    for (uint64_t i = 0; i < fields; i++) {
        take_number(&table->reader); /* its meaning */
        forms[i] = take_number(&table->reader);
    }
    for (uint64_t left = take_number(&table->reader); left && table->cost <= table->most; left--) {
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
            take_number(&table->reader);
    }
}

/* libdw goes by the operands that it knows an extended operation to have, whatever its length. */
static void count_extended(struct line_table *table)
{
    struct reader operation = take_part(&table->reader, take_fixed(&table->reader, 1));
    uint64_t code = take_fixed(&operation, 1);

    if (code == DW_LNE_end_sequence) {
        table->cost += ROW_COST;
    } else if (code == DW_LNE_define_file) {
        count_path(table, take_text(&operation), false);
        for (int i = 0; i < 3; i++)
            take_number(&operation);
    } else if (code == DW_LNE_set_address) {
        take_part(&operation, sizeof(uint64_t));
    } else if (code == DW_LNE_set_discriminator) {
        take_number(&operation);
    }
    table->cost += (operation.end - operation.at) * (PATH_COST + table->longest_folder);
}

static void count_rows(struct line_table *table, struct reader operand_counts,
                       uint64_t first_special)
{
    struct reader *reader = &table->reader;

    while (reader->at < reader->end) {
        uint64_t code = take_fixed(reader, 1);

        if (code >= first_special || code == DW_LNS_copy) {
            table->cost += ROW_COST;
        } else if (!code) {
            count_extended(table);
        } else if (code == DW_LNS_fixed_advance_pc) {
            take_part(reader, sizeof(uint16_t));
        } else {
            struct reader count = from_offset(operand_counts, code - 1);

            for (uint64_t left = take_fixed(&count, 1); left && reader->at < reader->end; left--)
                take_number(reader);
        }
    }
}

static void count_table(struct line_table *table)
{
    struct reader *reader = &table->reader;
    uint64_t length = take_fixed(reader, sizeof(uint32_t));

    table->offset_size = length == DWARF3_LENGTH_64_BIT ? sizeof(uint64_t) : sizeof(uint32_t);
    if (length == DWARF3_LENGTH_64_BIT)
        length = take_fixed(reader, sizeof(uint64_t));
    *reader = take_part(reader, length);

    uint64_t version = take_fixed(reader, sizeof(uint16_t));
    take_part(reader, version >= 5 ? 2 : 0); /* the sizes of addresses */

    uint64_t header_size = take_fixed(reader, table->offset_size);
    struct reader program = from_offset(*reader, header_size);
    take_part(reader, version >= 4 ? 5 : 4); /* how rows advance */

    uint64_t first_special = take_fixed(reader, 1);
    struct reader operand_counts = take_part(reader, first_special - 1);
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

        table.reader = from_offset(table.reader, offset);
        table.longest_folder = strlen(folder ?: "");
        affordable = take_table(budget, &table);
    }
    g_hash_table_insert(budget->line_tables, unit->addr, GINT_TO_POINTER(affordable));
    return affordable;
}
