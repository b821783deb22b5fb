/* What all of a profile's tables share: their rows, their strings, and the bounds on both. */
#include "src/profile/internal.h"

#include <xxhash.h>

#include "src/base/text.h"

#define STRING_OVERHEAD 32 /* its share of the table of strings */
#define TOO_MANY_NAMES "to bound memory, further new names are shown as " PT_TOO_MANY

void pt_profile_set_bounds(struct pt_profile *profile, const struct pt_bounds *bounds)
{
    profile->bounded = bounds != NULL;
    if (bounds)
        profile->bounds = *bounds;
}

bool pt_bounds_table_is_full(const struct pt_profile *profile, enum pt_table table)
{
    bool holds_names = table == PT_TABLE_LOCATIONS || table == PT_TABLE_FUNCTIONS ||
                       table == PT_TABLE_DATA || table == PT_TABLE_FIELDS ||
                       table == PT_TABLE_ACCESSES;
    uint32_t count = pt_profile_count(profile, table);

    return profile->bounded && ((holds_names && count >= profile->bounds.names) ||
                                (table == PT_TABLE_NOTES && count >= profile->bounds.notes));
}

bool pt_bounds_text_is_full(const struct pt_profile *profile)
{
    return profile->bounded && profile->string_bytes > profile->bounds.text_bytes;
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

void pt_profile_lock(struct pt_profile *profile)
{
    pthread_mutex_lock(&profile->lock);
}

void pt_profile_unlock(struct pt_profile *profile)
{
    pthread_mutex_unlock(&profile->lock);
}

const char *pt_profile_string(struct pt_profile *profile, const char *text)
{
    if (!text || !*text)
        return "";

    char *known = g_hash_table_lookup(profile->strings, text);
    if (known)
        return known;

    g_autofree char *printable = pt_text_printable(text);
    known = g_hash_table_lookup(profile->strings, printable);
    if (!known && pt_bounds_text_is_full(profile)) {
        pt_bounds_note(profile, TOO_MANY_NAMES);
        return PT_TOO_MANY;
    }
    if (!known) {
        profile->string_bytes += strlen(printable) + STRING_OVERHEAD;
        known = g_string_chunk_insert(profile->string_memory, printable);
        g_hash_table_add(profile->strings, known);
    }
    return known;
}

const void *pt_profile_row(const struct pt_profile *profile, enum pt_table table, uint32_t id)
{
    return profile->tables[table].rows->data + id * profile->tables[table].row_size;
}

void pt_table_mark_changed(struct pt_profile *profile, enum pt_table table, uint32_t id)
{
    GArray *revisions = profile->tables[table].revisions;

    if (id >= revisions->len)
        g_array_set_size(revisions, id + 1);
    g_array_index(revisions, uint64_t, id) = ++profile->revision;
}

uint32_t pt_table_put(struct pt_profile *profile, enum pt_table table, uint32_t id, const void *row)
{
    if (id == PT_NONE)
        return g_array_append_vals(profile->tables[table].rows, row, 1)->len - 1;
    if (memcmp(pt_profile_row(profile, table, id), row, profile->tables[table].row_size) != 0) {
        memcpy((void *)pt_profile_row(profile, table, id), row, profile->tables[table].row_size);
        pt_table_mark_changed(profile, table, id);
    }
    return id;
}

static uint32_t refuse_row(struct pt_profile *profile, enum pt_table table)
{
    uint32_t note = pt_bounds_note(
        profile, table == PT_TABLE_ACCESSES ? "to bound memory, further cache lines are left out"
                                            : TOO_MANY_NAMES);

    return table == PT_TABLE_NOTES ? note : PT_NONE;
}

uint32_t pt_table_intern(struct pt_profile *profile, enum pt_table table, const void *row,
                         size_t key_size)
{
    uint32_t count = pt_profile_count(profile, table);

    for (uint64_t hash = XXH3_64bits(row, key_size);; hash++) {
        if (pt_bounds_table_is_full(profile, table) &&
            !pt_int_map_get(&profile->tables[table].ids, hash))
            return refuse_row(profile, table);

        uint32_t id = pt_int_map_intern(&profile->tables[table].ids, hash, count + 1) - 1;
        if (id == count)
            return pt_table_put(profile, table, PT_NONE, row);
        if (memcmp(pt_profile_row(profile, table, id), row, key_size) == 0)
            return id;
    }
}

uint32_t pt_profile_count(const struct pt_profile *profile, enum pt_table table)
{
    return profile->tables[table].rows->len;
}

uint64_t pt_profile_revision(const struct pt_profile *profile)
{
    return profile->revision;
}

uint64_t pt_profile_row_revision(const struct pt_profile *profile, enum pt_table table, uint32_t id)
{
    const GArray *revisions = profile->tables[table].revisions;

    return id < revisions->len ? g_array_index(revisions, uint64_t, id) : 0;
}

uint32_t pt_profile_intern_note(struct pt_profile *profile, const struct pt_note *note)
{
    struct pt_note row;

    memset(&row, 0, sizeof(row));
    row.level = note->level;
    row.text = pt_profile_string(profile, note->text);
    row.remedy = pt_profile_string(profile, note->remedy);
    return pt_table_intern(profile, PT_TABLE_NOTES, &row, sizeof(row));
}

void pt_profile_observe(struct pt_profile *profile, uint64_t time)
{
    /* Rounded as the logs round, so that no row lies before the start. */
    profile->start = MIN(profile->start, time - time % PT_MICROSECOND);
    profile->end = MAX(profile->end, time);
}

uint64_t pt_profile_start(const struct pt_profile *profile)
{
    return MIN(profile->start, profile->end);
}

uint64_t pt_profile_end(const struct pt_profile *profile)
{
    return profile->end;
}
