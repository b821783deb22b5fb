#include "agents/jit/log_records.h"

#include "agents/jit/ijit/jitprofiling.h"
#include "agents/jit/ijit/log.h"

#define MAX_RECORD_SIZE (16 << 20)

struct parts {
    struct pt_ijit_record record;
    const uint8_t *lines;
    const char *strings[PT_IJIT_STRINGS]; /* NULL for an empty one */
    const uint8_t *code;
};

static bool split(const uint8_t *bytes, struct parts *parts)
{
    const struct pt_ijit_record *record = &parts->record;
    uint64_t offset = sizeof(*record) + record->line_count * sizeof(LineNumberInfo);

    parts->lines = bytes + sizeof(*record);
    for (int i = 0; i < PT_IJIT_STRINGS; i++) {
        const uint8_t *end =
            offset < record->size ? memchr(bytes + offset, '\0', record->size - offset) : NULL;

        if (!end)
            return false;
        parts->strings[i] = bytes[offset] ? (const char *)bytes + offset : NULL;
        offset = end + 1 - bytes;
    }
    parts->code = record->byte_count ? bytes + offset : NULL;
    return offset + record->byte_count == record->size &&
           (!record->byte_count || record->byte_count == record->code_size);
}

/* An entry gives its range's end, and the host wants starts. What follows the last has none. */
static struct pt_agent_line *convert_lines(const struct parts *parts)
{
    uint32_t count = parts->record.line_count;
    struct pt_agent_line *lines = count ? g_new0(struct pt_agent_line, count + 1) : NULL;

    for (uint32_t i = 0; i < count; i++) {
        LineNumberInfo entry;

        memcpy(&entry, parts->lines + i * sizeof(entry), sizeof(entry));
        lines[i].line = entry.LineNumber;
        lines[i + 1].offset = entry.Offset;
    }
    return lines;
}

static void take_load(struct pt_jit_records *records, const struct parts *parts, uint64_t time)
{
    const struct pt_ijit_record *record = &parts->record;
    const char *method = parts->strings[PT_IJIT_METHOD];
    const char *class = parts->strings[PT_IJIT_CLASS];
    g_autofree char *qualified =
        class && !g_str_has_prefix(method, class) ? g_strconcat(class, ".", method, NULL) : NULL;
    g_autofree struct pt_agent_line *lines = convert_lines(parts);
    struct pt_agent_code code = {
        .start = record->address,
        .size = record->code_size,
        .time = time,
        .key = record->key,
        .parent_key = record->parent_key,
        .flags = PT_AGENT_CODE_INDIVISIBLE | PT_AGENT_CODE_OVER_FILES,
        .frame = {.name = qualified ?: method,
                  .module = parts->strings[PT_IJIT_MODULE],
                  .file = parts->strings[PT_IJIT_SOURCE]},
        .lines = lines,
        .line_count = lines ? record->line_count + 1 : 0,
        .bytes = parts->code,
    };

    pt_jit_declare(&records->sink, code);
    if (records->names)
        g_hash_table_insert(records->names, (void *)record->key, g_strdup(code.frame.name));
}

static void take_record(struct pt_jit_records *records, const struct parts *parts)
{
    const struct pt_ijit_record *record = &parts->record;
    struct pt_agent_host *host = records->sink.host;
    const char *name = parts->strings[PT_IJIT_METHOD];
    uint64_t time = MIN(record->time, records->now);

    if (record->kind == PT_IJIT_LOAD && name)
        take_load(records, parts, time);
    else if (record->kind == PT_IJIT_UNLOAD)
        host->retire_code(host, records->sink.process, record->key, time);
    else if (record->kind == PT_IJIT_UPDATE)
        host->patch_code(host, records->sink.process, record->address, parts->code,
                         record->byte_count, time);
    else if (record->kind == PT_IJIT_NAME && name && records->names &&
             !g_hash_table_contains(records->names, (void *)record->key))
        g_hash_table_insert(records->names, (void *)record->key, g_strdup(name));
}

size_t pt_jit_records_take(void *user, const uint8_t *bytes, size_t size)
{
    struct pt_jit_records *records = user;
    struct parts parts;

    for (size_t taken = 0; !records->damaged; taken += parts.record.size) {
        if (size - taken < sizeof(parts.record))
            return taken;
        memcpy(&parts.record, bytes + taken, sizeof(parts.record));
        if (parts.record.size <= MAX_RECORD_SIZE && parts.record.size > size - taken)
            return taken;
        records->damaged = parts.record.size > MAX_RECORD_SIZE || !split(bytes + taken, &parts);
        if (!records->damaged && parts.record.time <= records->until)
            take_record(records, &parts);
    }
    pt_jit_warn(&records->sink, NULL, "is damaged: later methods have no names");
    return size;
}
