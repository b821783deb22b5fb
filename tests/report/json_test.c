#include <jansson.h>

#include "tests/report/fixture.h"

static void release(void *json)
{
    json_decref(json);
}

static json_t *parse(const struct pt_profile *profile, struct pt_report_options options)
{
    json_error_t error;
    json_t *root = json_loads(report_text(profile, "json", options), 0, &error);

    REQUIRE_THAT(root, "%s", error.text);
    return check_defer(release, root);
}

/* Follows a path such as "metrics/cpu-clock/total". An array is entered by name or by place. */
static json_t *at(json_t *json, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, "/", -1);

    for (char **step = steps; *step; step++) {
        json_t *next = json_object_get(json, *step), *entry;
        size_t place;

        json_array_foreach(json, place, entry)
        {
            if (!next && (!g_strcmp0(json_string_value(json_object_get(entry, "name")), *step) ||
                          !strcmp(text("%zu", place), *step)))
                next = entry;
        }
        REQUIRE_THAT(next, "no %s in %s", *step, path);
        json = next;
    }
    return json;
}

static const char *spelt(json_t *json, const char *path)
{
    return check_defer(free, json_dumps(at(json, path), JSON_ENCODE_ANY | JSON_COMPACT));
}

TEST(the_run_and_its_quality)
{
    static const char *const expected[][2] = {
        {"version", "1"},
        {"samples", "1250"},
        {"lost", "7"},
        {"truncated", "50"},
        {"not_sampled", "250000000"},
        {"facts/command", "\"./app --fast\""},
        {"notes/0/remedy", "\"run as root\""},
        {"metrics/cpu-clock/unit", "\"nanoseconds\""},
        {"metrics/cpu-clock/total", "1000000000"},
        {"metrics/cpu-clock/running_share", "null"},
        {"metrics/samples/total", "1000"},
        {"metrics/faults/samples", "250"},
        {"metrics/faults/running_share", "0.5"},
        {"metrics/faults/throttled", "3"},
        {"metrics/rate/total", "2.5"},
        {"threads/worker/tid", "41"},
        {"threads/worker/samples", "450"},
        {"threads/worker/total/off-cpu", "700000000"},
        {"data/table/total/faults", "2500"},
    };
    json_t *root = parse(known_profile(), PT_REPORT_DEFAULTS);

    for (size_t row = 0; row < G_N_ELEMENTS(expected); row++)
        CHECK_TEXT(spelt(root, expected[row][0]), expected[row][1]);
    CHECK_NEAR(json_real_value(at(root, "seen_share")), 0.8, 1e-9);
}

TEST(functions_and_their_edges)
{
    json_t *functions = at(parse(known_profile(), PT_REPORT_DEFAULTS), "functions");

    CHECK_TEXT(spelt(functions, "walk/total/samples"), "250");
    CHECK_TEXT(spelt(functions, "parse/self/samples"), "0");
    CHECK_TEXT(spelt(functions, "parse/self/rate"), "null");
    CHECK_TEXT(spelt(functions, "memcpy/self/rate"), "12.5");
    CHECK_TEXT(spelt(functions, "memcpy/module"), "\"libc.so.6\"");
    CHECK_TEXT(spelt(functions, "add/signature"), "\"add(int)\"");
    CHECK_TEXT(spelt(functions, "main/callers"), "[]");
    CHECK_TEXT(spelt(functions, "main/callees/0/id"), spelt(functions, "parse/id"));
    CHECK_TEXT(spelt(functions, "next/callers/0/id"), spelt(functions, "parse/id"));
    CHECK_TEXT(spelt(functions, "next/callers/0/total/samples"), "400");
}

TEST(what_is_unknown_or_does_not_apply_is_null)
{
    struct pt_profile *profile = known_profile();
    uint32_t lock = pt_profile_intern_datum(profile, &(struct pt_datum){.name = "lock"});

    add_samples(profile, 1, (struct pt_sample){.datum = lock});

    json_t *root = parse(profile, PT_REPORT_DEFAULTS);
    for (const char *const *path =
             ARGV("threads/worker/host", "functions/[truncated]/module", "data/lock/place",
                  "metrics/rate/samples", "metrics/off-cpu/precise", "metrics/off-cpu/throttled");
         *path; path++)
        CHECK_THAT(json_is_null(at(root, *path)), "%s is %s", *path, spelt(root, *path));
    CHECK_TEXT(spelt(root, "metrics/faults/precise"), "false");
}

TEST(an_event_tells_when_it_was_sampled)
{
    struct pt_profile *profile = known_profile();
    struct pt_metric late = {"late", .dropped = true, .since = START + 1000, .until = START + 3000};

    REQUIRE_OK(pt_profile_put_metric(profile, &late, NULL));

    json_t *metrics = at(parse(profile, PT_REPORT_DEFAULTS), "metrics");
    CHECK_TEXT(spelt(metrics, "late/since"), "1000");
    CHECK_TEXT(spelt(metrics, "late/until"), "3000");
    CHECK_TEXT(spelt(metrics, "late/dropped"), "true");
    CHECK_TEXT(spelt(metrics, "faults/since"), "null");
    CHECK_TEXT(spelt(metrics, "faults/dropped"), "false");
}

TEST(labels_tell_functions_of_one_name_apart)
{
    struct pt_profile *profile = blank_profile();

    for (uint32_t twin = 1; twin <= 2; twin++) {
        struct pt_function function = {.name = "init", .twin = twin};
        struct pt_frame frame = {pt_profile_intern_function(profile, &function), 1,
                                 text("%u.c", twin)};
        uint32_t location = pt_profile_intern_logical(profile, &frame);

        add_samples(profile, twin,
                    (struct pt_sample){.context = pt_profile_intern_context(profile, 0, location)});
    }

    json_t *functions = at(parse(profile, PT_REPORT_DEFAULTS), "functions");
    CHECK_TEXT(spelt(functions, "0/label"), "\"init (2.c)\"");
    CHECK_TEXT(spelt(functions, "1/label"), "\"init (1.c)\"");
}

TEST(self_values_sum_to_each_total)
{
    json_t *root = parse(known_profile(), PT_REPORT_DEFAULTS), *function;

    for (const char *const *metric = ARGV("cpu-clock", "samples", "faults", "off-cpu"); *metric;
         metric++) {
        int64_t sum = 0;
        size_t place;

        json_array_foreach(at(root, "functions"), place, function)
        {
            sum += json_integer_value(at(function, text("self/%s", *metric)));
        }
        CHECK_EQUAL(sum, json_integer_value(at(root, text("metrics/%s/total", *metric))));
    }
}

TEST(narrowing_leaves_no_id_dangling)
{
    json_t *functions = at(parse(known_profile(), options_for(0, "parse")), "functions");

    CHECK_EQUAL(json_array_size(functions), 3);
    CHECK_EQUAL(json_array_size(at(functions, "main/callees")), 1);
    CHECK_TEXT(spelt(functions, "parse/callees/0/id"), spelt(functions, "next/id"));
}

TEST(threads_can_carry_their_own_functions)
{
    struct pt_report_options options = {PT_FILTER_ALL, .per_thread = true};
    json_t *worker = at(parse(known_profile(), options), "threads/worker/functions");

    CHECK_EQUAL(json_array_size(worker), 3);
    CHECK_TEXT(spelt(worker, "work/total/samples"), "200");
}

TEST(odd_names_stay_strings)
{
    struct pt_profile *profile = blank_profile();

    add_named(profile, "\"},\\ \xff 日本");
    CHECK_TEXT(json_string_value(at(parse(profile, PT_REPORT_DEFAULTS), "functions/0/name")),
               "\"},\\ \uFFFD 日本");
}
