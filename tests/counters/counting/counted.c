#include "tests/counters/counting/counted.h"

const char *stat_program(void)
{
    return staged(built("prof-top"));
}

const char *counted_workload(void)
{
    return staged(built("tests/counters/counting/workload"));
}

const char *watched_writes(void)
{
    return text("mem:%s/8:w/name=writes/",
                child_stdout(child_run(ARGV(counted_workload(), "address"), NULL)));
}

static const char *const *joined(const char *const *first, const char *const *second)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char **)first);
    g_strv_builder_addv(builder, (const char **)second);
    return check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder));
}

const char *const *stat_arguments(const char *const *arguments)
{
    remove(scratch(COUNTS_FILE));
    return joined(ARGV("stat", "-o", COUNTS_FILE), arguments);
}

struct child *stat_start(const char *const *arguments, const struct child_options *options)
{
    const char *program = options && options->unprivileged ? stat_program() : built("prof-top");

    return child_start(joined(ARGV(program), stat_arguments(arguments)), options);
}

static void release(void *json)
{
    json_decref(json);
}

json_t *counts_after(struct child *stat, int status)
{
    child_wait(stat);
    REQUIRE_THAT(stat->status == status, "status %d: %s", stat->status, child_stderr(stat));

    json_t *counts = json_loads(file_text(scratch(COUNTS_FILE)), JSON_REJECT_DUPLICATES, NULL);
    REQUIRE_THAT(counts, "no JSON: %s", file_text(scratch(COUNTS_FILE)));
    return check_defer(release, counts);
}

json_t *counts_of(const char *const *arguments, const struct child_options *options)
{
    return counts_after(stat_start(arguments, options), 0);
}

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_t *count_entry(const json_t *object, const char *list, const char *name)
{
    const json_t *entries = json_object_get(object, list);

    for (size_t i = 0; i < json_array_size(entries); i++)
        if (g_strcmp0(text_in(json_array_get(entries, i), "name"), name) == 0)
            return json_array_get(entries, i);
    return NULL;
}

static double number_in(const json_t *object, const char *key, const char *owner)
{
    const json_t *value = json_object_get(object, key);

    REQUIRE_THAT(value, "no %s of %s in: %s", key, owner, file_text(scratch(COUNTS_FILE)));
    return json_is_null(value) ? NAN : json_is_true(value) ? 1 : json_number_value(value);
}

double count_figure(const json_t *counts, const char *metric, const char *key)
{
    return number_in(count_entry(counts, "metrics", metric), key, metric);
}

double count_total(const json_t *counts, const char *metric)
{
    return count_figure(counts, metric, "total");
}

double thread_total(const json_t *counts, const char *thread, const char *metric)
{
    return number_in(json_object_get(count_entry(counts, "threads", thread), "total"), metric,
                     thread);
}

const char *count_notes(const json_t *counts)
{
    const json_t *notes = json_object_get(counts, "notes");
    const char *lines = "";

    for (size_t i = 0; i < json_array_size(notes); i++)
        lines = text("%s%s: %s\n", lines, text_in(json_array_get(notes, i), "level"),
                     text_in(json_array_get(notes, i), "text"));
    return lines;
}
