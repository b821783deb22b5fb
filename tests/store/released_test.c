/* The folder 8e55ebd has two recordings of a small C program with two threads, and their reports,
 * all made by that released commit. group.prof was recorded with -e '{cpu-clock,page-faults}', and
 * group.folded is by page-faults. Never make them again. What has changed on purpose since then is
 * in CHANGELOG.md. */
#include <jansson.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

static const char *released(const char *name)
{
    return source_file(text("tests/store/8e55ebd/%s", name));
}

static const char *output_of(const char *const *argv)
{
    struct child *child = child_run(argv, NULL);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    return child_stdout(child);
}

#define REPORT(recording, ...)                                                                     \
    output_of(ARGV(built("prof-top"), "report", __VA_ARGS__, released(recording)))

/* That commit wrote above the tables what now follows them. */
static const char *tables_of(const char *report)
{
    const char *start = strstr(report, "\nFunctions by");

    REQUIRE(start);

    const char *end = strstr(start, "\nMetrics ");
    return text("%.*s", end ? (int)(end - start) : (int)strlen(start), start);
}

static const char *reworded(const char *old)
{
    g_autoptr(GString) copy = g_string_new(old);

    CHECK_EQUAL(g_string_replace(copy, "Quality  seen", "Quality  sampled", 0), 1);
    return text("%s", copy->str);
}

TEST(text_reports_have_the_same_figures)
{
    for (const char *const *format = ARGV("flat", "graph"); *format; format++) {
        const char *now = REPORT("plain.prof", "--format", *format);
        const char *then = reworded(file_text(released(text("plain.%s", *format))));
        g_auto(GStrv) lines = g_strsplit(then, "\n", -1);

        CHECK_TEXT(tables_of(now), tables_of(then));
        for (char **line = lines; **line; line++)
            if (!g_str_has_suffix(*line, ": 0"))
                CHECK_CONTAINS(now, text("%s\n", *line));
    }
    CHECK_TEXT(REPORT("plain.prof", "--format", "folded"), file_text(released("plain.folded")));
}

static void release_json(void *value)
{
    json_decref(value);
}

static json_t *parsed(const char *content)
{
    json_t *value = json_loads(content, 0, NULL);

    REQUIRE(value);
    return check_defer(release_json, value);
}

/* An object may have gained members. */
static void check_kept(json_t *now, json_t *then, const char *path)
{
    const char *key;
    json_t *member;
    size_t index;

    if (json_is_object(then)) {
        json_object_foreach(then, key, member)
            check_kept(json_object_get(now, key), member, text("%s.%s", path, key));
    } else if (json_is_array(then)) {
        CHECK_THAT(json_is_array(now) && json_array_size(now) == json_array_size(then), "%s", path);
        json_array_foreach(then, index, member)
            check_kept(json_array_get(now, index), member, text("%s[%zu]", path, index));
    } else {
        CHECK_THAT(json_equal(now, then), "%s", path);
    }
}

TEST(json_keeps_every_value)
{
    g_autoptr(GString) then = g_string_new(file_text(released("plain.json")));

    CHECK_EQUAL(g_string_replace(then, "\"[other]\"", "\"[other] demo 31975\"", 0), 1);
    check_kept(parsed(REPORT("plain.prof", "--format", "json")), parsed(then->str), "");
}

static const char *decoded_pprof(const char *path)
{
    return output_of(
        ARGV("/bin/sh", "-c", "gzip -dc \"$1\" | $0 --decode_raw", needed_program("protoc"), path));
}

TEST(pprof_is_the_same)
{
    const char *then = reworded(decoded_pprof(released("plain.pb.gz")));

    REPORT("plain.prof", "--format", "pprof", "-o", scratch("now.pb.gz"));
    CHECK_CONTAINS(then, "\"compute\"");
    CHECK_TEXT(decoded_pprof(scratch("now.pb.gz")), then);
}

/* That commit read the second event at the first one's samples, and counted each sample twice. */
TEST(a_group_opens_whole_and_its_blur_is_noted)
{
    const char *now = REPORT("group.prof", "--format", "flat");

    CHECK_TEXT(tables_of(now), tables_of(file_text(released("group.flat"))));
    CHECK_TEXT(REPORT("group.prof", "--format", "folded", "--metric", "page-faults"),
               file_text(released("group.folded")));
    CHECK_CONTAINS(now, " 62 samples in 2 threads\n");
    CHECK_CONTAINS(now, " page-faults: 58, read at another event's samples\n");
    CHECK_CONTAINS(now, "blurred between functions");
    CHECK(!strstr(now, "incomplete"));
}
