/* The whole program, on the conda-forge build of Node.js that NODE_VERSION names. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define RECORDING scratch("out.prof")
#define THEN ";(Builtins_\\w+;|libnode[^;]*;)*" /* the next function, past V8's glue */
#define ANY ";(.*;)?"

/* Emulation is slow, so it gets a ninth of the samples, and three times the margin. */
#ifdef EMULATED
#define MARGIN 9
#define FEWER 9.0
#else
#define MARGIN 3
#define FEWER 1.0
#endif

static void check_matches(const char *output, const char *pattern)
{
    CHECK_THAT(g_regex_match_simple(pattern, output, 0, 0), "no %s in:\n%s", pattern, output);
}

static const char *node(void)
{
    const char *version = g_getenv("NODE_VERSION");

    if (!version)
        return needed_program("node");

    const char *path = source_file(text("build-runtimes/node-%s/bin/node", version));
    if (access(path, X_OK))
        check_skip("there is no %s", path);
    return path;
}

/* Older releases do not use it, and the oldest refuses the flag. */
static const char *without_maglev(void)
{
    return g_strcmp0(g_getenv("NODE_VERSION"), "22") >= 0 ? "--no-maglev" : "--no-opt";
}

static const char *scenes(void)
{
    return staged(source_file("tests/agents/node/scenes.js"));
}

/* Attaches to @argv until there are @count samples that match @pattern. */
static const char *attach(const char *const *argv, const char *pattern, double count,
                          const struct child_options *options)
{
    struct child *target = child_start(argv, options);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, RECORDING, ARGV("-F", "7919"), options);
    await_samples(RECORDING, pattern, count / FEWER);
    stop_recording(recorder);
    kill(target->pid, SIGKILL);
    return folded_of(RECORDING, NULL);
}

static void check_whole(const char *folded)
{
    double cut = folded_percent(folded, "^\\[truncated\\]");
    double unknown = folded_percent(folded, "unknown (JavaScript|V8)|\\[anon");

    printf("# %.2f%% of the stacks are cut, and %.2f%% have an unknown frame\n", cut, unknown);
    CHECK_THAT(cut <= 1 && unknown <= 2, "%s", folded);
}

static void check_callers(const char *folded)
{
    static const char *const callers[][2] = {
        {"split|calls|natives|churn", "play"},
        {"heavy|light", "split"},
        {"work", "heavy|light|revive"},
        {"leaf", "work"},
        {"first", "calls"},
        {"second", "first"},
        {"mapped", "second"},
        {"third", "mapped"},
        {"compress|unmarshal|grep|assembly|accumulate", "natives"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(callers); i++) {
        const char *wrong = text(";(?!(%s);)[a-z]+" THEN "(%s)(;|$)", callers[i][1], callers[i][0]);

        CHECK_THAT(folded_sum(folded, wrong) == 0, "%s has a wrong caller:\n%s", callers[i][0],
                   folded);
    }
}

static void check_split(const char *folded)
{
    double heavy = folded_sum(folded, ";play" THEN "split" THEN "heavy" THEN "work");
    double light = folded_sum(folded, ";play" THEN "split" THEN "light" THEN "work");

    printf("# heavy has %.1f%%\n", 100 * heavy / (heavy + light));
    CHECK_NEAR(100 * heavy / (heavy + light), 75, MARGIN);
    CHECK(heavy + light > 0.85 * folded_sum(folded, ";split"));
    check_whole(folded);
    check_callers(folded);
}

/* The line of @function that is marked in the source has time. */
static void check_line(const char *function)
{
    const char *listing =
        prof_top_output(ARGV("report", RECORDING, "--format", "annotate", "--function", function));

    check_matches(listing, text("(?m)^.*[0-9]%%.*// line: %s$", function));
}

static void check_tier(const char *const *argv, const struct child_options *options)
{
    check_split(attach(argv, ";split", samples_for_margin(2.5), options));
    check_line("work");
    check_line("heavy");
}

TEST(optimised_code_shows_what_was_inlined)
{
    check_tier(ARGV(node(), scenes(), "split"), NULL);
}

#ifndef EMULATED
TEST(interpreted_functions_are_named)
{
    check_tier(ARGV(node(), "--no-opt", without_maglev(), "--no-sparkplug", scenes(), "split"),
               NULL);
}
#endif

TEST(tiny_calls_have_whole_stacks_in_baseline_code)
{
    const char *folded =
        attach(ARGV(node(), "--no-opt", without_maglev(), scenes(), "calls"), ";calls", 3000, NULL);

    check_whole(folded);
    check_callers(folded);
    CHECK(folded_sum(folded, ";calls" THEN "first" THEN "second" THEN "mapped" THEN "third") > 0);
}

#ifndef EMULATED
/* Maglev is the second tier from Node.js 24 on, and baseline code before that. */
TEST(the_second_tier_is_read_without_privileges)
{
    const struct child_options options = {.unprivileged = true};
    bool is_reachable = child_run(ARGV("/usr/bin/test", "-x", node()), &options)->status == 0;

    check_tier(ARGV(is_reachable ? node() : needed_program("node"), "--no-opt", scenes(), "split"),
               &options);
}
#endif

/* Only the young generation is collected: a full collection just after a function is first sampled
 * makes those samples unknown, and the tests of replaced code cover that. */
TEST(native_code_stands_under_its_caller)
{
    const char *folded = attach(ARGV(node(), "--initial-old-space-size=1500", "--no-memory-reducer",
                                     "--expose-gc", scenes(), "natives"),
                                ";natives", 4000, NULL);

    check_whole(folded);
    check_callers(folded);
    CHECK(folded_sum(folded, ";compress" ANY "processChunkSync" ANY "deflate") > 0);
    CHECK(folded_sum(folded, ";unmarshal" ANY "v8::internal::JsonParse.*;revive") > 0);
    CHECK(folded_sum(folded, ";grep" ANY "\\[regular expression\\]$") > 0);
    CHECK(folded_sum(folded, ";assembly" ANY "\\[WebAssembly\\]$") > 0);
    CHECK(folded_sum(folded, ";accumulate" ANY "\\[garbage collection\\];v8::internal::Heap") > 0);
    CHECK(folded_sum(folded, "garbage collection.*garbage collection") == 0);
    CHECK(folded_sum(folded, "^(?!.*garbage collection).*ScavengerCollector::Collect") == 0);
}

#ifndef EMULATED
static const char *launch(const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, "record", "-o", RECORDING, "--", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);

    g_auto(GStrv) all = g_strv_builder_end(builder);
    prof_top_output((const char *const *)all);
    return folded_of(RECORDING, NULL);
}

TEST(the_functions_of_a_node_that_ended_unread_are_marked_unknown)
{
    prof_top_output(ARGV("record", "-o", RECORDING, "-F", "97", "--", "sh", "-c",
                         "kill -STOP $PPID; \"$0\" --jitless -e \"$1\"; kill -CONT $PPID", node(),
                         "function spin() { for (let i = 0; i < 3e7; i++); } spin()"));

    const char *folded = folded_of(RECORDING, NULL);
    printf("# %.0f%% have such frames\n", folded_percent(folded, "(unknown JavaScript.*){2}"));
    CHECK_THAT(folded_percent(folded, "(unknown JavaScript.*){2}") > 30, "%s", folded);
    CHECK(!strstr(folded, ";spin"));
}

TEST(code_that_takes_the_place_of_other_code_never_lends_its_name)
{
    const char *folded =
        attach(ARGV(node(), "--expose-gc", "--stress-compaction", scenes(), "churn"),
               ";(left|right)" ANY "made_", 5000, NULL);

    CHECK_THAT(folded_sum(folded, ";left;.*made_right|;right;.*made_left") == 0, "%s", folded);
    CHECK(folded_sum(folded, "\\[garbage collection\\]") > 0);
}

/* Samples miss most collections here, so only the heap can show them. */
TEST(replaced_code_lends_no_name_at_a_low_rate)
{
    prof_top_output(ARGV("record", "-o", RECORDING, "-F", "47", "--", node(), "--expose-gc",
                         scenes(), "replace", "1000"));

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_THAT(folded_sum(folded, ";left;.*made_right|;right;.*made_left") == 0, "%s", folded);
    CHECK(folded_sum(folded, ";(left|right);") > 0);
}

TEST(a_launched_worker_has_its_name_and_its_functions)
{
    const char *folded = launch(ARGV(node(), scenes(), "worker", "600"));
    const char *threads =
        prof_top_output(ARGV("report", RECORDING, "--format", "folded", "--per-thread"));

    CHECK(folded_sum(folded, "node::worker::Worker::Run" ANY "play" THEN "split" THEN "heavy") > 0);
    check_matches(threads, "a worker with a long name.*;split");
    CHECK(!strstr(prof_top_output(ARGV("report", RECORDING)), "--perf-basic-prof"));
}

TEST(a_perf_map_names_nothing_twice)
{
    const char *folded =
        launch(ARGV(node(), "--perf-basic-prof", "--interpreted-frames-native-stack", scenes(),
                    "natives", "600"));

    check_callers(folded);
    CHECK_THAT(folded_sum(folded, ";(JS|LazyCompile|Function):(?!wasm)") == 0, "%s", folded);
    CHECK(folded_sum(folded, ";natives" ANY "grep" ANY "RegExp") > 0);
}

TEST(an_unknown_v8_gets_native_frames_and_a_note)
{
    CHECK(folded_sum(launch(ARGV(built("tests/agents/node/node-future"))), ";main") > 0);
    check_matches(prof_top_output(ARGV("report", RECORDING)), "V8 99.1 has a layout");
}

/* Puts words from nearby in the place of a part of the heap's, so that most still look sound. */
static void scribble(pid_t pid)
{
    g_auto(GStrv) lines = g_strsplit(file_text(text("/proc/%d/maps", pid)), "\n", 0);
    size_t written = 0;

    for (char **line = lines; **line; line++) {
        char *rest;
        uint64_t start = g_ascii_strtoull(*line, &rest, 16);
        uint64_t end = g_ascii_strtoull(rest + 1, &rest, 16);
        uint64_t words[512];

        for (uint64_t at = start;
             rest[2] == 'w' && !strpbrk(rest, "/[") && at < MIN(end, start + (1 << 20));
             at += sizeof(words)) {
            struct iovec ours = {words, sizeof(words)};
            struct iovec theirs = {(void *)at, sizeof(words)};

            if (process_vm_readv(pid, &ours, 1, &theirs, 1, 0) < 0)
                break;
            for (int i = 0; i < 64; i++)
                words[g_random_int_range(0, 512)] = words[g_random_int_range(0, 512)];
            written += process_vm_writev(pid, &ours, 1, &theirs, 1, 0) > 0;
        }
    }
    CHECK(written > 100);
}

TEST(a_heap_that_is_overwritten_and_then_gone_does_no_harm)
{
    struct child *target = child_start(ARGV(node(), scenes(), "natives"), NULL);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, RECORDING, ARGV("-F", "7919"), NULL);
    await_samples(RECORDING, ";natives", 100);
    kill(target->pid, SIGSTOP);
    scribble(target->pid);
    kill(target->pid, SIGCONT);
    kill(target->pid, SIGKILL);
    child_wait(target);
    CHECK(child_wait(recorder) == 0);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";natives") > 0);
}
#endif
