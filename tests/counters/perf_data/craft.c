#include "tests/counters/perf_data/craft.h"

#include "counters/perf_data/format.h"
#include "tests/support/check.h"

uint64_t text_word(const char *text)
{
    uint64_t word = 0;

    g_strlcpy((char *)&word, text, sizeof(word));
    return word;
}

struct perf_event_header *make_record(uint32_t type, uint16_t misc, const void *body, size_t size)
{
    struct perf_event_header *record = check_defer(g_free, g_malloc(sizeof(*record) + size));

    *record = (struct perf_event_header){type, misc, sizeof(*record) + size};
    memcpy(record + 1, body, size);
    return record;
}

GByteArray *make_pipe(void)
{
    GByteArray *file = check_defer((GDestroyNotify)g_byte_array_unref, g_byte_array_new());

    return g_byte_array_append(file, (const uint8_t *)"PERFILE2\x10\0\0\0\0\0\0\0", 16);
}

void put_record(GByteArray *file, uint32_t type, uint16_t misc, const void *body, size_t size)
{
    const struct perf_event_header *record = make_record(type, misc, body, size);

    g_byte_array_append(file, (const uint8_t *)record, record->size);
}

void put_attr(GByteArray *file, struct perf_event_attr attr, uint64_t id)
{
    struct {
        struct perf_event_attr attr;
        uint64_t id;
    } body = {attr, id};

    body.attr.size = sizeof(attr);
    put_record(file, PT_PERF_ATTR, 0, &body, sizeof(body));
}
