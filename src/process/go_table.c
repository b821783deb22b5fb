/* The layout is that of pcHeader, functab and _func in Go's package runtime. */
#include "src/process/go_table.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAGS_OFFSET_1_18 37
#define FLAGS_OFFSET_1_20 41
#define NAME_OFFSET 4
#define FRAME_SIZES_OFFSET 16
#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2
#define MAX_FRAME_SIZE (1 << 30)

struct go_table_header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, text, names, units, files, values, functions;
};

/* Sorted by start. One more, after the last function, gives its end. */
struct go_entry {
    uint32_t start;
    uint32_t record; /* counted from the first entry */
};

static struct go_entry entry_of(const struct pt_go_table *table, uint32_t index)
{
    struct go_entry entry;

    memcpy(&entry, table->bytes + table->functions + index * sizeof(entry), sizeof(entry));
    return entry;
}

bool pt_go_function(const struct pt_go_table *table, uint32_t index,
                    struct pt_go_function *function)
{
    struct go_entry entry = entry_of(table, index);
    uint32_t end = entry_of(table, index + 1).start;
    uint32_t name;

    if (end < entry.start || table->functions + entry.record + table->flags_offset >= table->size)
        return false;

    const uint8_t *record = table->bytes + table->functions + entry.record;
    memcpy(&name, record + NAME_OFFSET, sizeof(name));
    if (table->names + name >= table->size)
        return false;
    *function = (struct pt_go_function){
        .start = table->text + entry.start,
        .size = end - entry.start,
        .name = (const char *)table->bytes + table->names + name,
        .is_root = record[table->flags_offset] & FLAG_TOP_FRAME,
        .switches_stacks = record[table->flags_offset] & FLAG_SP_WRITE,
    };
    /* Go's own tracebacks stop there, but a handler does interrupt something. */
    if (g_str_equal(function->name, "runtime.sigtramp")) {
        function->is_root = false;
        function->switches_stacks = true;
    }
    memcpy(&function->frame_sizes, record + FRAME_SIZES_OFFSET, sizeof(function->frame_sizes));
    return true;
}

bool pt_go_function_at(const struct pt_go_table *table, uint64_t elf_addr,
                       struct pt_go_function *function)
{
    uint32_t low = 0;

    for (uint32_t high = table->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (table->text + entry_of(table, middle).start <= elf_addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low && pt_go_function(table, low - 1, function) &&
           elf_addr - function->start < function->size;
}

/* A table may leave its base to the loader. That is the start of .text if Go's own linker made the
 * program, which then begins at one of Go's functions. */
static bool find_text(struct pt_go_table *table, Elf *elf)
{
    struct pt_go_function first;
    GElf_Shdr text;
    GElf_Ehdr file;

    if (!pt_elf_section(elf, ".text", &text) || !gelf_getehdr(elf, &file))
        return false;
    table->text = text.sh_addr;
    return pt_go_function_at(table, file.e_entry, &first) && first.start == file.e_entry &&
           g_str_has_prefix(first.name, "_rt0_");
}

struct pt_go_table pt_go_table_of(struct pt_elf_image *image)
{
    static const struct pt_go_table none;
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    GElf_Shdr section;
    struct go_table_header header;
    size_t size;

    if (!elf || !(pt_elf_section(elf, ".gopclntab", &section) ||
                  pt_elf_section(elf, ".data.rel.ro.gopclntab", &section)))
        return none;

    const char *bytes = pt_elf_image_at(image, section.sh_addr, &size);
    size = MIN(MIN(size, section.sh_size), UINT32_MAX);
    if (size < sizeof(header))
        return none;
    memcpy(&header, bytes, sizeof(header));
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.pointer_size != sizeof(uint64_t) || header.names > size || header.values > size ||
        header.functions > size ||
        header.function_count >= (size - header.functions) / sizeof(struct go_entry))
        return none;

    struct pt_go_table table = {
        .bytes = (const uint8_t *)bytes,
        .size = size,
        .count = header.function_count,
        .text = header.text,
        .names = header.names,
        .values = header.values,
        .functions = header.functions,
        .instruction_size = header.instruction_size,
        .flags_offset = header.magic == MAGIC_1_18 ? FLAGS_OFFSET_1_18 : FLAGS_OFFSET_1_20,
    };
    return table.text || find_text(&table, elf) ? table : none;
}

/* 0 at the table's end, which also ends a list of values. */
static uint32_t read_varint(const struct pt_go_table *table, uint64_t *offset)
{
    uint32_t value = 0;

    for (unsigned shift = 0; shift < 32 && *offset < table->size; shift += 7) {
        uint8_t byte = table->bytes[(*offset)++];

        value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    return 0;
}

/* Pairs of a change, zigzag coded, and the number of instructions for which the result holds. */
int32_t pt_go_frame_size(const struct pt_go_table *table, const struct pt_go_function *function,
                         uint64_t elf_addr)
{
    uint64_t offset = table->values + function->frame_sizes;
    uint64_t end = 0;
    int64_t size = -1;

    while (function->frame_sizes && size <= MAX_FRAME_SIZE) {
        uint32_t change = read_varint(table, &offset);
        uint64_t length = (uint64_t)read_varint(table, &offset) * table->instruction_size;

        size += change & 1 ? -1 - (int64_t)(change >> 1) : change >> 1;
        if (!change || !length || size < 0 || size > MAX_FRAME_SIZE)
            break;
        end += length;
        if (elf_addr - function->start < end)
            return (int32_t)size;
    }
    return -1;
}
