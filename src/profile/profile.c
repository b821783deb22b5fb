/* The profile's lifetime, and the tables that describe the run. */
#include "src/profile/internal.h"
#include "src/profile/path_cache.h"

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
    [PT_TABLE_FIELDS] = sizeof(struct pt_field),
    [PT_TABLE_ACCESSES] = sizeof(struct pt_cache_access),
};

static GArray *id_list(void)
{
    return g_array_new(false, false, sizeof(uint32_t));
}

struct pt_profile *pt_profile_create(void)
{
    struct pt_profile *profile = g_new0(struct pt_profile, 1);

    pthread_mutex_init(&profile->lock, NULL);
    for (int table = 0; table < PT_TABLES; table++) {
        profile->tables[table].row_size = row_sizes[table];
        profile->tables[table].rows = g_array_new(false, false, row_sizes[table]);
        profile->tables[table].revisions = g_array_new(false, true, sizeof(uint64_t));
        profile->tables[table].spare = id_list();
    }
    for (int log = 0; log < PT_LOGS; log++)
        pt_row_log_init(&profile->logs[log]);
    profile->logs[PT_LOG_READINGS].spread = 1 << PT_READING_STATE;
    profile->strings = g_hash_table_new(g_str_hash, g_str_equal);
    profile->loose_strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    profile->string_memory = g_string_chunk_new(1 << 16);
    profile->samples_metric = PT_NONE;
    profile->start = PT_TIME_END;
    profile->ended = (struct pt_ended_rows){id_list(), id_list(), id_list(), PT_NONE};
    profile->path_cache = g_new0(struct pt_path_cache, 1);
    pt_stacks_init(profile);
    pt_profile_intern_datum(profile, &(struct pt_datum){0});
    return profile;
}

void pt_profile_destroy(struct pt_profile *profile)
{
    if (!profile)
        return;
    pt_stacks_deinit(profile);
    pt_path_forget(profile->path_cache);
    g_free(profile->path_cache);
    g_array_unref(profile->ended.threads);
    g_array_unref(profile->ended.processes);
    g_array_unref(profile->ended.locations);
    pt_int_map_clear(&profile->kept_functions);
    for (int table = 0; table < PT_TABLES; table++) {
        g_array_unref(profile->tables[table].rows);
        g_array_unref(profile->tables[table].revisions);
        g_array_unref(profile->tables[table].spare);
        pt_int_map_clear(&profile->tables[table].ids);
    }
    for (int log = 0; log < PT_LOGS; log++)
        pt_row_log_deinit(&profile->logs[log]);
    for (int metric = 0; metric < PT_MAX_METRICS; metric++)
        g_free(profile->formulas[metric]);
    g_hash_table_unref(profile->strings);
    g_hash_table_unref(profile->loose_strings);
    g_queue_clear_full(&profile->unused_texts, pt_unused_texts_destroy);
    g_string_chunk_free(profile->string_memory);
    pthread_mutex_destroy(&profile->lock);
    g_free(profile);
}

PT_DEFINE_GETTER(pt_profile_process, pt_process, PT_TABLE_PROCESSES)
PT_DEFINE_GETTER(pt_profile_thread, pt_thread, PT_TABLE_THREADS)
PT_DEFINE_GETTER(pt_profile_datum, pt_datum, PT_TABLE_DATA)
PT_DEFINE_GETTER(pt_profile_field, pt_field, PT_TABLE_FIELDS)
PT_DEFINE_GETTER(pt_profile_access, pt_cache_access, PT_TABLE_ACCESSES)
PT_DEFINE_GETTER(pt_profile_note, pt_note, PT_TABLE_NOTES)
PT_DEFINE_GETTER(pt_profile_fact, pt_fact, PT_TABLE_FACTS)

uint32_t pt_profile_put_process(struct pt_profile *profile, uint32_t id,
                                const struct pt_process *process)
{
    struct pt_process row = *process;

    row.name = pt_profile_string(profile, process->name);
    row.host = pt_profile_string(profile, process->host);
    row.command = pt_profile_string(profile, process->command);
    if (id == PT_NONE)
        id = pt_table_take_spare(profile, PT_TABLE_PROCESSES);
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
    if (id == PT_NONE)
        id = pt_table_take_spare(profile, PT_TABLE_THREADS);
    return pt_table_put(profile, PT_TABLE_THREADS, id, &row);
}

uint32_t pt_profile_intern_datum(struct pt_profile *profile, const struct pt_datum *datum)
{
    struct pt_datum row = {pt_profile_string(profile, datum->name),
                           pt_profile_string(profile, datum->place)};
    uint32_t id = pt_table_intern(profile, PT_TABLE_DATA, &row, sizeof(row));

    if (id != PT_NONE)
        return id;
    profile->bounded = false;
    id = pt_profile_intern_datum(profile, &(struct pt_datum){.name = PT_TOO_MANY});
    profile->bounded = true;
    return id;
}

uint32_t pt_profile_put_field(struct pt_profile *profile, uint32_t id, const struct pt_field *field)
{
    if (id == PT_NONE && pt_bounds_table_is_full(profile, PT_TABLE_FIELDS)) {
        pt_bounds_note(profile, "to bound memory, further data is shown without its fields");
        return PT_NONE;
    }

    struct pt_field row = {pt_profile_string(profile, field->name),
                           pt_profile_string(profile, field->element), field->offset};
    return pt_table_put(profile, PT_TABLE_FIELDS, id, &row);
}

uint32_t pt_profile_intern_access(struct pt_profile *profile, const struct pt_cache_access *access)
{
    return pt_table_intern(profile, PT_TABLE_ACCESSES, access,
                           offsetof(struct pt_cache_access, remote) + sizeof(bool));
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
