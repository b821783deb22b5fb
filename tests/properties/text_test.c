/* Hostile text in every field that a target or a recording can fill, through every text format. */
#include <jansson.h>

#include "tests/report/fixture.h"
#include "tests/store/profiles.h"

#define SEEDS 40
#define MARK "zq"

static const char *hostile_text(GRand *dice)
{
    static const char *const pieces[] = {
        "\nforged", "\r",   "\033[2J",      "\033]0;t\a",   "\x9b",         "\xc2\x9b", "\x7f",
        "\b",       "\xff", "\xe2\x80\xae", "\xe2\x80\xa8", "\xed\xa0\x80", ";",        " 9",
        "\"",       "\\",   "%n",           "</script>",    "<!--",         "<b>",
    };
    const char *all = MARK;

    for (int i = 0; i < 5; i++)
        all = text("%s%s", all, pieces[g_rand_int_range(dice, 0, G_N_ELEMENTS(pieces))]);
    return all;
}

/* One sample, with @name wherever a text can stand. */
static struct pt_profile *profile_full_of(const char *name)
{
    struct pt_profile *profile = empty_profile();
    struct pt_process process = {1, 0, name, .host = name};
    struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process), 1, name, 0};
    struct pt_image image = {PT_MODULE_FILE, name, name, .build_id = name};
    struct pt_function function = {pt_profile_intern_image(profile, &image), 0, name, name, 0};
    struct pt_frame frame = {pt_profile_intern_function(profile, &function), 1, name};
    uint32_t location = pt_profile_intern_location(profile, function.image, 1, 0);
    struct pt_sample sample = {
        .time = START,
        .value = 7,
        .count = 1,
        .thread = pt_profile_put_thread(profile, PT_NONE, &thread),
        .context = pt_profile_intern_context(profile, 0, location),
        .datum = pt_profile_intern_datum(profile, &(struct pt_datum){name, name})};

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = name}, NULL));
    pt_profile_name_location(profile, location, &frame, 1);
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, name, name});
    for (const char *const *key = ARGV("command", "host", "cpu", "kernel", name); *key; key++)
        pt_profile_put_fact(profile, *key, name);
    pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    return profile;
}

static const char *report_full_of(const char *name, const char *format)
{
    return report_text(
        profile_full_of(name), format,
        (struct pt_report_options){PT_FILTER_ALL, .per_thread = g_str_equal(format, "folded")});
}

static int count_of(const char *report, char character)
{
    int count = 0;

    for (; *report; report++)
        count += *report == character;
    return count;
}

static void check_harmless(const char *report, const char *format)
{
    REQUIRE_THAT(g_utf8_validate(report, -1, NULL), "%s is not UTF-8", format);
    CHECK_CONTAINS(report, MARK);
    CHECK_THAT(!strstr(report, "\nforged"), "%s has a forged line", format);
    CHECK_THAT(!g_regex_match_simple("[^\\P{Cc}\\n]|[\\x{2028}-\\x{202e}]", report, 0, 0),
               "%s holds a control character", format);
}

TEST(text_from_a_target_adds_no_control_line_frame_or_tag)
{
    /* Each with the character that gives it its structure. Annotation wraps long lines. */
    static const struct {
        const char *name;
        char structure;
    } formats[] = {{"flat", '\n'},  {"graph", '\n'}, {"annotate", 0}, {"folded", '\n'},
                   {"folded", ';'}, {"json", '\n'},  {"html", '<'}};
    GRand *dice = check_defer((GDestroyNotify)g_rand_free, g_rand_new_with_seed(1));

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const char *format = formats[i].name;
        int expected = count_of(report_full_of(MARK, format), formats[i].structure);

        for (int seed = 0; seed < SEEDS; seed++) {
            const char *report = report_full_of(hostile_text(dice), format);

            check_harmless(report, format);
            CHECK_THAT(count_of(report, formats[i].structure) == expected, "%s:\n%.2000s", format,
                       report);
        }
    }
}

TEST(json_gives_back_the_very_name)
{
    GRand *dice = check_defer((GDestroyNotify)g_rand_free, g_rand_new_with_seed(2));

    for (int seed = 0; seed < SEEDS; seed++) {
        struct pt_profile *profile = profile_full_of(hostile_text(dice));
        json_auto_t *root = json_loads(report_text(profile, "json", PT_REPORT_DEFAULTS), 0, NULL);
        json_t *function = json_array_get(json_object_get(root, "functions"), 0);

        CHECK_TEXT(json_string_value(json_object_get(function, "name")) ?: "",
                   pt_profile_thread(profile, 0)->name);
    }
}
