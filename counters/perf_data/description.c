#include "counters/perf_data/description.h"

#include "counters/perf_data/format.h"
#include "counters/records/decoder.h"
#include "src/base/machine.h"

#define MAX_EVENTS 8192
#define MAX_IDS (4 * 1024 * 1024)
#define KERNEL_PATH "[kernel.kallsyms]" /* its mapping has a symbol's name after this */
#define BUILD_ID_HAS_SIZE (1 << 15)
#define UPDATE_OF_NAME 2
#define AARCH64_PC 32
#define UNBOUND UINT32_MAX

struct build_id {
    uint8_t bytes[PT_MAX_BUILD_ID];
    uint8_t size;
    uint8_t reserved[3];
};

static void destroy_event(void *data)
{
    struct pt_recorded_event *event = data;

    g_array_unref(event->ids);
    g_free(event->name);
    g_free(event);
}

void pt_description_init(struct pt_description *description)
{
    description->events = g_ptr_array_new_with_free_func(destroy_event);
    description->by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    description->facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    description->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void pt_description_deinit(struct pt_description *description)
{
    g_hash_table_unref(description->by_id);
    g_ptr_array_unref(description->events);
    g_hash_table_unref(description->facts);
    g_hash_table_unref(description->build_ids);
}

bool pt_description_add_event(struct pt_description *description, struct pt_bytes attr,
                              struct pt_bytes ids)
{
    size_t id_count = ids.size / sizeof(uint64_t);

    if (attr.size < PERF_ATTR_SIZE_VER0 || description->events->len == MAX_EVENTS ||
        g_hash_table_size(description->by_id) + id_count > MAX_IDS)
        return false;

    struct pt_recorded_event *event = g_new0(struct pt_recorded_event, 1);
    pt_bytes_copy(&attr, &event->attr, MIN(attr.size, sizeof(event->attr)));
    event->ids = g_array_new(false, false, sizeof(uint64_t));
    g_array_append_vals(event->ids, ids.at, id_count);
    g_ptr_array_add(description->events, event);
    for (size_t index = 0; index < id_count; index++) {
        if (!g_hash_table_insert(description->by_id, &g_array_index(event->ids, uint64_t, index),
                                 event))
            return false;
    }
    return true;
}

static void name_event(struct pt_recorded_event *event, const char *name)
{
    if (event && *name) {
        g_free(event->name);
        event->name = g_strdup(name);
    }
}

static const char *read_string(struct pt_bytes *body)
{
    return pt_bytes_text(body, pt_bytes_u32(body));
}

static void read_event_names(struct pt_description *description, struct pt_bytes *body)
{
    uint32_t count = pt_bytes_u32(body);
    uint32_t attr_size = pt_bytes_u32(body);

    for (uint32_t index = 0; index < count && !body->overrun; index++) {
        pt_bytes_array(body, attr_size, 1);

        uint32_t id_count = pt_bytes_u32(body);
        const char *name = read_string(body);
        struct pt_bytes ids = *body;
        uint64_t id = pt_bytes_u64(&ids);

        pt_bytes_array(body, id_count, sizeof(id));
        if (id_count)
            name_event(g_hash_table_lookup(description->by_id, &id), name);
        else if (count == description->events->len)
            name_event(description->events->pdata[index], name);
    }
}

/* Older perf pads a short build id with zeros, and does not give its size. */
static uint8_t unpadded_size(const struct build_id *id)
{
    static const uint8_t padding[4];
    uint8_t size = PT_MAX_BUILD_ID;

    while (size && !memcmp(id->bytes + size - sizeof(padding), padding, sizeof(padding)))
        size -= sizeof(padding);
    return size;
}

static void read_build_id(struct pt_description *description, struct pt_bytes *body)
{
    struct perf_event_header header = {0};
    struct build_id id = {0};

    pt_bytes_copy(body, &header, sizeof(header));
    pt_bytes_u32(body); /* the virtual machine's pid */
    pt_bytes_copy(body, &id, sizeof(id));

    const char *path =
        pt_bytes_text(body, header.size - sizeof(header) - sizeof(uint32_t) - sizeof(id));
    if (body->overrun || pt_record_is_from_guest(header.misc))
        return;
    id.size = header.misc & BUILD_ID_HAS_SIZE ? MIN(id.size, PT_MAX_BUILD_ID) : unpadded_size(&id);

    /* With two files at one path, nothing says which of them a mapping had. */
    struct build_id *known = g_hash_table_lookup(description->build_ids, path);
    if (!known)
        g_hash_table_insert(description->build_ids, g_strdup(path), g_memdup2(&id, sizeof(id)));
    else if (memcmp(known->bytes, id.bytes, sizeof(id.bytes)) != 0)
        known->size = 0;
}

/* What follows "--" if there is one, and otherwise perf's whole command line. */
static char *read_command(struct pt_bytes *body)
{
    GString *command = g_string_new(NULL);
    bool past_options = false;

    for (uint32_t count = pt_bytes_u32(body); count && !body->overrun; count--) {
        const char *word = read_string(body);

        if (!past_options && !strcmp(word, "--")) {
            past_options = true;
            g_string_truncate(command, 0);
        } else {
            g_string_append_printf(command, "%s%s", command->len ? " " : "", word);
        }
    }
    return g_string_free(command, false);
}

static void put_fact(struct pt_description *description, const char *key, char *value)
{
    if (*value)
        g_hash_table_insert(description->facts, (char *)key, value);
    else
        g_free(value);
}

bool pt_description_add_feature(struct pt_description *description, uint64_t feature,
                                struct pt_bytes body)
{
    static const char *const string_facts[] = {
        [PT_PERF_FEATURE_HOST] = "host",
        [PT_PERF_FEATURE_KERNEL] = "kernel",
        [PT_PERF_FEATURE_ARCHITECTURE] = "architecture",
        [PT_PERF_FEATURE_CPU] = "cpu",
    };

    if (!body.size)
        return true;
    if (feature < G_N_ELEMENTS(string_facts) && string_facts[feature]) {
        put_fact(description, string_facts[feature], g_strdup(read_string(&body)));
    } else if (feature == PT_PERF_FEATURE_CPU_COUNT) {
        pt_bytes_u32(&body); /* with those that are offline */
        put_fact(description, "cpus", g_strdup_printf("%u", pt_bytes_u32(&body)));
    } else if (feature == PT_PERF_FEATURE_COMMAND) {
        put_fact(description, "command", read_command(&body));
    } else if (feature == PT_PERF_FEATURE_EVENT_NAMES) {
        read_event_names(description, &body);
    } else if (feature == PT_PERF_FEATURE_BUILD_IDS) {
        while (body.size && !body.overrun)
            read_build_id(description, &body);
    }
    return !body.overrun;
}

static bool read_attr_record(struct pt_description *description, struct pt_bytes *body)
{
    struct pt_bytes attr = *body;
    struct pt_bytes head = *body;

    pt_bytes_u32(&head); /* the type comes before the size */
    attr.size = pt_bytes_u32(&head);
    return pt_bytes_array(body, attr.size, 1) && pt_description_add_event(description, attr, *body);
}

static void read_id_index(struct pt_description *description, struct pt_bytes *body)
{
    for (uint64_t count = pt_bytes_u64(body); count && !body->overrun; count--) {
        struct {
            uint64_t id, ring, cpu, tid;
        } entry = {0};

        pt_bytes_copy(body, &entry, sizeof(entry));

        struct pt_recorded_event *event = g_hash_table_lookup(description->by_id, &entry.id);
        if (event) {
            event->on_cpu |= (uint32_t)entry.cpu != UNBOUND;
            event->on_thread |= (uint32_t)entry.tid != UNBOUND;
        }
    }
}

static void read_update(struct pt_description *description, struct pt_bytes *body)
{
    uint64_t subject = pt_bytes_u64(body);
    uint64_t id = pt_bytes_u64(body);

    if (subject == UPDATE_OF_NAME)
        name_event(g_hash_table_lookup(description->by_id, &id), pt_bytes_text(body, body->size));
}

bool pt_description_add_record(struct pt_description *description,
                               const struct perf_event_header *record)
{
    struct pt_bytes body = pt_record_body(record);
    uint64_t feature;

    switch (record->type) {
    case PT_PERF_ATTR:
        return read_attr_record(description, &body);
    case PT_PERF_FEATURE:
        feature = pt_bytes_u64(&body);
        return !body.overrun && pt_description_add_feature(description, feature, body);
    case PT_PERF_BUILD_ID:
        body = (struct pt_bytes){.at = (const uint8_t *)record, .size = record->size};
        read_build_id(description, &body);
        break;
    case PT_PERF_ID_INDEX:
        read_id_index(description, &body);
        break;
    case PT_PERF_EVENT_UPDATE:
        read_update(description, &body);
        break;
    default:
        break;
    }
    return !body.overrun;
}

/* For a file that has lost its closing sections. Only AArch64 has its pc at this index. */
static uint16_t machine_by_registers(const struct pt_description *description)
{
    for (guint index = 0; index < description->events->len; index++) {
        const struct pt_recorded_event *event = description->events->pdata[index];

        if (event->attr.sample_regs_user)
            return event->attr.sample_regs_user >> AARCH64_PC & 1 ? EM_AARCH64 : EM_X86_64;
    }
    return PT_ELF_MACHINE;
}

uint16_t pt_description_machine(const struct pt_description *description)
{
    const char *architecture = g_hash_table_lookup(description->facts, "architecture");

    if (!architecture)
        return machine_by_registers(description);
    if (!strcmp(architecture, "x86_64"))
        return EM_X86_64;
    return strcmp(architecture, "aarch64") ? EM_NONE : EM_AARCH64;
}

void pt_description_identify(const struct pt_description *description,
                             struct pt_mapping_event *mapping)
{
    const char *path = g_str_has_prefix(mapping->path, KERNEL_PATH) ? KERNEL_PATH : mapping->path;
    const struct build_id *id = g_hash_table_lookup(description->build_ids, path);

    if (id && !mapping->build_id_size) {
        mapping->build_id_size = id->size;
        memcpy(mapping->build_id, id->bytes, id->size);
        mapping->build_id_by_path =
            !g_strcmp0(g_hash_table_lookup(description->facts, "host"), g_get_host_name());
    }
}
