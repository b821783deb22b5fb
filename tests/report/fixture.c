#include "tests/report/fixture.h"

static void add_metric(struct pt_profile *profile, struct pt_metric metric)
{
    REQUIRE_OK(pt_profile_put_metric(profile, &metric, NULL));
}

struct pt_profile *blank_profile(void)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    struct pt_process process = {.pid = 40, .rank = PT_NONE, .name = "app"};

    add_metric(profile, (struct pt_metric){
                            .name = "cpu-clock", .unit = PT_UNIT_NANOSECONDS, .frequency = 1000});
    add_metric(profile, (struct pt_metric){.name = "samples", .kind = PT_METRIC_SAMPLES});
    add_metric(profile, (struct pt_metric){.name = "faults", .period = 10});
    add_metric(profile, (struct pt_metric){.name = "off-cpu",
                                           .kind = PT_METRIC_AGENT,
                                           .unit = PT_UNIT_NANOSECONDS});
    add_metric(profile, (struct pt_metric){.name = "rate",
                                           .formula = "faults / samples",
                                           .kind = PT_METRIC_DERIVED,
                                           .unit = PT_UNIT_RATIO});
    pt_profile_put_process(profile, PT_NONE, &process);
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 40, .name = "app"});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 41, .name = "worker"});
    pt_profile_put_fact(profile, "command", "./app --fast");
    return profile;
}

static uint32_t intern_module(struct pt_profile *profile, const char *name)
{
    struct pt_image image = {PT_MODULE_FILE, name, text("/opt/%s", name),
                             .build_id = text("%08x", g_str_hash(name))};

    return pt_profile_intern_image(profile, &image);
}

static uint32_t intern_location(struct pt_profile *profile, const char *spelling)
{
    if (*spelling == '[')
        return pt_profile_intern_marker(profile, spelling);

    g_auto(GStrv) halves = g_strsplit(spelling, "!", 2);
    g_auto(GStrv) names = g_strsplit(halves[1] ? halves[1] : halves[0], "|", 4);
    uint32_t image = intern_module(profile, halves[1] ? halves[0] : "app");
    uint32_t location = pt_profile_intern_location(profile, image, g_str_hash(spelling), 0);
    struct pt_frame frames[4];
    uint32_t count = 0;

    for (; names[count]; count++) {
        g_autofree char *name = g_strndup(names[count], strcspn(names[count], "("));
        struct pt_function function = {.image = image,
                                       .flags = strstr(name, "+0x") ? PT_FUNCTION_UNNAMED : 0,
                                       .name = name,
                                       .signature = strchr(names[count], '(') ? names[count] : ""};

        frames[count] = (struct pt_frame){pt_profile_intern_function(profile, &function),
                                          10 * (count + 1), "/src/app.c"};
    }
    pt_profile_name_location(profile, location, frames, count);
    return location;
}

uint32_t stack(struct pt_profile *profile, const char *frames)
{
    g_auto(GStrv) spellings = g_strsplit(frames, ">", -1);
    uint32_t context = PT_CONTEXT_ROOT;

    for (char **spelling = spellings; *spelling; spelling++)
        context = pt_profile_intern_context(profile, context, intern_location(profile, *spelling));
    return context;
}

void add_samples(struct pt_profile *profile, uint32_t count, struct pt_sample sample)
{
    sample.count = 1;
    sample.time += START;
    sample.value = sample.value ? sample.value : PT_MILLISECOND;
    while (count--)
        pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
}

void add_time(struct pt_profile *profile, const char *frames, uint32_t count)
{
    add_samples(profile, count, (struct pt_sample){.context = stack(profile, frames)});
}

void add_named(struct pt_profile *profile, const char *name)
{
    struct pt_function function = {.image = intern_module(profile, "app"), .name = name};
    struct pt_frame frame = {.function = pt_profile_intern_function(profile, &function)};
    uint32_t location = pt_profile_intern_logical(profile, &frame);

    add_samples(profile, 10,
                (struct pt_sample){.context = pt_profile_intern_context(profile, 0, location)});
}

static void add_reading(struct pt_profile *profile, enum pt_reading reading, uint32_t thread,
                        uint32_t subject, uint64_t value)
{
    pt_profile_append(profile, PT_LOG_READINGS,
                      &(struct pt_sample){.time = START,
                                          .value = value,
                                          .count = 1,
                                          .metric = reading,
                                          .thread = thread,
                                          .context = subject});
}

struct pt_profile *known_profile(void)
{
    struct pt_profile *profile = blank_profile();
    struct pt_sample late = {.time = PT_SECOND, .thread = WORKER_THREAD};

    add_time(profile, "main>parse|next", 400);
    add_time(profile, "main>walk>walk>walk", 200);
    add_time(profile, "main>add(int)", 120);
    add_time(profile, "main>add(double)", 30);
    add_time(profile, "[truncated]>walk", 50);
    late.context = stack(profile, "work>libc.so.6!memcpy");
    add_samples(profile, 200, late);
    late.metric = FAULTS;
    late.value = 10;
    late.datum = pt_profile_intern_datum(profile, &(struct pt_datum){"table", "app"});
    add_samples(profile, 250, late);
    add_samples(profile, 1,
                (struct pt_sample){
                    .metric = OFF_CPU, .thread = WORKER_THREAD, .value = 700 * PT_MILLISECOND});
    pt_profile_observe(profile, START + 2 * PT_SECOND);

    add_reading(profile, PT_READING_CPU_TIME, MAIN_THREAD, 0, 1050 * PT_MILLISECOND);
    add_reading(profile, PT_READING_SEEN_TIME, MAIN_THREAD, 0, 800 * PT_MILLISECOND);
    add_reading(profile, PT_READING_CPU_TIME, WORKER_THREAD, 0, 200 * PT_MILLISECOND);
    add_reading(profile, PT_READING_SEEN_TIME, WORKER_THREAD, 0, 200 * PT_MILLISECOND);
    add_reading(profile, PT_READING_LOST, PT_NONE, 0, 7);
    add_reading(profile, PT_READING_ENABLED, PT_NONE, FAULTS, 1000);
    add_reading(profile, PT_READING_RUNNING, PT_NONE, FAULTS, 500);
    add_reading(profile, PT_READING_THROTTLED, PT_NONE, FAULTS, 3);
    pt_profile_intern_note(
        profile, &(struct pt_note){PT_NOTE_WARNING, "kernel code is not sampled", "run as root"});
    return profile;
}

struct pt_report_options options_for(uint32_t metric, const char *function)
{
    return (struct pt_report_options){PT_FILTER_ALL, .metric = metric, .function = function};
}

static struct pt_error *write_file(const struct pt_profile *profile, const char *name,
                                   const struct pt_report_options *options, const char **path)
{
    const struct pt_report_format *format = NULL;

    REQUIRE_OK(pt_report_find_format(name, &format));
    *path = scratch(text("report.%s", name));

    FILE *out = fopen(*path, "we");

    REQUIRE(out);

    struct pt_error *error = pt_report_write(format, profile, options, out);

    fclose(out);
    return error;
}

const char *report_file(const struct pt_profile *profile, const char *format,
                        struct pt_report_options options)
{
    const char *path;

    REQUIRE_OK(write_file(profile, format, &options, &path));
    return path;
}

const char *report_text(const struct pt_profile *profile, const char *format,
                        struct pt_report_options options)
{
    return file_text(report_file(profile, format, options));
}

const struct pt_error *report_refusal(const struct pt_profile *profile, const char *format,
                                      struct pt_report_options options)
{
    const char *path;
    struct pt_error *error = write_file(profile, format, &options, &path);

    REQUIRE(error);
    CHECK_TEXT(file_text(path), "");
    return check_defer((GDestroyNotify)pt_error_destroy, error);
}

const char *squeezed(const char *lines)
{
    g_autoptr(GRegex) padding = g_regex_new("(?m)(?<=^| ) +", 0, 0, NULL);

    return check_defer(g_free, g_regex_replace_literal(padding, lines, -1, 0, "", 0, NULL));
}
