/* Agents of other people's making: the installed example, and ones that go wrong. */
#include <signal.h>

#include "tests/support/folded.h"

static struct child *shell(const char *script)
{
    struct child *child = child_run(ARGV("sh", "-ec", script), NULL);

    REQUIRE_THAT(child->status == 0, "%s%s", child_stdout(child), child_stderr(child));
    return child;
}

/* Profiles the toy and its agent, which have been built in this folder. */
static void check_toy(const char *profiler)
{
    struct child *recorder = child_start(ARGV(profiler, "record", "-o", "toy.prof", "--agent",
                                              "toy_agent.so", "--", "./toy", "1000000"),
                                         NULL);
    await_samples("toy.prof", "", samples_for_margin(7));
    kill(-recorder->pid, SIGINT);
    child_wait(recorder);
    CHECK_CONTAINS(child_stderr(recorder), "wrote ");
    shell("rm toy toy_agent.so");

    const char *folded = folded_of(scratch("toy.prof"), NULL);
    const char *stack = "^_start;.*;main;script;toy_evaluate;%s;toy_evaluate;crunch;"
                        "toy_evaluate;count";
    CHECK_NEAR(folded_percent(folded, text(stack, "render")), 75, 7);
    CHECK_NEAR(folded_percent(folded, text(stack, "save")), 25, 7);
    CHECK_CONTAINS(prof_top_output(ARGV("report", scratch("toy.prof"), "--format", "annotate",
                                        "--function", "crunch")),
                   "program.toy");
}

TEST(the_installed_example_shows_logical_frames_among_native_ones)
{
    shell(text("meson install -C '%s' --no-rebuild --quiet --destdir \"$PWD/root\"\n"
               "export PKG_CONFIG_SYSROOT_DIR=$PWD/root\n"
               "export PKG_CONFIG_PATH=$(dirname $(find root -name prof-top-agent.pc))\n"
               "cp $(find root -name example-agent)/* .\n"
               "cc -O2 -o toy toy.c\n"
               "cc -O2 -Wall -Werror -shared -fPIC $(pkg-config --cflags prof-top-agent) "
               "-o toy_agent.so toy_agent.c\n"
               "ln -s $(find root -path '*/bin/prof-top') .",
               built(".")));
    check_toy("./prof-top");
}

/* That folder has the first released header, and the example agent of that time. */
TEST(an_agent_built_against_the_first_release_still_works)
{
    shell(text("from='%s'\n"
               "cc -O2 -o toy \"$from/toy.c\"\n"
               "cc -O2 -shared -fPIC -I\"$from\" -o toy_agent.so \"$from/toy_agent.c\"",
               source_file("tests/host/released")));
    check_toy(prof_top());
}

static const char *without_comments_and_spaces(const char *path)
{
    g_autoptr(GRegex) regex = g_regex_new("/\\*.*?\\*/|\\s", G_REGEX_DOTALL, 0, NULL);

    return check_defer(
        g_free, g_regex_replace_literal(regex, file_text(source_file(path)), -1, 0, "", 0, NULL));
}

TEST(each_released_struct_and_enum_has_only_grown_at_its_end)
{
    const char *today = without_comments_and_spaces("src/base/agent.h");
    g_autoptr(GRegex) definition = g_regex_new("(struct|enum)pt_agent\\w*{[^}]*", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int count = 0;

    g_regex_match(definition, without_comments_and_spaces("tests/host/released/prof-top/agent.h"),
                  0, &match);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL), count++) {
        g_autofree char *released = g_match_info_fetch(match, 0);

        CHECK_THAT(strstr(today, released), "%s", released);
    }
    CHECK_EQUAL(count, 23);
}

static struct child *record_with(const char *agent, const char *fault)
{
    return child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--agent", agent, "--",
                          built("tests/workloads/scenes"), "brief"),
                     &(struct child_options){.env = ARGV(text("FAULT=%s", fault))});
}

TEST(a_failing_agent_is_switched_off_and_profiling_goes_on)
{
    static const char *const faults[][2] = {
        {"start", "it does not feel like starting"},
        {"step", "it lost its way"},
        {"id", "an id that it was not given"},
        {"nameless", "a frame without a name"},
        {"outside", "outside step()"},
        {"crash", "it crashed"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        struct child *recorder = record_with(built("tests/host/faulty.so"), faults[i][0]);

        REQUIRE_THAT(recorder->status == 0, "%s: %s", faults[i][0], child_stderr(recorder));
        CHECK_CONTAINS(child_stderr(recorder), "the faulty agent is switched off");
        CHECK_CONTAINS(child_stderr(recorder), faults[i][1]);

        const char *folded = folded_of(scratch("out.prof"), NULL);
        CHECK_THAT(folded_percent(folded, "^_start;.*;main;brief;thirty;leaf") > 80, "%s", folded);
        CHECK(!strstr(folded, "invented"));
    }
}

TEST(an_agent_that_does_not_move_the_walk_cuts_the_stack)
{
    REQUIRE(record_with(built("tests/host/faulty.so"), "none")->status == 0);
    CHECK(folded_percent(folded_of(scratch("out.prof"), NULL), "^\\[truncated\\];invented") > 90);
}

TEST(what_is_no_usable_agent_is_refused)
{
    const char *const refusals[][2] = {
        {"pthreads", "there is no agent or file 'pthreads'"},
        {source_file("LICENSE"), "cannot load an agent"},
        {built("tests/host/no_agent.so"), "is no agent"},
        {built("tests/host/future.so"), "of the agent interface"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        struct child *recorder = record_with(refusals[i][0], "none");

        CHECK(recorder->status != 0);
        CHECK_CONTAINS(child_stderr(recorder), refusals[i][1]);
    }
}

TEST(an_agent_is_not_started_twice)
{
    const char *agent = built("tests/host/faulty.so");
    struct child *recorder = child_run(
        ARGV(prof_top(), "record", "-o", "out.prof", "--agent", agent, "--agent", agent, "true"),
        NULL);

    CHECK_EQUAL(recorder->status, 2);
    CHECK_CONTAINS(child_stderr(recorder), "already an agent named 'faulty'");
}
