#include "tests/guest/profiled.h"

#include "counters/events/try_event.h"

#define EMULATED_TURNS_PER_SECOND 125e6
#define REAL_TURNS_PER_SECOND 3e9

bool in_guest(void)
{
    return g_getenv("PT_GUEST");
}

void need_pmu(void)
{
    struct pt_encoding cycles = {.attr = {.type = PERF_TYPE_HARDWARE}};
    int refusal = pt_try_overflow(&cycles);

    if (refusal && !in_guest())
        check_skip("no hardware PMU");
    REQUIRE_THAT(!refusal, "cannot sample cycles: %s", g_strerror(refusal));
}

const char *turns_for(double seconds)
{
    return text("%.0f", seconds * (in_guest() ? EMULATED_TURNS_PER_SECOND : REAL_TURNS_PER_SECOND));
}

static const char *const *joined(const char *const *first, const char *const *second)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char **)first);
    if (second)
        g_strv_builder_addv(builder, (const char **)second);
    return check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder));
}

struct child *prof_top(const char *const *first, const char *const *second, bool unprivileged)
{
    const char *program = unprivileged ? staged(built("prof-top")) : built("prof-top");

    return child_run(joined(joined(ARGV(program), first), second),
                     &(struct child_options){.unprivileged = unprivileged});
}

const char *report_as(const char *format)
{
    struct child *reporter =
        prof_top(ARGV("report", "split.prof", "--format", format), NULL, false);

    REQUIRE_THAT(!reporter->status, "report: %s", child_stderr(reporter));
    return child_stdout(reporter);
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *record_split(const char *const *options, const char *turns, int threads)
{
    struct child *recorder =
        prof_top(joined(ARGV("record", "-o", "split.prof"), options),
                 ARGV("--", built("tests/guest/split"), turns, text("%d", threads)), false);
    REQUIRE_THAT(!recorder->status, "record: %s", child_stderr(recorder));

    json_t *report = json_loads(report_as("json"), 0, NULL);
    REQUIRE(report);
    return check_defer(release_json, report);
}

json_t *entry_named(json_t *report, const char *list, const char *name)
{
    json_t *entries = json_object_get(report, list);
    json_t *found = NULL;

    for (size_t i = 0; !found && i < json_array_size(entries); i++)
        if (!g_strcmp0(json_string_value(json_object_get(json_array_get(entries, i), "name")),
                       name))
            found = json_array_get(entries, i);
    REQUIRE_THAT(found, "%s is not among the %s of:\n%s", name, list, report_as("flat"));
    return found;
}

static double number_in(json_t *object, const char *member)
{
    json_t *value = json_object_get(object, member);

    REQUIRE_THAT(json_is_number(value), "%s is no number in:\n%s", member, report_as("flat"));
    return json_number_value(value);
}

double function_total(json_t *report, const char *function, const char *metric)
{
    return number_in(json_object_get(entry_named(report, "functions", function), "total"), metric);
}

double metric_member(json_t *report, const char *metric, const char *member)
{
    return number_in(entry_named(report, "metrics", metric), member);
}

void check_split(json_t *report, const char *metric)
{
    double heavy = function_total(report, "heavy", metric);
    double share = 100 * heavy / (heavy + function_total(report, "light", metric));

    printf("# heavy has %.2f%% of %s\n", share, metric);
    CHECK_NEAR(share, 75, in_guest() ? 1 : 3);
}

double papi_count(const char *turns, const char *preset)
{
    struct child *counter = child_run(ARGV(built("tests/guest/papi_count"), turns, preset), NULL);

    if (counter->status && !in_guest())
        check_skip("PAPI cannot count %s here", preset);
    REQUIRE(!counter->status);
    return g_ascii_strtod(child_stdout(counter), NULL);
}
