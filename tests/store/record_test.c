/* Recordings that the real program makes. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define PROF_TOP built("prof-top")
#define SPINNER built("tests/store/spinner")
#define FILE_SIZE_LIMIT 12000

static const char *report(const char *file)
{
    struct child *child = child_run(ARGV(PROF_TOP, "report", file), NULL);

    return text("%s%s", child_stdout(child), child_stderr(child));
}

TEST(names_outlast_the_binary_and_the_command_keeps_its_stdio_and_status)
{
    const char *copy = staged(SPINNER);
    struct child *child = child_start(
        ARGV(PROF_TOP, "record", "-o", "a", "--", "sh", "-c", "cat; exec $0 200", copy), NULL);

    child_send(child, "hello\n");
    CHECK_EQUAL(child_wait(child), 3);
    CHECK_TEXT(child_stdout(child), "hello\n");
    REQUIRE(unlink(copy) == 0);
    child_run(ARGV(PROF_TOP, "record", "-o", "a", "--", "./absent"), NULL);
    CHECK_CONTAINS(report("a"), "spin_here");
    CHECK(!strstr(report("a"), "incomplete"));
}

/* NAN while the file is not there yet. */
static double milliseconds_spun(const char *file)
{
    struct child *child = child_run(ARGV(PROF_TOP, "report", "--format=folded", file), NULL);

    return child->status ? NAN : folded_sum(child_stdout(child), "spin_here") / 1e6;
}

/* The target goes quiet, so only the passing of time can bring its last samples to the disk. */
TEST(a_killed_recorder_leaves_its_samples_and_a_warning)
{
    struct child *child =
        child_start(ARGV(PROF_TOP, "record", "-o", "a", "--", SPINNER, "stay", "500"), NULL);

    WAIT_UNTIL(milliseconds_spun("a") > 450);
    kill(child->pid, SIGKILL);
    child_wait(child);
    CHECK_NEAR(milliseconds_spun("a"), 550, 100);
    CHECK_CONTAINS(report("a"), "incomplete");
}

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){FILE_SIZE_LIMIT, FILE_SIZE_LIMIT});
}

TEST(a_full_disk_fails_the_run_and_leaves_what_fitted)
{
    struct child *target = child_start(ARGV(SPINNER, "60000"), NULL);
    struct child *child =
        child_run(ARGV(PROF_TOP, "record", "-F4000", "-o", "a", "-p", text("%d", target->pid)),
                  &(struct child_options){.setup = limit_file_size});

    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), "cannot write a");
    CHECK_CONTAINS(report("a"), "spin_here");
    CHECK_CONTAINS(report("a"), "incomplete");

    /* Every byte that fitted is there, and just the chunk that the limit cut is of no use. */
    struct stat file;
    REQUIRE(stat(scratch("a"), &file) == 0);
    CHECK_EQUAL(file.st_size, FILE_SIZE_LIMIT);
}

TEST(what_is_said_to_be_written_is_on_the_disk)
{
    static const char *const mishaps[] = {"rm a", ": >a", "mv a b"};
    g_autoptr(GRegex) claim = g_regex_new("wrote (\\d+) samples over \\S+ to (\\S+)", 0, 0, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(mishaps); i++) {
        const char *script = text("until [ -s a ]; do :; done; %s; $0 100; :", mishaps[i]);
        struct child *child =
            child_run(ARGV(PROF_TOP, "record", "-o", "a", "sh", "-c", script, SPINNER), NULL);
        g_auto(GStrv) parts = g_regex_split(claim, child_stderr(child), 0);

        REQUIRE_THAT(child->status == 0 && g_strv_length(parts) == 4, "%s", child_stderr(child));
        CHECK_CONTAINS(prof_top_output(ARGV("report", "--format=json", parts[2])),
                       text("\"samples\": %s,", parts[1]));
        CHECK(!strstr(report(parts[2]), "incomplete"));
        unlink(scratch("a"));
    }

    struct child *child = child_run(
        ARGV("sh", "-c", "$0 record -o /dev/fd/3 sh -c 'until [ -s c ]; do :; done; rm c' 3>c",
             PROF_TOP),
        NULL);
    CHECK_EQUAL(child->status, 1);
    CHECK(!strstr(child_stderr(child), "wrote"));
}

static void allow_tiny_files(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, 300});
}

TEST(merge_and_report_end_cleanly_at_a_size_limit)
{
    const struct child_options limited = {.setup = allow_tiny_files};
    const char *input = source_file("tests/store/version-1.prof");

    CHECK_EQUAL(child_run(ARGV(PROF_TOP, "merge", "-o", "m", input), &limited)->status, 1);
    CHECK_EQUAL(child_run(ARGV(PROF_TOP, "report", "-o", "r", input), &limited)->status, 1);
    CHECK_TEXT(child_stdout(child_run(ARGV("sh", "-c", "echo m*"), NULL)), "m*\n");
}

TEST(a_recording_is_read_from_stdin_and_never_twice)
{
    const char *input = source_file("tests/store/version-1.prof");
    const char *expected = child_stdout(child_run(ARGV(PROF_TOP, "report", input), NULL));

    CHECK_CONTAINS(expected, "Functions by");
    for (const char *const *line = ARGV("cat $1 | $0 report -", "$0 report - <$1"); *line; line++)
        CHECK_TEXT(child_stdout(child_run(ARGV("sh", "-c", *line, PROF_TOP, input), NULL)),
                   expected);
    CHECK_CONTAINS(child_stderr(child_run(ARGV(PROF_TOP, "report", input, input), NULL)), "twice");
    CHECK_EQUAL(child_run(ARGV(PROF_TOP, "merge", "-o", "-", input), NULL)->status, 2);
}

TEST(ranks_under_open_mpi_merge)
{
    struct child *child = child_run(
        ARGV(needed_program("mpirun"), "--allow-run-as-root", "--oversubscribe", "--mca", "plm",
             "isolated", "--mca", "oob_tcp_if_include", "lo", "-n", "2", PROF_TOP, "record", "-o",
             "run-%r", "--", "sh", "-c", "$0 $((100 + 200 * OMPI_COMM_WORLD_RANK)); :", SPINNER),
        NULL);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    child = child_run(ARGV(PROF_TOP, "merge", "-o", "run-0", "run-0", "run-1"), NULL);
    CHECK_EQUAL(child->status, 0);

    const char *table = strstr(report("run-0"), "across 2 ranks:\n");
    REQUIRE(table);

    g_autoptr(GRegex) row =
        g_regex_new("([0-9.]+)ms +([0-9.]+)ms +([0-9.]+)ms +1 +spinner +spin_here", 0, 0, NULL);
    g_auto(GStrv) figures = g_regex_split(row, table, 0);
    REQUIRE_THAT(g_strv_length(figures) > 3, "%s", table);

    double least = g_ascii_strtod(figures[1], NULL);
    double mean = g_ascii_strtod(figures[2], NULL);
    double most = g_ascii_strtod(figures[3], NULL);
    CHECK_NEAR(least, 100, 30);
    CHECK_NEAR(most, 300, 90);
    CHECK_NEAR(mean, (least + most) / 2, 1.5);
}
