/* The profile's lifetime, its table mechanics, and the tables that describe the run. */
#include "src/profile/internal.h"

#include <xxhash.h>

#include "src/base/text.h"

#define STRING_OVERHEAD 32 /* its share of the table of strings */

static const size_t row_sizes[PT_TABLES] = {
    [PT_TABLE_METRICS] = sizeof(struct pt_metric),
    [PT_TABLE_PROCESSES] = sizeof(struct pt_process),
    [PT_TABLE_THREADS] = sizeof(struct pt_thread),
    [PT_TABLE_IMAGES] = sizeof(struct pt_image),
    [PT_TABLE_FUNCTIONS] = sizeof(struct pt_function),
    [PT_TABLE_LOCATIONS] = sizeof(struct pt_location),
    [PT_TABLE_CONTEXTS] = sizeof(struct pt_context),
    [PT_TABLE_DATA] = sizeof(struct pt_datum),
    [PT_TABLE_NOTES] = sizeof(struct pt_note),
    [PT_TABLE_FACTS] = sizeof(struct pt_fact),
    [PT_TABLE_CODE] = sizeof(struct pt_code),
};

struct pt_profile *pt_profile_create(void)
{
    struct pt_profile *profile = g_new0(struct pt_profile, 1);

    pthread_mutex_init(&profile->lock, NULL);
    for (int table = 0; table < PT_TABLES; table++) {
        profile->tables[table].rows = g_array_new(false, false, row_sizes[table]);
        profile->tables[table].revisions = g_array_new(false, true, sizeof(uint64_t));
    }
    for (int log = 0; log < PT_LOGS; log++)
        pt_row_log_init(&profile->logs[log]);
    profile->strings = g_hash_table_new(g_str_hash, g_str_equal);
    profile->string_memory = g_string_chunk_new(1 << 16);
    profile->samples_metric = PT_NONE;
    profile->start = PT_TIME_END;
    pt_ended_rows_init(&profile->ended);
    pt_stacks_init(profile);
    pt_profile_intern_datum(profile, &(struct pt_datum){0});
    return profile;
}

void pt_profile_destroy(struct pt_profile *profile)
{
    if (!profile)
        return;
    pt_stacks_deinit(profile);
    pt_ended_rows_deinit(&profile->ended);
    for (int table = 0; table < PT_TABLES; table++) {
        g_array_unref(profile->tables[table].rows);
        g_array_unref(profile->tables[table].revisions);
        pt_int_map_clear(&profile->tables[table].ids);
    }
    for (int log = 0; log < PT_LOGS; log++)
        pt_row_log_deinit(&profile->logs[log]);
    for (int metric = 0; metric < PT_MAX_METRICS; metric++)
        g_free(profile->formulas[metric]);
    g_hash_table_unref(profile->strings);
    g_string_chunk_free(profile->string_memory);
    pthread_mutex_destroy(&profile->lock);
    g_free(profile);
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
        pt_bounds_overflow(profile, PT_TABLE_NOTES);
        return PT_TOO_MANY;
    }
    if (!known) {
        profile->string_bytes += strlen(printable) + STRING_OVERHEAD;
        known = g_string_chunk_insert(profile->string_memory, printable);
        g_hash_table_add(profile->strings, known);
    }
    return known;
}

static void *row_at(const struct pt_profile *profile, enum pt_table table, uint32_t id)
{
    return profile->tables[table].rows->data + id * row_sizes[table];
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
    if (memcmp(row_at(profile, table, id), row, row_sizes[table]) != 0) {
        memcpy(row_at(profile, table, id), row, row_sizes[table]);
        pt_table_mark_changed(profile, table, id);
    }
    return id;
}

uint32_t pt_table_intern(struct pt_profile *profile, enum pt_table table, const void *row,
                         size_t key_size)
{
    uint32_t count = pt_profile_count(profile, table);

    for (uint64_t hash = XXH3_64bits(row, key_size);; hash++) {
        if (pt_bounds_table_is_full(profile, table) &&
            !pt_int_map_get(&profile->tables[table].ids, hash))
            return pt_bounds_overflow(profile, table);

        uint32_t id = pt_int_map_intern(&profile->tables[table].ids, hash, count + 1) - 1;
        if (id == count)
            return pt_table_put(profile, table, PT_NONE, row);
        if (memcmp(row_at(profile, table, id), row, key_size) == 0)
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

const struct pt_process *pt_profile_process(const struct pt_profile *profile, uint32_t id)
{
    return row_at(profile, PT_TABLE_PROCESSES, id);
}

const struct pt_thread *pt_profile_thread(const struct pt_profile *profile, uint32_t id)
{
    return row_at(profile, PT_TABLE_THREADS, id);
}

const struct pt_datum *pt_profile_datum(const struct pt_profile *profile, uint32_t id)
{
    return row_at(profile, PT_TABLE_DATA, id);
}

const struct pt_note *pt_profile_note(const struct pt_profile *profile, uint32_t id)
{
    return row_at(profile, PT_TABLE_NOTES, id);
}

const struct pt_fact *pt_profile_fact(const struct pt_profile *profile, uint32_t id)
{
    return row_at(profile, PT_TABLE_FACTS, id);
}

uint32_t pt_profile_put_process(struct pt_profile *profile, uint32_t id,
                                const struct pt_process *process)
{
    struct pt_process row = *process;

    row.name = pt_profile_string(profile, process->name);
    row.host = pt_profile_string(profile, process->host);
    if (profile->bounded)
        id = pt_ended_rows_reuse(profile->ended.spare_processes, id);
    return pt_table_put(profile, PT_TABLE_PROCESSES, id, &row);
}

uint32_t pt_profile_put_thread(struct pt_profile *profile, uint32_t id,
                               const struct pt_thread *thread)
{
    struct pt_thread row;

    memset(&row, 0, sizeof(row));
    row.process = thread->process;
    row.tid = thread->tid;
    row.name = pt_profile_string(profile, thread->name);
    row.state = thread->state;
    if (profile->bounded)
        id = pt_ended_rows_reuse(profile->ended.spare_threads, id);
    return pt_table_put(profile, PT_TABLE_THREADS, id, &row);
}

uint32_t pt_profile_intern_datum(struct pt_profile *profile, const struct pt_datum *datum)
{
    struct pt_datum row = {pt_profile_string(profile, datum->name),
                           pt_profile_string(profile, datum->place)};

    return pt_table_intern(profile, PT_TABLE_DATA, &row, sizeof(row));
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

void pt_profile_tell(struct pt_profile *profile, const struct pt_note *note)
{
    pt_profile_lock(profile);
    pt_profile_intern_note(profile, note);
    pt_profile_unlock(profile);
}

void pt_profile_put_fact(struct pt_profile *profile, const char *key, const char *value)
{
    struct pt_fact row = {pt_profile_string(profile, key), pt_profile_string(profile, value)};

    pt_table_put(profile, PT_TABLE_FACTS,
                 pt_table_intern(profile, PT_TABLE_FACTS, &row, sizeof(row.key)), &row);
}

const char *pt_profile_find_fact(const struct pt_profile *profile, const char *key)
{
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_FACTS); id++) {
        if (strcmp(pt_profile_fact(profile, id)->key, key) == 0)
            return pt_profile_fact(profile, id)->value;
    }
    return "";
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
