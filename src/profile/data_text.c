/* How the screen and the reports word what is known of data. */
#include <inttypes.h>

#include "src/profile/data.h"

#define MOST_FIELDS_LISTED 6

const char *pt_data_source_name(unsigned source)
{
    static const char *const names[PT_DATA_SOURCES] = {
        [1] = "L1",
        [2] = "L2",
        [3] = "L3",
        [4] = "L4",
        [5] = "L2 miss buffer",
        [6] = "memory-side cache",
        [7] = "L0",
        [8] = "uncached",
        [9] = "CXL",
        [10] = "I/O",
        [11] = "some cache",
        [12] = "fill buffer",
        [13] = "RAM",
        [14] = "PMEM",
        [PT_SERVED_BY_OTHER_CORE] = "other core",
        [PT_SERVED_BY_OTHER_NODE] = "other node",
    };

    return names[source];
}

char *pt_data_use_latency(const struct pt_data_use *use)
{
    return use->timed ? g_strdup_printf("%.0f", (double)use->latency / (double)use->timed)
                      : g_strdup("");
}

char *pt_data_use_source(const struct pt_data_use *use)
{
    uint64_t known = 0, most = 0;
    const char *name = NULL;

    for (unsigned source = 0; source < PT_DATA_SOURCES; source++) {
        uint64_t served = pt_data_source_name(source) ? use->served[source] : 0;

        known += served;
        if (served > most) {
            most = served;
            name = pt_data_source_name(source);
        }
    }
    return name ? g_strdup_printf("%s %.0f%%", name, 100.0 * (double)most / (double)known)
                : g_strdup("");
}

const char *pt_sharing_name(enum pt_sharing sharing)
{
    return sharing == PT_SHARING_FALSE ? "false" : sharing == PT_SHARING_TRUE ? "true" : "";
}

const char *pt_data_use_basis(const struct pt_data_use *use)
{
    if (!use->estimated)
        return "";
    return use->estimated == use->samples ? ", estimated" : ", partly estimated";
}

const char *pt_data_use_direction(const struct pt_data_use *use)
{
    if (use->writes)
        return use->reads ? "both" : "write";
    return use->reads ? "read" : "";
}

/* Atomics and containers are inlined from the standard library, whose lines tell nothing. */
static bool is_from_library(const char *name)
{
    static const char *const prefixes[] = {"std::",  "__gnu_cxx::", "core::",   "alloc::",
                                           "<std::", "<core::",     "<alloc::", "sync/atomic."};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return false;
}

const struct pt_frame *pt_data_use_frame(const struct pt_profile *profile,
                                         const struct pt_data_use *use)
{
    const struct pt_frame *frames;
    uint32_t at = pt_profile_frames(profile, use->location, &frames) - 1;

    while (at && is_from_library(pt_profile_function(profile, frames[at].function)->name))
        at--;
    return &frames[at];
}

char *pt_data_use_code(const struct pt_profile *profile, const struct pt_data_use *use)
{
    if (use->location == PT_LOCATION_ROOT)
        return g_strdup("");

    const struct pt_frame *frame = pt_data_use_frame(profile, use);
    const char *name = pt_profile_function(profile, frame->function)->name;
    g_autofree char *file = g_path_get_basename(frame->file);
    return frame->line ? g_strdup_printf("%s %s:%u", name, file, frame->line) : g_strdup(name);
}

char *pt_cache_line_fields(const struct pt_cache_line *line)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < line->touches->len; i++) {
        char *name = ((const struct pt_touch *)line->touches->pdata[i])->name;

        if (g_hash_table_add(listed, name) && g_hash_table_size(listed) <= MOST_FIELDS_LISTED)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", name);
    }
    if (g_hash_table_size(listed) > MOST_FIELDS_LISTED)
        g_string_append_printf(text, " and %u more",
                               g_hash_table_size(listed) - MOST_FIELDS_LISTED);
    return g_string_free(text, false);
}

char *pt_cache_line_place(const struct pt_profile *profile, const struct pt_cache_line *line)
{
    const struct pt_datum *datum = pt_profile_datum(profile, line->datum);

    if (line->in_shared_memory)
        return g_strdup_printf("offset 0x%" PRIx64 " of %s", line->address, datum->name);
    return g_strdup_printf("0x%" PRIx64 " in %s", line->address,
                           *datum->place ? datum->place : datum->name);
}
