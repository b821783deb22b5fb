/* The formats with a time axis. Each is read back into stacks, which must be those of `folded`. */
#include <jansson.h>
#include <math.h>

#include "src/profile/derived.h"
#include "tests/report/timed_profile.h"

#define get json_object_get
#define item json_array_get

static void release(void *json)
{
    json_decref(json);
}

static json_t *parse(const struct pt_profile *profile, const char *format,
                     struct pt_report_options options)
{
    json_error_t error;
    json_t *root =
        json_loads(report_text(profile, format, options), JSON_REJECT_DUPLICATES, &error);

    REQUIRE_THAT(root, "%s: %s", format, error.text);
    return check_defer(release, root);
}

static const char *string_of(const json_t *object, const char *key)
{
    return json_string_value(get(object, key)) ?: "";
}

/* @stack starts with a ';'. */
static void add(json_t *sums, const char *stack, json_int_t value)
{
    value += json_integer_value(get(sums, stack + 1));
    if (value)
        json_object_set_new(sums, stack + 1, json_integer(value));
    else
        json_object_del(sums, stack + 1);
}

static void read_folded(const char *lines, json_t *sums)
{
    g_auto(GStrv) each = g_strsplit(lines, "\n", -1);

    for (char **line = each; *line && **line; line++) {
        const char *space = strrchr(*line, ' ');

        add(sums, text(";%.*s", (int)(space - *line), *line), strtoll(space, NULL, 10));
    }
}

static void read_speedscope(json_t *root, json_t *sums)
{
    json_t *frames = get(get(root, "shared"), "frames"), *profile, *sample, *frame;
    size_t i, j, k;

    json_array_foreach(get(root, "profiles"), i, profile)
    {
        if (g_str_has_suffix(string_of(profile, "name"), "waits"))
            continue;
        json_array_foreach(get(profile, "samples"), j, sample)
        {
            const char *stack = "";

            json_array_foreach(sample, k, frame) stack =
                text("%s;%s", stack, string_of(item(frames, json_integer_value(frame)), "name"));
            add(sums, stack, json_integer_value(item(get(profile, "weights"), j)));
        }
    }
}

static json_t *cell(json_t *thread, const char *table, const char *column, json_t *row)
{
    return item(get(get(thread, table), column), json_integer_value(row));
}

static void read_firefox(json_t *root, json_t *sums)
{
    json_t *thread, *node;
    size_t i, j;

    json_array_foreach(get(root, "threads"), i, thread)
    {
        json_t *samples = get(thread, "samples");
        double scale = g_str_equal(string_of(samples, "weightType"), "tracing-ms") ? 1e6 : 1;

        json_array_foreach(get(samples, "stack"), j, node)
        {
            const char *stack = "";

            for (; json_is_integer(node); node = cell(thread, "stackTable", "prefix", node)) {
                json_t *function =
                    cell(thread, "frameTable", "func", cell(thread, "stackTable", "frame", node));
                size_t name = json_integer_value(cell(thread, "funcTable", "name", function));

                stack =
                    text(";%s%s", json_string_value(item(get(thread, "stringArray"), name)), stack);
            }
            add(sums, stack, llround(scale * json_number_value(item(get(samples, "weight"), j))));
        }
    }
}

static void read_trace(json_t *root, json_t *sums)
{
    const char *stack = "";
    json_t *event;
    size_t i;

    json_array_foreach(get(root, "traceEvents"), i, event)
    {
        if (*string_of(event, "ph") == 'B')
            stack = text("%s;%s", stack, string_of(event, "name"));
        if (*string_of(event, "ph") != 'E')
            continue;

        const char *outer = text("%.*s", (int)(strrchr(stack, ';') - stack), stack);
        json_t *figures = get(event, "args");
        json_int_t value =
            get(figures, "waited")
                ? 0
                : json_integer_value(json_object_iter_value(json_object_iter(figures)));

        add(sums, stack, value);
        if (*outer)
            add(sums, outer, -value);
        stack = outer;
    }
}

static const char *spelt(json_t *json)
{
    return check_defer(free, json_dumps(json, JSON_SORT_KEYS | JSON_COMPACT | JSON_ENCODE_ANY));
}

static void check_stacks(const struct pt_profile *profile, struct pt_report_options options)
{
    static const struct {
        const char *name;
        void (*read)(json_t *root, json_t *sums);
    } formats[] = {
        {"speedscope", read_speedscope}, {"firefox", read_firefox}, {"trace", read_trace}};
    json_t *expected = check_defer(release, json_object());

    read_folded(report_text(profile, "folded", options), expected);
    REQUIRE(json_object_size(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        json_t *sums = check_defer(release, json_object());

        formats[i].read(parse(profile, formats[i].name, options), sums);
        CHECK_THAT(json_equal(sums, expected), "%s has %s, not %s", formats[i].name, spelt(sums),
                   spelt(expected));
    }
}

TEST(every_metric_and_filter_gives_the_stacks_of_folded)
{
    struct pt_profile *profile = known_profile();
    struct pt_report_options options = PT_REPORT_DEFAULTS;

    for (uint32_t metric = CPU_CLOCK; metric <= OFF_CPU; metric++)
        check_stacks(profile, options_for(metric, NULL));
    check_stacks(profile, options_for(CPU_CLOCK, "walk"));
    options.filter.thread_name = "worker";
    check_stacks(profile, options);
    options.filter = PT_FILTER_ALL;
    options.filter.to = START + PT_SECOND / 2;
    check_stacks(profile, options);
    options.filter = PT_FILTER_ALL;
    options.filter.from = START + PT_SECOND / 2;
    check_stacks(profile, options);
}

/* Each event as its phase, name and time in microseconds. */
static const char *slices(const struct pt_profile *profile, struct pt_report_options options)
{
    const char *all = "";
    json_t *events = get(parse(profile, "trace", options), "traceEvents"), *event;
    size_t i;

    json_array_foreach(events, i, event)
    {
        const char *phase = string_of(event, "ph");

        all = *phase == 'M' ? text("%s\n%s:", all, string_of(get(event, "args"), "name"))
                            : text("%s %s %s %lld", all, phase, string_of(event, "name"),
                                   json_integer_value(get(event, "ts")));
    }
    return all;
}

TEST(a_trace_joins_samples_but_not_across_a_wait)
{
    CHECK_TEXT(slices(timed_profile(), PT_REPORT_DEFAULTS),
               "\napp:\napp [40]: B main 0 B parse 0 E parse 30000 E main 30000"
               " B main 80000 B emit 80000 E emit 100000 E main 100000"
               "\napp [40] waits: B main 30000 B read 30000 B [pipe] 30000"
               " E [pipe] 80000 E read 80000 E main 80000"
               "\nworker [41]: B " ODD_NAME " 10000 E " ODD_NAME " 50000");
}

TEST(a_count_is_drawn_at_the_times_of_its_samples)
{
    CHECK_CONTAINS(slices(timed_profile(), options_for(SAMPLES, NULL)),
                   "E parse 30000 E main 30000 B main 80000 B emit 80000 E emit 100100");
}

TEST(waits_that_share_a_stretch_follow_one_another)
{
    struct pt_profile *profile = blank_profile();
    struct pt_sample wait = {50 * PT_MILLISECOND, 10 * PT_MILLISECOND, 50 * PT_MILLISECOND,
                             .metric = OFF_CPU};

    pt_profile_observe(profile, START);
    for (const char *const *reason = ARGV("[pipe]", "[sleep]"); *reason; reason++) {
        wait.context = stack(profile, *reason);
        add_samples(profile, 1, wait);
    }
    CHECK_CONTAINS(slices(profile, PT_REPORT_DEFAULTS),
                   "B [pipe] 0 E [pipe] 10000 B [sleep] 10000 E [sleep] 20000");
}

TEST(names_stay_text_and_waits_keep_their_times)
{
    struct pt_profile *profile = timed_profile();
    json_t *threads = get(parse(profile, "firefox", PT_REPORT_DEFAULTS), "threads");
    json_t *file = parse(profile, "speedscope", PT_REPORT_DEFAULTS);
    json_t *waits = item(get(file, "profiles"), 1);

    CHECK_CONTAINS(spelt(get(item(threads, 0), "markers")), "\"endTime\":[80.0]");
    CHECK_CONTAINS(spelt(get(item(threads, 0), "markers")), "\"startTime\":[30.0]");
    CHECK_TEXT(json_string_value(item(get(item(threads, 1), "stringArray"), 0)), ODD_NAME);
    CHECK_TEXT(string_of(waits, "name"), "app [40]: waits");
    CHECK_TEXT(spelt(get(waits, "weights")), "[50000000]");
    CHECK_TEXT(spelt(get(item(get(file, "profiles"), 0), "weights")), "[30000000,20000000]");
}

TEST(threads_beyond_the_first_million_rows_are_kept)
{
    struct pt_profile *profile = blank_profile();

    add_time(profile, "main", 1000001);
    add_samples(profile, 5,
                (struct pt_sample){.thread = WORKER_THREAD, .context = stack(profile, "work")});
    CHECK_CONTAINS(slices(profile, PT_REPORT_DEFAULTS),
                   "E main 1000001000\nworker [41]: B work 0 E work 5000");
}

TEST(slots_go_to_the_frames_that_both_ends_of_their_interval_share)
{
    struct pt_profile *profile = blank_profile();
    uint32_t slots;

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "slots"}, &slots));
    REQUIRE(pt_metric_is_of_intervals(profile, slots));
    add_samples(profile, 1,
                (struct pt_sample){.value = 70,
                                   .metric = slots,
                                   .context = stack(profile, "main>emit"),
                                   .other_context = stack(profile, "main>parse")});
    CHECK_CONTAINS(slices(profile, options_for(slots, NULL)), "B main 0 E main 0");
    CHECK_CONTAINS(report_text(profile, "svg", options_for(slots, NULL)), "main in app: 70 (");
}
