#include "tests/agents/ruby/scenes.h"

#include <stdlib.h>

#define MOST_WORDS 24

const char *chosen_build(void)
{
    return getenv("PT_RUBY") ?: "3.1";
}

/* Preloaded, it takes the place of the library that has the same name. */
static const char *strip_library(const char *version)
{
    const char *copy = scratch(text("libruby.so.%s", version));
    const char *library = source_file(text("build-runtimes/ruby-%s/lib/libruby.so", version));

    REQUIRE(child_run(ARGV(needed_program("strip"), "-o", copy, library), NULL)->status == 0);
    return copy;
}

const char *const *ruby_command(const char *build, const char *const *arguments)
{
    static const char *words[MOST_WORDS];
    const char *version = text("%.*s", (int)strcspn(build, " "), build);
    const char *ruby = g_str_equal(version, "3.1")
                           ? "/usr/bin/ruby"
                           : source_file(text("build-runtimes/ruby-%s/bin/ruby", version));
    size_t count = 0;

    words[count++] = "env";
    words[count++] = text("RUBY_MN_THREADS=%d", !!strstr(build, "mn"));
    if (strstr(build, "stripped"))
        words[count++] = text("LD_PRELOAD=%s", strip_library(version));
    words[count++] = needed_program(ruby);
    words[count++] = "--disable-gems";
    if (strstr(build, "yjit"))
        words[count++] = strstr(build, "eager") ? "--yjit-call-threshold=2" : "--yjit";
    while (*arguments && count + 1 < MOST_WORDS)
        words[count++] = *arguments++;
    words[count] = NULL;
    return words;
}

static const char *const *scene_command(const char *build, const char *scene, const char *seconds)
{
    return ruby_command(build, ARGV(staged(source_file("tests/agents/ruby/scenes.rb")), scene,
                                    seconds, staged(built("tests/agents/ruby/spin.so"))));
}

static struct run run_of(const char *output, const char *messages)
{
    return (struct run){
        folded_of("out.prof", NULL),
        prof_top_output(ARGV("report", "out.prof", "--format", "folded", "--hide-glue")), messages,
        strtod(output + strlen("ready"), NULL)};
}

static struct run attach(bool for_waits, const char *build, const char *scene, const char *seconds,
                         const struct child_options *options)
{
    struct child *target = child_start(scene_command(build, scene, seconds), options);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, "out.prof", NULL, options);
    /* The fact appears once the agent has made up its mind. */
    WAIT_UNTIL(strstr(child_stdout(child_run(
                          ARGV(built("prof-top"), "report", "out.prof", "--format", "json"), NULL)),
                      "\"ruby\": "));
    if (for_waits)
        WAIT_UNTIL(strstr(folded_so_far("out.prof", "off-cpu"), "<main>;IO#read"));
    REQUIRE_THAT(child_wait(target) == 0, "%s", child_stderr(target));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    return run_of(child_stdout(target),
                  prof_top_output(ARGV("report", "out.prof", "--limit", "1")));
}

struct run attach_scene(const char *build, const char *scene, const char *seconds,
                        const struct child_options *options)
{
    return attach(false, build, scene, seconds, options);
}

struct run attach_scene_for_waits(const char *build, const char *scene, const char *seconds,
                                  const struct child_options *options)
{
    return attach(true, build, scene, seconds, options);
}

struct run launch_scene_with_agent(const char *build, const char *scene, const char *seconds)
{
    const char *words[2 * MOST_WORDS] = {"record", "-o", "out.prof", "--agent", "ruby", "--"};
    size_t count = g_strv_length((char **)words);

    for (const char *const *word = scene_command(build, scene, seconds); *word; word++)
        words[count++] = *word;
    return run_of(prof_top_output(words), "");
}

void check_split(struct run run, const char *callers, double points)
{
    double heavy = folded_sum(run.ruby_only, text("%sWork#heavy", callers));
    double light = folded_sum(run.ruby_only, text("%sWork#light", callers));

    CHECK_NEAR(100 * heavy / (heavy + light), run.truth, points);
    CHECK_THAT(heavy + light > 0.7 * folded_sum(run.ruby_only, ""), "%s", run.ruby_only);
    CHECK(folded_percent(run.folded, "^\\[truncated\\]") < 2);
}

void check_extension(struct run run)
{
    CHECK_THAT(folded_percent(run.ruby_only,
                              "<main>;Caller#outer;Spin\\.around;spin_around;(block in "
                              ")?Caller#outer;Caller#inner;Spin\\.burn;spin_burn;spin_hot") > 35,
               "%s", run.ruby_only);
    CHECK_THAT(folded_percent(run.ruby_only,
                              "Caller#unlocked;Spin\\.burn_unlocked;spin_burn_unlocked;spin_hot") >
                   35,
               "%s", run.ruby_only);
}

void check_heavy_line(void)
{
    const char *listing = prof_top_output(ARGV("report", "out.prof", "--format", "annotate",
                                               "--hide-glue", "--function", "Work#heavy"));

    CHECK_THAT(g_regex_match_simple("\\d\\d\\.\\d% .*# the heavy line", listing, 0, 0), "%s",
               listing);
}

/* Ruby's own figure, in milliseconds, leaves out a little at each end of every pause. */
void check_collector(struct run run)
{
    double shown = folded_sum(run.ruby_only, "Litter#drop;.*\\[garbage collection\\]") / 1e6;

    CHECK_THAT(shown > 0.75 * run.truth && shown < 1.35 * run.truth, "%.0f ms of %.0f in\n%s",
               shown, run.truth, run.ruby_only);
    CHECK_THAT(folded_sum(run.ruby_only, "Caller#unlocked;.*spin_hot") > 0, "%s", run.ruby_only);
    CHECK_THAT(folded_sum(run.ruby_only, "Caller#unlocked;.*garbage|garbage.*#") == 0, "%s",
               run.ruby_only);
}
