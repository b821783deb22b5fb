#include "tests/model/recorded.h"

#include <stdio.h>

#include "tests/support/folded.h"

#define RECORDING "alternate.pt"

/* The static one spares each short run the C library's debug information, but takes no preload. */
static const char *workload_for(const struct recipe *recipe)
{
    bool preloads = recipe->arguments && g_strv_contains(recipe->arguments, "signal");

    return staged(built(preloads ? "tests/model/alternate" : "tests/model/alternate-static"));
}

struct child *try_to_record(struct recipe recipe)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    if (!recipe.cpu)
        g_strv_builder_add(builder, prof_top());
    g_strv_builder_add_many(builder, "record", "-o", scratch(RECORDING), NULL);
    if (recipe.events)
        g_strv_builder_add_many(builder, "-e", recipe.events, NULL);
    if (recipe.arguments)
        g_strv_builder_addv(builder, (const char **)recipe.arguments);
    g_strv_builder_add(builder, "--");
    if (recipe.command)
        g_strv_builder_addv(builder, (const char **)recipe.command);
    else
        g_strv_builder_add_many(builder, workload_for(&recipe),
                                text("%.0f", recipe.milliseconds ?: BRIEFLY), NULL);

    const char *const *words = check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder));
    remove(scratch(RECORDING));
    if (recipe.cpu)
        return model_run(recipe.cpu, words, &recipe.model);
    return child_run(words, &(struct child_options){.unprivileged = recipe.model.unprivileged});
}

static const char *spaced(const char *const *words)
{
    return words ? text(" %s", (char *)check_defer(g_free, g_strjoinv(" ", (char **)words))) : "";
}

static const char *title_of(const struct recipe *recipe)
{
    return text("%s%s, %s%s%s", recipe->cpu ?: "this CPU", spaced(recipe->model.settings),
                recipe->events ?: "the default", spaced(recipe->arguments),
                recipe->model.unprivileged ? ", unprivileged" : "");
}

static void release(void *json)
{
    json_decref(json);
}

struct recorded record(struct recipe recipe)
{
    struct recorded run = {.title = title_of(&recipe), .path = scratch(RECORDING), .notes = ""};
    struct child *recorder = try_to_record(recipe);
    size_t index;
    json_t *note;

    REQUIRE_THAT(recorder->status == 0, "%s: %s", run.title, child_stderr(recorder));
    run.report = check_defer(
        release,
        json_loads(prof_top_output(ARGV("report", "--format", "json", run.path)), 0, NULL));
    REQUIRE(run.report);
    json_array_foreach(json_object_get(run.report, "notes"), index, note) run.notes =
        text("%s%s: %s\n", run.notes, text_at(note, "level"), text_at(note, "text"));
    return run;
}

json_t *metrics_of_kind(const struct recorded *run, const char *kind)
{
    json_t *found = check_defer(release, json_array()), *metric;
    size_t index;

    json_array_foreach(json_object_get(run->report, "metrics"), index,
                       metric) if (g_str_equal(text_at(metric, "kind"), kind))
        json_array_append(found, metric);
    return found;
}

json_t *find_metric(const struct recorded *run, const char *name)
{
    size_t index;
    json_t *metric;

    json_array_foreach(json_object_get(run->report, "metrics"), index,
                       metric) if (g_str_equal(text_at(metric, "name"), name)) return metric;
    return NULL;
}

double figure(const struct recorded *run, const char *metric, const char *key)
{
    const json_t *value = json_object_get(find_metric(run, metric), key);

    REQUIRE_THAT(value, "%s: no %s of %s", run->title, key, metric);
    return json_is_boolean(value) ? json_is_true(value) : json_number_value(value);
}
