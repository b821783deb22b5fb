/* The layout is that of functab, _func and inlinedCall in Go's package runtime. */
#include "src/process/go_table.h"

#include <string.h>

#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2
#define MAX_FRAME_SIZE (1 << 30)
#define INLINE_INDEXES 2 /* among a function's further lists of values */
#define INLINED_CALLS 3  /* among its data */

/* Offsets in a function's record. The last two count back from its end. */
enum record_field {
    NAME = 4,
    FRAME_SIZES = 16,
    FILES = 20,
    LINES = 24,
    LIST_COUNT = 28,
    UNIT = 32,
    FLAGS_FROM_END = 3,
    DATA_COUNT_FROM_END = 1,
};

/* UINT32_MAX, which Go too has for what is absent, outside the table. */
static uint32_t number_at(const struct pt_go_table *table, uint64_t offset)
{
    uint32_t number = UINT32_MAX;

    if (offset + sizeof(number) <= table->size)
        memcpy(&number, table->bytes + offset, sizeof(number));
    return number;
}

static const char *text_at(const struct pt_go_table *table, uint64_t offset)
{
    return offset < table->size ? (const char *)table->bytes + offset : NULL;
}

/* Each function has a pair: its start, and its record. One more pair gives the last one's end. */
static uint32_t start_of(const struct pt_go_table *table, uint32_t index)
{
    return number_at(table, table->functions + index * UINT64_C(8));
}

bool pt_go_function(const struct pt_go_table *table, uint32_t index,
                    struct pt_go_function *function)
{
    uint32_t start = start_of(table, index), end = start_of(table, index + 1);
    uint64_t record =
        table->functions + number_at(table, table->functions + index * UINT64_C(8) + 4);
    const char *name = text_at(table, table->names + number_at(table, record + NAME));

    if (end < start || record + table->record_size > table->size || !name)
        return false;

    uint8_t flags = table->bytes[record + table->record_size - FLAGS_FROM_END];
    *function = (struct pt_go_function){.start = table->text + start,
                                        .size = end - start,
                                        .name = name,
                                        .is_root = flags & FLAG_TOP_FRAME,
                                        .switches_stacks = flags & FLAG_SP_WRITE,
                                        .record = record};
    return true;
}

bool pt_go_function_at(const struct pt_go_table *table, uint64_t elf_addr,
                       struct pt_go_function *function)
{
    uint32_t low = 0;

    for (uint32_t high = table->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (table->text + start_of(table, middle) <= elf_addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low && pt_go_function(table, low - 1, function) &&
           elf_addr - function->start < function->size;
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

/* What the list that the record's @field names says @into bytes into the function; or -1. It has
 * pairs of a change, zigzag coded, and the number of instructions for which the result holds. */
static int32_t value_at(const struct pt_go_table *table, const struct pt_go_function *function,
                        uint64_t field, uint64_t into)
{
    uint32_t list = number_at(table, function->record + field);
    uint64_t offset = table->values + list;
    uint32_t value = UINT32_MAX;

    for (uint64_t end = 0; list;) {
        uint32_t change = read_varint(table, &offset);
        uint64_t length = (uint64_t)read_varint(table, &offset) * table->instruction_size;

        if ((!change && end) || !length)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += length;
        if (into < end)
            return (int32_t)value;
    }
    return -1;
}

int32_t pt_go_frame_size(const struct pt_go_table *table, const struct pt_go_function *function,
                         uint64_t elf_addr)
{
    int32_t size = value_at(table, function, FRAME_SIZES, elf_addr - function->start);

    return size <= MAX_FRAME_SIZE ? size : -1;
}

static struct pt_go_frame position_at(const struct pt_go_table *table,
                                      const struct pt_go_function *function, uint64_t into)
{
    int32_t file = value_at(table, function, FILES, into);
    int32_t line = value_at(table, function, LINES, into);
    uint64_t slot = (uint64_t)number_at(table, function->record + UNIT) + (uint32_t)file;
    const char *path = text_at(table, table->files + number_at(table, table->units + 4 * slot));

    return (struct pt_go_frame){function->name, path ?: "", path && line > 0 ? line : 0};
}

/* Names the inlined function at *@into, and moves that to the place of its call. */
static bool leave_inlined(const struct pt_go_table *table, const struct pt_go_function *function,
                          uint32_t index, const char **name, uint64_t *into)
{
    bool is_old = table->version < 20;
    size_t words = is_old ? 5 : 4, available;
    uint64_t data = function->record + table->record_size +
                    UINT64_C(4) * number_at(table, function->record + LIST_COUNT);
    uint32_t calls = number_at(table, data + UINT64_C(4) * INLINED_CALLS), call[5];

    if (table->bytes[function->record + table->record_size - DATA_COUNT_FROM_END] <=
            INLINED_CALLS ||
        calls == UINT32_MAX)
        return false;

    const char *bytes = pt_elf_image_at(
        table->image, table->function_data + calls + index * words * sizeof(*call), &available);
    if (!bytes || available < words * sizeof(*call))
        return false;
    memcpy(call, bytes, words * sizeof(*call));
    *name = text_at(table, table->names + call[is_old ? 3 : 1]);
    *into = call[is_old ? 4 : 2];
    return *name && *into < function->size;
}

uint32_t pt_go_frames(const struct pt_go_table *table, uint64_t elf_addr,
                      struct pt_go_frame frames[PT_MOST_GO_INLINES])
{
    struct pt_go_function function;

    if (!pt_go_is_known(table) || !pt_go_function_at(table, elf_addr, &function) ||
        !number_at(table, function.record + LINES))
        return 0;

    bool has_inlines = number_at(table, function.record + LIST_COUNT) > INLINE_INDEXES;
    uint64_t field = table->record_size + UINT64_C(4) * INLINE_INDEXES;
    uint64_t into = elf_addr - function.start;
    for (uint32_t count = 0; count < PT_MOST_GO_INLINES; count++) {
        int32_t index = has_inlines ? value_at(table, &function, field, into) : -1;

        frames[count] = position_at(table, &function, into);
        if (index < 0)
            return count + 1;
        if (!leave_inlined(table, &function, index, &frames[count].name, &into))
            break;
    }
    return 0;
}
