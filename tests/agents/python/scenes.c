#include "tests/agents/python/scenes.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define TINY_ROUNDS 25
#define MOST_TARGETS 16
#define TOUR MAYBE_APPROXIMATE "<module>;tour;"
#define DOUBTFUL "\\[(Python stack (cut|unknown)|unknown Python frame|truncated)\\]"
#define LOOP "_PyEval_EvalFrameDefault|[^;]*\\+0x[0-9a-f]+"

const struct child_options unprivileged = {.unprivileged = true};

void need_bpf(void)
{
    need_root();
#ifndef PT_HAVE_BPF
    check_skip("built without BPF");
#endif
}

/* The project may lie where other users cannot reach it. The program finds its library by the path
 * that it was started with. */
static const char *reachable_copy(const char *folder, const char *name)
{
    const char *copy = scratch(name);
    const char *script = "mkdir -p \"$2/bin\" \"$2/lib\" && cp -L \"$1/bin/python3\" \"$2/bin\" &&"
                         "cp -a \"$1\"/lib/libffi.so* \"$2/lib\" && cd \"$1\" &&"
                         "tar c --exclude={site-packages,test,idlelib,'config-*'} lib/python3.*/ |"
                         "tar xC \"$2\" && chmod -R a+rX \"$2\"";

    if (child_run(ARGV("test", "-x", text("%s/bin/python3", folder)), &unprivileged)->status == 0)
        return folder;

    struct child *copier = child_run(ARGV("bash", "-c", script, "copy", folder, copy), NULL);
    REQUIRE_THAT(copier->status == 0, "%s", child_stderr(copier));
    return copy;
}

const char *python_named(const char *name, const struct child_options *options)
{
    if (g_str_equal(name, "debian"))
        return needed_program(DEBIAN_PYTHON);

    const char *folder =
        check_defer(free, realpath(source_file(text("build-runtimes/%s", name)), NULL));
    if (!folder)
        check_skip("conda-forge's %s is not in build-runtimes", name);
    return text("%s/bin/python3",
                options && options->unprivileged ? reachable_copy(folder, name) : folder);
}

static const char *staged_once(const char *path)
{
    const char *copy = scratch(strrchr(path, '/') + 1);

    return access(copy, F_OK) ? staged(path) : copy;
}

static GPtrArray *joined(const char *const *first, const char *const *second)
{
    GPtrArray *words = check_defer((GDestroyNotify)g_ptr_array_unref, g_ptr_array_new());

    for (; first && *first; first++)
        g_ptr_array_add(words, (void *)*first);
    for (; second && *second; second++)
        g_ptr_array_add(words, (void *)*second);
    g_ptr_array_add(words, NULL);
    return words;
}

#define JOINED(first, second) ((const char *const *)joined(first, second)->pdata)

struct child *start_scene(const char *const *command, const char *scene, int number,
                          const struct child_options *options)
{
    struct child *target = child_start(
        JOINED(command,
               ARGV("-BS", staged_once(source_file("tests/agents/python/scenes.py")), scene,
                    staged_once(built("tests/agents/python/helper.so")), text("%d", number))),
        options);

    child_await_output(target, "ready");
    return target;
}

static const char *const *report_command(const char *format, const char *metric, pid_t tid)
{
    return JOINED(JOINED(ARGV("report", RECORDING, "--format", format),
                         metric ? ARGV("--metric", metric) : NULL),
                  tid ? ARGV("--thread", text("%d", tid)) : NULL);
}

static bool has_warmed_up(pid_t tid)
{
    const char *const *report = report_command("folded", "wall", tid);

    return strstr(child_stdout(child_run(JOINED(ARGV(built("prof-top")), report), NULL)),
                  "warm_up");
}

struct child *record_scenes(struct child *const *targets, const char *const *arguments,
                            const struct child_options *options)
{
    const char *pids = text("%d", targets[0]->pid);

    for (int i = 1; targets[i]; i++)
        pids = text("%s,%d", pids, targets[i]->pid);

    struct child *recorder =
        record_process(targets[0]->pid, RECORDING, JOINED(ARGV("-p", pids), arguments), options);
    for (int i = 0; targets[i]; i++) {
        WAIT_UNTIL(has_warmed_up(targets[i]->pid) || (g_usleep(100000), false));
    }
    for (int i = 0; targets[i]; i++)
        child_send(targets[i], "go\n");
    return recorder;
}

static void await_ends(struct child *const *targets, struct child *recorder)
{
    for (; *targets; targets++)
        REQUIRE_THAT(child_wait(*targets) == 0, "%s", child_stderr(*targets));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
}

struct child *play(const char *python, const char *scene, int number, const char *const *arguments,
                   const struct child_options *options)
{
    struct child *targets[] = {
        start_scene(ARGV(python_named(python, options)), scene, number, options), NULL};

    await_ends(targets, record_scenes(targets, arguments, options));
    return *targets;
}

static const char *replaced(const char *in, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);

    return check_defer(g_free, g_regex_replace_literal(regex, in, -1, 0, "", 0, NULL));
}

const char *python_stacks(const char *metric, pid_t tid)
{
    const char *stacks =
        prof_top_output(JOINED(report_command("folded", metric, tid), ARGV("--hide-glue")));

    return replaced(stacks,
                    "^(?!\\[)[^\\n]*?;(?=\\[approx|\\[Python|<module>|Thread\\._bootstrap;)");
}

/* From the column Total% of a row. */
static double total_share(const char *row)
{
    g_autoptr(GRegex) regex = g_regex_new("^[^\\n]* ([0-9.]+)%", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *share =
        g_regex_match(regex, row, 0, &match) ? g_match_info_fetch(match, 1) : NULL;

    return share ? strtod(share, NULL) : 0;
}

double percent_on_line(const char *function, const char *metric, const char *comment, pid_t tid)
{
    const char *listing = prof_top_output(JOINED(report_command("annotate", metric, tid),
                                                 ARGV("--function", function, "--hide-glue")));
    const char *line = strstr(listing, comment);

    REQUIRE_THAT(line, "no \"%s\" in:\n%s", comment, listing);
    while (line > listing && line[-1] != '\n')
        line--;
    return 100 * total_share(line) / total_share(strstr(strstr(listing, "Function\n"), "\n") + 1);
}

static void play_all(const char *const *pythons, const char *scene, int number,
                     const struct child_options *options, struct child **targets)
{
    for (int i = 0; pythons[i]; i++)
        targets[i] = start_scene(ARGV(python_named(pythons[i], options)), scene, number, options);
    await_ends(targets, record_scenes(targets, NULL, options));
}

void check_none(const char *label, const char *stacks, const char *pattern)
{
    const char *found = replaced(stacks, text("^(?!.*(%s)).*\\n", pattern));

    CHECK_THAT(!*found, "%s: %s in\n%s", label, pattern, found);
}

/* Most of what has the frame @leaf must be where @expected says, and the rest must be marked. */
static void check_place(const char *label, const char *stacks, const char *leaf,
                        const char *expected)
{
    CHECK_THAT(folded_sum(stacks, expected) > 0.7 * folded_sum(stacks, leaf), "%s: %s in\n%s",
               label, expected, replaced(stacks, text("^(?!.*(%s)).*\\n", leaf)));
    check_none(label, stacks,
               text("^(?!.*\\[(approx|Python|trunc|unknown))(?=.*(%s))(?!.*(%s))", leaf, expected));
}

static void check_tour(const char *label, pid_t tid, bool is_exact)
{
    const char *stacks = python_stacks(NULL, tid);
    const char *whole = prof_top_output(report_command("folded", NULL, tid));
    double heavy = folded_sum(stacks, TOUR "Work\\.heavy");
    double light = folded_sum(stacks, TOUR "traced\\.<locals>\\.wrapper;Work\\.light");

    CHECK_THAT(fabs(100 * heavy / (heavy + light) - 75) < 3, "%s: %g to %g in\n%s", label, heavy,
               light, stacks);
    check_place(label, stacks, "Work\\.__init__;burn", TOUR "Work\\.__init__;burn");
    check_place(label, stacks, "größe", TOUR "größe");
    check_place(label, stacks, "produce;burn", TOUR "consume;produce");
    check_place(label, stacks, "inner_task;burn",
                "(" TOUR "throw_into_task;|\\[Python stack cut\\];)outer_task;inner_task;burn");
    check_place(label, whole, ";spin\\b", ";calls_c;.*ffi.*;spin\\b");
    check_place(label, whole, ";called_by_c", ";calls_back;.*;call_back;.*;(" LOOP ");called_by_c");
    /* An approximate stack has the line at which it was read. */
    CHECK_THAT(!is_exact || percent_on_line("Work.heavy", NULL, "the heavy line", tid) > 70, "%s",
               label);
    CHECK_THAT(percent_on_line("calls_c", NULL, "the native line", tid) > 90, "%s", label);
}

void check_tours(const char *const *pythons, const struct child_options *options)
{
    struct child *targets[MOST_TARGETS] = {0};

    play_all(pythons, "tour", TOUR_ROUNDS, options, targets);
    for (int i = 0; pythons[i]; i++)
        check_tour(pythons[i], targets[i]->pid, !options);
}

void check_tiny_calls(const char *const *pythons, const struct child_options *options)
{
    struct child *targets[MOST_TARGETS] = {0};
    const char *possible =
        "<module>(;warm_up|;tiny(;left(;left_leaf)?|;right(;right_leaf)?|;brief_c)?)?"
        "\\b(?!.*;(left|right|brief_c|tiny))";

    /* Late reads give the shares less exactly, which leaves less room for chance. */
    play_all(pythons, "tiny", options ? 3 * TINY_ROUNDS : TINY_ROUNDS, options, targets);
    for (int i = 0; pythons[i]; i++) {
        const char *stacks = python_stacks(NULL, targets[i]->pid);
        double all = folded_sum(stacks, "tiny|left|right|" DOUBTFUL);

        check_none(pythons[i], stacks, text("^(?!\\[|%s).*\\b(left|right)", possible));
        check_none(pythons[i], stacks, "^(?!\\[|<module>;tiny;brief_c;).*;nothing\\b");
        CHECK_THAT(folded_sum(stacks, "left") > all / 5 && folded_sum(stacks, "right") > all / 5,
                   "%s:\n%s", pythons[i], stacks);
        if (!options)
            CHECK_THAT(folded_sum(stacks, "(?=.*(tiny|left|right)).*(approximate|" DOUBTFUL ")") <
                           all / 100 + 3,
                       "%s:\n%s", pythons[i], stacks);
    }
}

void check_gil(const char *python, const struct child_options *options)
{
    struct child *targets[] = {start_scene(ARGV(python_named(python, options)), "gil", 0, options),
                               NULL};
    struct child *recorder = record_scenes(targets, NULL, options);
    bool has_gil = !g_str_has_suffix(python, "t");

    await_samples(RECORDING, "release_gil", 200);
    if (has_gil)
        WAIT_UNTIL(folded_sum(folded_so_far(RECORDING, "lock-wait"), "want_gil") > 3e8);
    stop_recording(recorder);
    kill(targets[0]->pid, SIGKILL);

    const char *report = prof_top_output(ARGV("report", RECORDING, "--format", "json"));
    CHECK_CONTAINS(report, "\"holds the lock all day long\"");
    CHECK_CONTAINS(report, "t es los, the whole time\"");
    CHECK_CONTAINS(report, "\"wants it now and then\"");
    CHECK_TEXT(deadlocks_of(RECORDING), "");
    check_place(python, python_stacks(NULL, 0), ";spin\\b", ";Thread\\.run;release_gil;.*spin");
    report = prof_top_output(ARGV("report", RECORDING, "--metric", "wall"));
    CHECK_CONTAINS(report, "the locks of Python's threading module cannot be seen");
    if (!has_gil) {
        CHECK_THAT(!strstr(report, "GIL"), "%s", report);
        return;
    }

    const char *blame = python_stacks("lock-blame", 0);
    CHECK_CONTAINS(prof_top_output(ARGV("report", RECORDING, "--metric", "lock-wait")), "GIL");
    CHECK_THAT(folded_sum(blame, "hold_gil") > 4 * folded_sum(blame, "release_gil|want_gil"),
               "%s:\n%s", python, blame);
    CHECK_THAT(folded_percent(blame, "hold_gil") > 50, "%s:\n%s", python, blame);
}
