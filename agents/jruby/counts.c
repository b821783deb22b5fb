#include "agents/jruby/counts.h"

#include "agents/lib/jruby_names.h"

#define MAX_IDS (1 << 24)
#define LONGEST_TEXT 1024

struct pt_jruby_counts {
    struct pt_agent_host *host;
    GArray *frames;   /* the host's id for each of the service's */
    GArray *contexts; /* likewise */
    bool broken;

    /* What is left of the current record. */
    const uint8_t *next;
    size_t left;
};

struct pt_jruby_counts *pt_jruby_counts_create(struct pt_agent_host *host)
{
    struct pt_jruby_counts *counts = g_new0(struct pt_jruby_counts, 1);

    counts->host = host;
    counts->frames = g_array_set_size(g_array_new(false, true, sizeof(uint64_t)), 1);
    counts->contexts = g_array_set_size(g_array_new(false, true, sizeof(uint64_t)), 1);
    return counts;
}

void pt_jruby_counts_destroy(struct pt_jruby_counts *counts)
{
    if (!counts)
        return;
    g_array_unref(counts->frames);
    g_array_unref(counts->contexts);
    g_free(counts);
}

/* NULL if the record has no @size bytes left. */
static const void *take(struct pt_jruby_counts *counts, size_t size)
{
    counts->broken |= size > counts->left;
    if (counts->broken)
        return NULL;
    counts->left -= size;
    counts->next += size;
    return counts->next - size;
}

static uint64_t take_number(struct pt_jruby_counts *counts, size_t size)
{
    const void *bytes = take(counts, size);
    uint64_t number = 0;

    if (bytes)
        memcpy(&number, bytes, size);
    return GUINT64_FROM_LE(number);
}

static char *take_text(struct pt_jruby_counts *counts)
{
    size_t length = take_number(counts, 4);

    counts->broken |= length > LONGEST_TEXT;

    const char *text = take(counts, length);
    return text && length ? g_utf8_make_valid(text, (gssize)length) : NULL;
}

static void take_new_id(struct pt_jruby_counts *counts, const GArray *ids)
{
    bool is_next = take_number(counts, 4) == ids->len;

    counts->broken |= !is_next || ids->len == MAX_IDS;
}

static uint64_t take_known_id(struct pt_jruby_counts *counts, const GArray *ids)
{
    uint64_t id = take_number(counts, 4);

    counts->broken |= id >= ids->len;
    return counts->broken ? 0 : g_array_index(ids, uint64_t, id);
}

static void read_method(struct pt_jruby_counts *counts)
{
    take_new_id(counts, counts->frames);

    uint32_t line = take_number(counts, 4);
    g_autofree char *name = take_text(counts);
    g_autofree char *file = take_text(counts);
    counts->broken |= !name;
    if (counts->broken)
        return;

    struct pt_agent_frame frame = {.name = name,
                                   .module =
                                       g_str_equal(name, "[truncated]") ? NULL : PT_JRUBY_MODULE,
                                   .file = file,
                                   .line = line};
    uint64_t id = counts->host->intern_frame(counts->host, &frame);
    g_array_append_val(counts->frames, id);
}

static void read_context(struct pt_jruby_counts *counts)
{
    take_new_id(counts, counts->contexts);

    pt_agent_context_id caller = take_known_id(counts, counts->contexts);
    pt_agent_frame_id frame = take_known_id(counts, counts->frames);
    if (counts->broken)
        return;

    pt_agent_context_id id = counts->host->extend_context(counts->host, caller, frame);
    g_array_append_val(counts->contexts, id);
}

static void read_count(struct pt_jruby_counts *counts, GArray *found)
{
    struct pt_jruby_count count;

    count.tid = take_number(counts, 4);
    count.context = take_known_id(counts, counts->contexts);
    count.calls = take_number(counts, 8);
    count.self_time = take_number(counts, 8);
    if (!counts->broken)
        g_array_append_val(found, count);
}

bool pt_jruby_counts_read(struct pt_jruby_counts *counts, const void *record, size_t size,
                          GArray *found)
{
    counts->next = record;
    counts->left = size;
    while (counts->left && !counts->broken) {
        uint64_t kind = take_number(counts, 1);

        if (kind == 'M')
            read_method(counts);
        else if (kind == 'C')
            read_context(counts);
        else if (kind == 'V')
            read_count(counts, found);
        else
            counts->broken = true;
    }
    return !counts->broken;
}
