#include "agents/python/line_table.h"

#define NO_STEP (-128)
#define STARTS_ENTRY 0x80
#define CONTINUES 0x40
#define UNIT 2

/* From 3.11 on. Lower kinds stay on the line. */
enum entry_kind {
    ONE_LINE = 10, /* plus a step of up to 2 */
    NO_COLUMNS = 13,
    LONG_FORM,
    NO_LOCATION,
};

/* Each pair of steps leads to where a line starts. */
static uint32_t line_in_3_9(struct pt_bytes table, uint32_t line, uint64_t offset)
{
    for (uint64_t i = 0, start = 0; i + 1 < table.size; i += 2) {
        start += table.at[i];
        if (start > offset)
            break;
        line += (int8_t)table.at[i + 1];
    }
    return line;
}

/* Each pair is a length, and the step to the line that it has. */
static uint32_t line_in_3_10(struct pt_bytes table, uint32_t line, uint64_t offset)
{
    for (uint64_t i = 0, end = 0; i + 1 < table.size; i += 2) {
        int8_t step = (int8_t)table.at[i + 1];

        end += table.at[i];
        line += step == NO_STEP ? 0 : step;
        if (offset < end)
            return step == NO_STEP ? 0 : line;
    }
    return 0;
}

static uint32_t signed_step_at(struct pt_bytes table, size_t at)
{
    uint32_t number = 0;

    for (uint32_t shift = 0; at < table.size && shift < 32; shift += 6, at++) {
        number |= (uint32_t)(table.at[at] % CONTINUES) << shift;
        if (!(table.at[at] & CONTINUES))
            break;
    }
    return number % 2 ? -(number / 2) : number / 2;
}

static uint32_t line_in_3_11(struct pt_bytes table, uint32_t line, uint64_t offset)
{
    for (uint64_t i = 0, end = 0; i < table.size; i++) {
        uint32_t kind = table.at[i] >> 3 & 15;

        if (!(table.at[i] & STARTS_ENTRY))
            continue;
        end += (table.at[i] % 8 + UINT64_C(1)) * UNIT;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += signed_step_at(table, i + 1);
        else if (kind >= ONE_LINE && kind < NO_COLUMNS)
            line += kind - ONE_LINE;
        if (offset < end)
            return kind == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t pt_python_line(struct pt_bytes table, int minor, uint32_t first_line, uint64_t offset)
{
    uint32_t line = minor < 10    ? line_in_3_9(table, first_line, offset)
                    : minor == 10 ? line_in_3_10(table, first_line, offset)
                                  : line_in_3_11(table, first_line, offset);

    return line <= INT32_MAX ? line : 0;
}
