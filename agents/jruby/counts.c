#include "agents/jruby/counts.h"

#include "agents/lib/jruby_names.h"
#include "src/base/bytes.h"

#define MAX_IDS (1 << 24)
#define LONGEST_TEXT 1024

struct pt_jruby_counts {
    struct pt_agent_host *host;
    GArray *frames;       /* the host's id for each of the service's */
    GArray *contexts;     /* likewise */
    struct pt_bytes rest; /* of the current record. Any fault counts as an overrun, and lasts */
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

static char *take_text(struct pt_jruby_counts *counts)
{
    size_t length = pt_bytes_u32(&counts->rest);

    counts->rest.overrun |= length > LONGEST_TEXT;

    const char *text = pt_bytes_array(&counts->rest, length, 1);
    return text && length ? g_utf8_make_valid(text, (gssize)length) : NULL;
}

static void take_new_id(struct pt_jruby_counts *counts, const GArray *ids)
{
    bool is_next = pt_bytes_u32(&counts->rest) == ids->len;

    counts->rest.overrun |= !is_next || ids->len == MAX_IDS;
}

static uint64_t take_known_id(struct pt_jruby_counts *counts, const GArray *ids)
{
    uint64_t id = pt_bytes_u32(&counts->rest);

    counts->rest.overrun |= id >= ids->len;
    return counts->rest.overrun ? 0 : g_array_index(ids, uint64_t, id);
}

static void read_method(struct pt_jruby_counts *counts)
{
    take_new_id(counts, counts->frames);

    uint32_t line = pt_bytes_u32(&counts->rest);
    g_autofree char *name = take_text(counts);
    g_autofree char *file = take_text(counts);
    counts->rest.overrun |= !name;
    if (counts->rest.overrun)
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
    if (counts->rest.overrun)
        return;

    pt_agent_context_id id = counts->host->extend_context(counts->host, caller, frame);
    g_array_append_val(counts->contexts, id);
}

static void read_count(struct pt_jruby_counts *counts, GArray *found)
{
    struct pt_jruby_count count;

    count.tid = pt_bytes_u32(&counts->rest);
    count.context = take_known_id(counts, counts->contexts);
    count.calls = pt_bytes_u64(&counts->rest);
    count.self_time = pt_bytes_u64(&counts->rest);
    if (!counts->rest.overrun)
        g_array_append_val(found, count);
}

bool pt_jruby_counts_read(struct pt_jruby_counts *counts, const void *record, size_t size,
                          GArray *found)
{
    counts->rest.at = record;
    counts->rest.size = size;
    while (counts->rest.size && !counts->rest.overrun) {
        uint64_t kind = pt_bytes_take_fixed(&counts->rest, 1);

        if (kind == 'M')
            read_method(counts);
        else if (kind == 'C')
            read_context(counts);
        else if (kind == 'V')
            read_count(counts, found);
        else
            counts->rest.overrun = true;
    }
    return !counts->rest.overrun;
}
