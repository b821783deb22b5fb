#include "tests/model/rig.h"

#include <stdio.h>

#define LOG "model.log"

static const char *const *joined(const char *const *first, const char *const *second)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char **)first);
    if (second)
        g_strv_builder_addv(builder, (const char **)second);
    return check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder));
}

struct child *model_start(const char *cpu, const char *const *arguments,
                          const struct model_options *options)
{
    const char *program = built("tests/model/prof-top-model");
    struct child_options child = {
        .unprivileged = options && options->unprivileged,
        .env = joined(ARGV(text("PMU_MODEL=%s", cpu), text("PMU_MODEL_LOG=%s", scratch(LOG))),
                      options ? options->settings : NULL),
        .setup = options ? options->setup : NULL,
    };

    remove(scratch(LOG));
    struct child *started = child_start(
        joined(ARGV(child.unprivileged ? staged(program) : program), arguments), &child);
    started->is_prof_top = true;
    return started;
}

struct child *model_run(const char *cpu, const char *const *arguments,
                        const struct model_options *options)
{
    struct child *child = model_start(cpu, arguments, options);

    child_wait(child);
    return child;
}

const char *model_log(void)
{
    return file_text(scratch(LOG));
}

/* Each line as a list of its fields. */
static GPtrArray *lines_with(const char *fields)
{
    g_auto(GStrv) lines = g_strsplit(model_log(), "\n", -1);
    g_auto(GStrv) wanted = g_strsplit(fields, " ", -1);
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

    for (char **line = lines; *line && **line; line++) {
        g_auto(GStrv) present = g_strsplit(*line, " ", -1);
        char **field = wanted;

        while (*field && g_strv_contains((const char *const *)present, *field))
            field++;
        if (!*field)
            g_ptr_array_add(found, g_steal_pointer(&present));
    }
    return check_defer((GDestroyNotify)g_ptr_array_unref, found);
}

unsigned model_log_count(const char *fields)
{
    return lines_with(fields)->len;
}

const char *model_log_values(const char *fields, const char *key)
{
    const GPtrArray *lines = lines_with(fields);
    const char *values = "";

    for (guint i = 0; i < lines->len; i++) {
        const char *value = g_environ_getenv(lines->pdata[i], key);

        REQUIRE_THAT(value, "the model's log has no %s", key);
        if (!strstr(text(" %s ", values), text(" %s ", value)))
            values = text("%s%s%s", values, *values ? " " : "", value);
    }
    return values;
}
