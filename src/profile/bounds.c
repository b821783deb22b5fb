/* The bounds themselves, and the rows that stand for what did not fit. */
#include "src/profile/internal.h"

void pt_profile_set_bounds(struct pt_profile *profile, const struct pt_bounds *bounds)
{
    profile->bounded = bounds != NULL;
    if (bounds)
        profile->bounds = *bounds;
}

bool pt_bounds_table_is_full(const struct pt_profile *profile, enum pt_table table)
{
    bool holds_names =
        table == PT_TABLE_LOCATIONS || table == PT_TABLE_FUNCTIONS || table == PT_TABLE_DATA;
    uint32_t count = pt_profile_count(profile, table);

    return profile->bounded && ((holds_names && count >= profile->bounds.names) ||
                                (table == PT_TABLE_NOTES && count >= profile->bounds.notes));
}

bool pt_bounds_text_is_full(const struct pt_profile *profile)
{
    return profile->bounded && profile->string_bytes > profile->bounds.text_bytes;
}

const char *pt_bounds_string(struct pt_profile *profile, const char *text)
{
    bool bounded = profile->bounded;

    profile->bounded = false;
    const char *kept = pt_profile_string(profile, text);
    profile->bounded = bounded;
    return kept;
}

uint32_t pt_bounds_note(struct pt_profile *profile, const char *text)
{
    bool bounded = profile->bounded;

    profile->bounded = false;
    uint32_t id = pt_profile_intern_note(
        profile,
        &(struct pt_note){PT_NOTE_INFO, text, "a recording that runs from the start keeps it all"});
    profile->bounded = bounded;
    return id;
}

uint32_t pt_bounds_marker(struct pt_profile *profile, const char *name)
{
    bool bounded = profile->bounded;

    profile->bounded = false;
    uint32_t location = pt_profile_intern_marker(profile, name);
    profile->bounded = bounded;
    return location;
}

uint32_t pt_bounds_overflow(struct pt_profile *profile, enum pt_table table)
{
    uint32_t note =
        pt_bounds_note(profile, "to bound memory, further new names are shown as " PT_TOO_MANY);

    if (table == PT_TABLE_NOTES)
        return note;
    if (table == PT_TABLE_DATA) {
        profile->bounded = false;
        uint32_t datum = pt_profile_intern_datum(profile, &(struct pt_datum){.name = PT_TOO_MANY});
        profile->bounded = true;
        return datum;
    }

    if (!profile->overflow_location)
        profile->overflow_location = pt_bounds_marker(profile, PT_TOO_MANY);
    return table == PT_TABLE_LOCATIONS
               ? profile->overflow_location
               : pt_profile_location(profile, profile->overflow_location)->frames->function;
}

struct pt_renumbering *pt_profile_compact(struct pt_profile *profile)
{
    if (!profile->bounded)
        return NULL;
    if (profile->ended.threads->len > profile->bounds.ended_threads)
        pt_compact_threads(profile);
    if (pt_profile_count(profile, PT_TABLE_CONTEXTS) > profile->bounds.contexts ||
        profile->logs[PT_LOG_SAMPLES].folded->len >
            MAX(profile->bounds.merged_rows, 2 * profile->rows_after_compaction))
        return pt_compact_contexts(profile);
    return NULL;
}
