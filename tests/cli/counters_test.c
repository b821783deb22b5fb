/* Exact counters, through the whole program. */
#include "tests/support/folded.h"

#define PERIOD 100

static unsigned line_of(const char *path, const char *part)
{
    const char *source = file_text(path);
    const char *found = strstr(source, part);
    unsigned line = 1;

    REQUIRE(found);
    for (; source < found; source++)
        line += *source == '\n';
    return line;
}

static void check_matches(const char *report, const char *pattern)
{
    CHECK_THAT(g_regex_match_simple(pattern, report, G_REGEX_MULTILINE, 0), "no %s in:\n%s",
               pattern, report);
}

TEST(writes_and_faults_land_on_their_functions_lines_and_instructions)
{
    struct child_options unprivileged = {.unprivileged = true};
    struct child *target =
        child_start(ARGV(staged(built("tests/workloads/scenes")), "counted"), &unprivileged);

    child_await_output(target, "ready");
    const char *writes =
        text("mem:0x%" G_GINT64_MODIFIER "x:w", g_ascii_strtoull(child_stdout(target), NULL, 16));
    struct child *recorder =
        record_process(target->pid, "out.prof",
                       ARGV("-e", writes, "-e", "page-faults", "-c", G_STRINGIFY(PERIOD),
                            "--derive", "kilofaults = page-faults/1000"),
                       &unprivileged);
    REQUIRE(child_wait(target) == 0 && child_wait(recorder) == 0);

    const char *folded = folded_of("out.prof", writes);
    CHECK_NEAR(folded_sum(folded, ";counted;write_often$"), 30000, PERIOD);
    CHECK_NEAR(folded_sum(folded, ";counted;write_seldom$"), 10000, PERIOD);
    folded = folded_of("out.prof", "page-faults");
    CHECK_NEAR(folded_sum(folded, ";counted;fault_often$"), 30000, PERIOD);
    CHECK_NEAR(folded_sum(folded, ";counted;fault_seldom$"), 10000, PERIOD);

    const char *flat = prof_top_output(ARGV("report", "out.prof", "--metric", "kilofaults"));
    check_matches(flat, "(29\\.9|30\\.[01]).* fault_often$");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), "watched");

    const char *listing = prof_top_output(
        ARGV("report", "out.prof", "--format", "annotate", "--function", "write_often"));
    unsigned line = line_of(source_file("tests/workloads/scenes.c"), "the frequent write");
    /* The text is withheld where the clone is closed to the target's user, as under /root. */
    check_matches(listing, text("(29\\.9|30\\.[01])k.* %u( +watched = i;|$)", line));
    check_matches(listing, "(29\\.9|30\\.[01])k.* (mov\\w* .*rip|str )");
}
