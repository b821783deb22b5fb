/* Branch records with known answers, from a perf.data file to every report and view.
 *
 * Each sample saw decide() loop from step 0 to step 4 four times, and then leave for helper() from
 * step 5. In the first round, step 1 jumped to step 3, which the CPU had not predicted. */
#include <inttypes.h>
#include <jansson.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "src/base/clock.h"
#include "tests/counters/perf_data/craft.h"
#include "tests/support/folded.h"
#include "tests/tui/terminal.h"

#define PID 7
#define SAMPLES 10 /* the last is the only one of a second thread */
#define HELPER 6

static uint64_t steps[HELPER + 1];

static void put_mapping(GByteArray *file)
{
    const char *program = built("tests/counters/perf_data/landmarks");
    char *output = (char *)child_stdout(child_run(ARGV(program), NULL));
    uint64_t start = g_ascii_strtoull(output, &output, 16);
    uint64_t end = g_ascii_strtoull(output, &output, 16);
    struct stat status;

    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        steps[i] = g_ascii_strtoull(output, &output, 16);
    REQUIRE(steps[HELPER] && !stat(program, &status));

    struct {
        uint64_t words[8];
        char path[PATH_MAX];
    } body = {.words = {PAIR(PID, PID), start, end - start, 0,
                        PAIR(major(status.st_dev), minor(status.st_dev)), status.st_ino, 0, 5}};
    g_strlcpy(body.path, program, sizeof(body.path));
    put_record(file, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body, sizeof(body));
}

/* Without @flags, the records tell neither predictions nor cycles. */
static const char *make_file(const char *name, bool flags)
{
    GByteArray *file = make_pipe();
    uint64_t mask = flags ? UINT64_MAX : 0;

    put_attr(file,
             (struct perf_event_attr){.sample_period = 1000,
                                      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                     PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK,
                                      .branch_sample_type = PERF_SAMPLE_BRANCH_ANY},
             1);
    put_mapping(file);
    for (uint64_t i = 1; i <= SAMPLES; i++) {
        // clang-format off
        put_record(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                   WORDS(steps[HELPER], PAIR(PID, PID + i / SAMPLES), i * PT_SECOND / 50, 8,
                         steps[5], steps[HELPER], PREDICTED(9) & mask,
                         steps[4], steps[0], PREDICTED(5) & mask,
                         steps[4], steps[0], PREDICTED(5) & mask,
                         steps[4], steps[0], PREDICTED(5) & mask,
                         steps[4], steps[0], PREDICTED(3) & mask,
                         steps[1], steps[3], MISSED(20) & mask,
                         steps[4], steps[0], PREDICTED(0) & mask,
                         0, 0, 0));
        // clang-format on
    }
    REQUIRE(g_file_set_contents(scratch(name), (const char *)file->data, file->len, NULL));
    return scratch(name);
}

static void release(void *json)
{
    json_decref(json);
}

static int step_of(const json_t *place)
{
    const char *address = json_string_value(json_object_get(place, "address"));
    int step = HELPER;

    while (step >= 0 && g_strcmp0(address, text("0x%" PRIx64, steps[step])))
        step--;
    return step;
}

/* Each entry of the JSON report's @list as "STEP>STEP" and its other members' values. */
static const char *entries_of(const char *list, const char *const *arguments)
{
    json_t *report = check_defer(release, json_loads(prof_top_output(arguments), 0, NULL));
    json_t *entries = json_object_get(report, list);
    const char *all = "";

    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *key, *separator = ">";
        json_t *value;

        json_object_foreach(json_array_get(entries, i), key, value)
        {
            if (json_is_object(value))
                all = text("%s%d%s", all, step_of(value), separator);
            else
                all = text("%s %s=%s", all, key,
                           json_is_null(value) ? "null" : text("%g", json_number_value(value)));
            separator = "";
        }
        all = text("%s\n", all);
    }
    return all;
}

#define JSON(...) ARGV("report", "--format", "json", __VA_ARGS__)

static void check_matches(const char *output, const char *pattern)
{
    CHECK_THAT(g_regex_match_simple(pattern, output, G_REGEX_MULTILINE, 0), "no %s in:\n%s",
               pattern, output);
}

TEST(json_has_each_branch_and_block_also_from_a_recording)
{
    const char *file = make_file("perf.data", true);

    prof_top_output(ARGV("merge", "-o", scratch("run.prof"), file));
    for (const char *const *input = ARGV(file, scratch("run.prof")); *input; input++) {
        CHECK_TEXT(entries_of("branches", JSON(*input)),
                   "1>3 taken=10 mispredicted=10 taken_share=0.2 cycles=200 timed=10\n"
                   "4>0 taken=50 mispredicted=0 taken_share=0.8 cycles=180 timed=40\n"
                   "5>6 taken=10 mispredicted=0 taken_share=1 cycles=90 timed=10\n");
        CHECK_TEXT(entries_of("blocks", JSON(*input)), "0>1 runs=10 cycles=200 timed=10\n"
                                                       "0>4 runs=30 cycles=150 timed=30\n"
                                                       "0>5 runs=10 cycles=90 timed=10\n"
                                                       "3>4 runs=10 cycles=30 timed=10\n");
    }
}

TEST(filters_choose_among_the_records)
{
    const char *file = make_file("perf.data", true);

    CHECK_CONTAINS(entries_of("branches", JSON(file, "--thread", "8")), "1>3 taken=1 ");
    CHECK_CONTAINS(entries_of("branches", JSON(file, "--to", "0.09")), "1>3 taken=5 ");
    CHECK_TEXT(entries_of("branches", JSON(file, "--function", "helper")), "");
    check_matches(prof_top_output(ARGV("report", "--format", "branches", "--per-thread", file)),
                  "^63 branch records(.*\n)+== Thread .*8.*\n\n7 branch records");
}

TEST(what_a_cpu_does_not_tell_is_unknown_and_lowers_no_rate)
{
    const char *bare = make_file("bare.data", false), *full = make_file("full.data", true);

    CHECK_CONTAINS(entries_of("branches", JSON(bare)),
                   "4>0 taken=50 mispredicted=null taken_share=0.8 cycles=null timed=0\n");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "--format", "branches", bare)),
                   "70 branch records, without mispredictions or cycles.");
    prof_top_output(ARGV("merge", "-o", scratch("both.prof"), bare, full));
    check_matches(prof_top_output(ARGV("report", "--format", "branches", scratch("both.prof"))),
                  "^ +10 +100\\.0% +20 +20\\.0% +20\\.0 ");
}

TEST(text_reports_show_branches_blocks_and_instructions)
{
    const char *file = make_file("perf.data", true);
    const char *report = prof_top_output(ARGV("report", "--format", "branches", file));

    CHECK_CONTAINS(report, "70 branch records, 10 mispredicted (14.3%).");
    check_matches(report, "^ +0 +0\\.0% +50 +80\\.0% +4\\.5 .* decide +landmarks\\.c:\\d+ ");
    check_matches(report, " decide +landmarks\\.c:\\d+ +helper landmarks\\.c:\\d+$");
    check_matches(report, "^Blocks by cycles:\n.*\n42\\.6% +10 +20\\.0 ");
    CHECK_CONTAINS(prof_top_output(ARGV("report", file)), "Branches by mispredictions:");

    /* All samples are in helper(). */
    CHECK_CONTAINS(prof_top_output(ARGV("report", "--function", "decide", file)),
                   "Branches by mispredictions:");
    report = prof_top_output(ARGV("report", "--format", "annotate", "--function", "decide", file));
    check_matches(
        report,
        text("^ +50 +10 +100\\.0%% +10 +20\\.0%% +20\\.0 +\\d+ +%" PRIx64 "  nop$", steps[1]));
    check_matches(report, text(" 40 +\\d+ +%" PRIx64 "  nop$", steps[2]));
}

TEST(a_profile_without_records_has_no_branches_anywhere)
{
    GByteArray *file = make_pipe();
    const char *path = scratch("perf.data");

    put_attr(file, (struct perf_event_attr){.sample_period = 1, .sample_type = PERF_SAMPLE_IP}, 1);
    put_record(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, WORDS(0x1000));
    REQUIRE(g_file_set_contents(path, (const char *)file->data, file->len, NULL));
    CHECK(!strstr(prof_top_output(JSON(path)), "\"branches\""));
    CHECK_CONTAINS(prof_top_output(ARGV("report", "--format", "branches", path)),
                   "No branch records. Record with --branches");
}

TEST(the_view_leads_from_a_branch_to_its_instruction)
{
    struct terminal *terminal =
        terminal_open(ARGV(prof_top(), "view", make_file("perf.data", true)), NULL);

    terminal_await(terminal, " 9 ");
    TERMINAL_PRESS(terminal, "9");
    terminal_await_pattern(terminal, "Target *\n +10 +100% +10 +20\\.0% +20\\.0 decide ");
    TERMINAL_PRESS(terminal, "b");
    terminal_await_pattern(terminal,
                           "End *\n +42\\.6% +10 +20\\.0 decide .*\n +31\\.9% +30 +5\\.0 ");
    TERMINAL_PRESS(terminal, "b", "s", "s");
    terminal_await_pattern(terminal, "Target *\n +0 +0\\.0% +50 +80\\.0% +4\\.5 decide ");

    TERMINAL_PRESS(terminal, "t", "/", "8", "Enter", "Enter");
    terminal_await_pattern(terminal, "Target *\n +0 +0\\.0% +5 +80\\.0% ");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await_pattern(terminal, text("^ +5 +5 +0 +4\\.5 +%" PRIx64 " +nop", steps[4]));
    terminal_await_pattern(terminal, text("^ +4 +%" PRIx64 " +nop", steps[2]));
    terminal_resize(terminal, 74, 24);
    terminal_await(terminal, " 7Timeline 9Branches");
    terminal_quit(terminal);
}
