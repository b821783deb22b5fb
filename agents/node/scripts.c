#include "agents/node/scripts.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_FIRST_LINE 24
#define SCRIPT_ID 64
#define SCRIPT_SIZE 72
#define DEBUG_INFO_SCRIPT 24

#define LONGEST_SOURCE (128 << 20)
#define MOST_LINES (4 << 20)

struct line_search {
    GArray *starts;
    uint32_t length;
};

/* Lines end as they do for a source listing, which has to show the one that is meant. */
static void find_lines(void *user, const uint16_t *units, size_t count)
{
    struct line_search *search = user;

    for (size_t i = 0; i < count; i++) {
        if (units[i] == '\n' && search->starts->len < MOST_LINES)
            g_array_append_vals(search->starts, &(uint32_t){search->length + i + 1}, 1);
    }
    search->length += count;
}

static void read_lines(struct pt_v8 *v8, struct pt_v8_script *script, uint64_t source)
{
    struct line_search search = {.starts = g_array_new(false, true, sizeof(uint32_t))};

    g_array_set_size(search.starts, 1);
    if (pt_v8_visit_string(&v8->heap, source, LONGEST_SOURCE, find_lines, &search) &&
        search.starts->len < MOST_LINES) {
        script->line_starts = search.starts;
        script->length = search.length;
        v8->kept_bytes += search.starts->len * sizeof(uint32_t);
    } else {
        g_array_unref(search.starts);
    }
}

static void read_name(struct pt_v8 *v8, struct pt_v8_script *script, uint64_t string)
{
    g_autofree char *name = pt_v8_read_text(&v8->heap, string);

    if (!name || !*name) {
        script->module = g_strdup("[eval]");
        return;
    }

    /* A module has a URL, which may end with a query. */
    g_autoptr(GUri) url = g_str_has_prefix(name, "file://") ? g_uri_parse(name, 0, NULL) : NULL;
    script->file = g_utf8_make_valid(url ? g_uri_get_path(url) : name, -1);
    script->module =
        g_str_has_prefix(name, "node:") ? g_strdup(name) : g_path_get_basename(script->file);
}

static void clear_script(struct pt_v8_record *record)
{
    struct pt_v8_script *script = (struct pt_v8_script *)record;

    g_free(script->file);
    g_free(script->module);
    g_clear_pointer(&script->line_starts, g_array_unref);
}

static bool is_same_script(struct pt_v8 *v8, const struct pt_v8_record *record)
{
    struct pt_memory_struct copy;

    return pt_v8_read(&v8->heap, record->object, SCRIPT_SIZE, &copy) ==
               v8->heap.layout.is.script_type &&
           pt_v8_word(&copy, SCRIPT_ID) == ((const struct pt_v8_script *)record)->id;
}

struct pt_v8_script *pt_v8_script_get(struct pt_v8 *v8, uint64_t object)
{
    struct pt_v8_script *known = pt_v8_table_find(&v8->scripts, object);
    struct pt_memory_struct copy;

    if (known && pt_v8_record_holds(v8, &known->record, is_same_script))
        return known;

    /* With a debugger or with coverage, older versions put a further object in between. */
    int32_t type = pt_v8_read(&v8->heap, object, SCRIPT_SIZE, &copy);
    if (type == v8->heap.layout.is.debug_info_type) {
        object = pt_v8_word(&copy, DEBUG_INFO_SCRIPT);
        known = pt_v8_table_find(&v8->scripts, object);
        if (known && pt_v8_record_holds(v8, &known->record, is_same_script))
            return known;
        type = pt_v8_read(&v8->heap, object, SCRIPT_SIZE, &copy);
    }
    if (type != v8->heap.layout.is.script_type)
        return NULL;

    struct pt_v8_script script = {{object, .clear = clear_script},
                                  pt_v8_word(&copy, SCRIPT_ID),
                                  .first_line =
                                      pt_v8_small_integer(pt_v8_word(&copy, SCRIPT_FIRST_LINE))};
    read_name(v8, &script, pt_v8_word(&copy, SCRIPT_NAME));
    read_lines(v8, &script, pt_v8_word(&copy, SCRIPT_SOURCE));
    return pt_v8_table_add(v8, &v8->scripts, object, &script.record, sizeof(script));
}

uint32_t pt_v8_script_line(const struct pt_v8_script *script, int32_t offset, uint32_t *column)
{
    if (!script->line_starts || offset < 0 || (uint32_t)offset > script->length)
        return 0;

    const uint32_t *starts = (const uint32_t *)script->line_starts->data;
    uint32_t low = 0;
    for (uint32_t high = script->line_starts->len; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;

        *(starts[middle] <= (uint32_t)offset ? &low : &high) = middle;
    }
    if (column)
        *column = offset - starts[low] + 1;
    return MAX((int64_t)script->first_line + low + 1, 0);
}
