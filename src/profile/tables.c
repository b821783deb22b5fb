/* What all of a profile's tables share: their rows, their strings, and the bounds on both. */
#include "src/profile/internal.h"

#include <xxhash.h>

#include "src/base/text.h"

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
    uint32_t count = pt_profile_count(profile, table) - profile->tables[table].spare->len;

    return profile->bounded && !profile->bounds.takes_all &&
           ((holds_names && count >= profile->bounds.names) ||
            (table == PT_TABLE_NOTES && count >= profile->bounds.notes));
}

bool pt_bounds_text_is_full(const struct pt_profile *profile)
{
    return profile->bounded && !profile->bounds.takes_all &&
           profile->string_bytes > profile->bounds.text_bytes;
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

void pt_compaction_note(struct pt_profile *profile, const char *text)
{
    if (!profile->bounds.unseen)
        pt_bounds_note(profile, text);
}

void pt_profile_lock(struct pt_profile *profile)
{
    pthread_mutex_lock(&profile->lock);
}

void pt_profile_unlock(struct pt_profile *profile)
{
    pthread_mutex_unlock(&profile->lock);
}

static const char *find_string(const struct pt_profile *profile, const char *text)
{
    const char *known = g_hash_table_lookup(profile->strings, text);

    return known || !g_hash_table_size(profile->loose_strings)
               ? known
               : g_hash_table_lookup(profile->loose_strings, text);
}

const char *pt_profile_string(struct pt_profile *profile, const char *text)
{
    if (!text || !*text)
        return "";

    const char *known = find_string(profile, text);
    if (known)
        return known;

    g_autofree char *printable = pt_text_printable(text);
    known = find_string(profile, printable);
    if (known)
        return known;
    if (pt_bounds_text_is_full(profile)) {
        pt_bounds_note(profile, PT_TOO_MANY_NAMES);
        return PT_TOO_MANY;
    }

    char *copy = profile->bounded ? g_strdup(printable)
                                  : g_string_chunk_insert(profile->string_memory, printable);
    profile->string_bytes += strlen(copy) + PT_STRING_OVERHEAD;
    g_hash_table_add(profile->bounded ? profile->loose_strings : profile->strings, copy);
    return copy;
}

const GArray *pt_profile_spare_ids(const struct pt_profile *profile, enum pt_table table)
{
    return profile->tables[table].spare;
}

uint32_t pt_table_take_spare(struct pt_profile *profile, enum pt_table table)
{
    GArray *spare = profile->tables[table].spare;
    if (!spare->len)
        return PT_NONE;

    uint32_t id = g_array_index(spare, uint32_t, spare->len - 1);
    g_array_set_size(spare, spare->len - 1);
    return id;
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
                                            : PT_TOO_MANY_NAMES);

    return table == PT_TABLE_NOTES ? note : PT_NONE;
}

uint32_t pt_table_intern(struct pt_profile *profile, enum pt_table table, const void *row,
                         size_t key_size)
{
    const GArray *spare = profile->tables[table].spare;
    /* Callers tell a new location by its id, so those take no spare one here. */
    bool reuses = spare->len && table != PT_TABLE_LOCATIONS;
    uint32_t fresh =
        reuses ? g_array_index(spare, uint32_t, spare->len - 1) : pt_profile_count(profile, table);

    for (uint64_t hash = XXH3_64bits(row, key_size);; hash++) {
        if (pt_bounds_table_is_full(profile, table) &&
            !pt_int_map_get(&profile->tables[table].ids, hash))
            return refuse_row(profile, table);

        uint32_t id = pt_int_map_intern(&profile->tables[table].ids, hash, fresh + 1) - 1;
        if (id == fresh)
            return pt_table_put(profile, table,
                                reuses ? pt_table_take_spare(profile, table) : PT_NONE, row);
        if (memcmp(pt_profile_row(profile, table, id), row, key_size) == 0)
            return id;
    }
}

void pt_table_reindex(struct pt_profile *profile, enum pt_table table)
{
    struct pt_profile_table *rows = &profile->tables[table];
    g_autofree bool *is_spare = g_new0(bool, rows->rows->len);

    for (uint32_t i = 0; i < rows->spare->len; i++)
        is_spare[g_array_index(rows->spare, uint32_t, i)] = true;
    pt_int_map_clear(&rows->ids);
    for (uint32_t id = 0; id < rows->rows->len; id++) {
        uint64_t hash = XXH3_64bits(pt_profile_row(profile, table, id), rows->row_size);

        while (!is_spare[id] && pt_int_map_intern(&rows->ids, hash, id + 1) != id + 1)
            hash++;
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
