#include "tests/support/folded.h"

#include <signal.h>
#include <unistd.h>

const char *prof_top(void)
{
    g_autoptr(GDir) folder = g_dir_open(built("agents"), 0, NULL);

    if (folder && symlink(".", scratch("agents")) == 0) {
        for (const char *name; (name = g_dir_read_name(folder));) {
            if (g_str_has_suffix(name, ".so") || g_str_has_suffix(name, ".jar") ||
                g_str_has_suffix(name, ".rb"))
                staged(built(text("agents/%s", name)));
        }
    }
    return staged(built("prof-top"));
}

static const char *const *joined(const char *const *first, const char *const *second)
{
    GPtrArray *words = check_defer((GDestroyNotify)g_ptr_array_unref, g_ptr_array_new());

    for (; *first; first++)
        g_ptr_array_add(words, (char *)*first);
    for (; second && *second; second++)
        g_ptr_array_add(words, (char *)*second);
    g_ptr_array_add(words, NULL);
    return (const char *const *)words->pdata;
}

const char *prof_top_output(const char *const *arguments)
{
    struct child *child = child_run(joined(ARGV(built("prof-top")), arguments), NULL);

    REQUIRE_THAT(child->status == 0, "%s gave %d: %s", arguments[0], child->status,
                 child_stderr(child));
    return child_stdout(child);
}

struct child *record_process(pid_t pid, const char *recording, const char *const *arguments,
                             const struct child_options *options)
{
    const char *program = options && options->unprivileged ? prof_top() : built("prof-top");
    struct child *recorder = child_start(
        joined(ARGV(program, "record", "-o", recording, "-p", text("%d", pid)), arguments),
        options);

    child_await_output(recorder, "recording to");
    return recorder;
}

const char *folded_of(const char *recording, const char *metric)
{
    return prof_top_output(
        ARGV("report", recording, "--format", "folded", metric ? "--metric" : NULL, metric));
}

const char *folded_so_far(const char *recording, const char *metric)
{
    return child_stdout(child_run(
        ARGV(built("prof-top"), "report", recording, "--format", "folded", "--metric", metric),
        NULL));
}

double folded_sum(const char *folded, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    double sum = 0;

    REQUIRE_THAT(regex, "bad pattern %s", pattern);
    for (const char *line = folded, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *value = memrchr(line, ' ', end - line);

        if (value && g_regex_match_full(regex, line, value - line, 0, 0, NULL, NULL))
            sum += g_ascii_strtod(value, NULL);
    }
    return sum;
}

double folded_percent(const char *folded, const char *pattern)
{
    return 100 * folded_sum(folded, pattern) / folded_sum(folded, "");
}

/* Hoeffding: a binomial share of n is off by more than m with a chance below 2 exp(-2 n m^2). */
double samples_for_margin(double points)
{
    double margin = points / 100;

    return ceil(log(2 * 100000) / (2 * margin * margin));
}

/* The file may not be there yet, which counts as no samples. */
static double samples_so_far(const char *recording, const char *pattern)
{
    struct child *reader = child_run(
        ARGV(built("prof-top"), "report", recording, "--format", "folded", "--metric", "samples"),
        NULL);

    return folded_sum(child_stdout(reader), pattern);
}

void await_samples(const char *recording, const char *pattern, double count)
{
    /* Each look takes CPU time from the target. */
    WAIT_UNTIL((g_usleep(G_USEC_PER_SEC / 4), samples_so_far(recording, pattern) >= count));
}

static bool report_matches(const char *recording, const char *metric, const char *pattern)
{
    struct child *reader =
        child_run(ARGV(built("prof-top"), "report", recording, "--metric", metric), NULL);

    return g_regex_match_simple(pattern, child_stdout(reader), G_REGEX_MULTILINE, 0);
}

void await_report(const char *recording, const char *metric, const char *pattern)
{
    WAIT_UNTIL((g_usleep(G_USEC_PER_SEC / 5), report_matches(recording, metric, pattern)));
}

void stop_recording(struct child *recorder)
{
    kill(recorder->pid, SIGINT);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
}

/* The report's own members are indented by one space. */
const char *deadlocks_of(const char *recording)
{
    const char *start =
        strstr(prof_top_output(ARGV("report", recording, "--format", "json")), "\"deadlocks\"");

    REQUIRE(start);

    const char *end = strstr(start, "\n ]");
    return end && !g_str_has_prefix(start, "\"deadlocks\": []")
               ? text("%.*s", (int)(end - start), start)
               : "";
}
