/* Go programs, from the oldest release that Debian has and from the newest. */

#include "tests/agents/go/checks.h"

#define NEWEST "1.26"
#define STRIPPED "-ldflags=-s -w"
#define PURE ARGV("CGO_ENABLED=0")
#define ROUND "^runtime\\.goexit;runtime\\.main;main\\.main;main\\.round;"

static void check_line(const char *function, const char *comment)
{
    const char *listing =
        prof_top_output(ARGV("report", "out.prof", "--format", "annotate", "--function", function));

    CHECK_THAT(g_regex_match_simple(text("\\d\\d\\.\\d%% .*// %s", comment), listing, 0, 0), "%s",
               listing);
}

static void check_share(double heavy, double light)
{
    CHECK_NEAR(100 * heavy / (heavy + light), 75, 3);
}

static void check_split(const char *program, bool unprivileged)
{
    const char *folded =
        sample_scenes(program, "split", unprivileged, ARGV("main\\.mix"), samples_for_margin(3));

    check_share(folded_sum(folded, ROUND "main\\.heavy;main\\.unit;main\\.mix"),
                folded_sum(folded, ROUND "main\\.light;main\\.unit;main\\.mix"));
    /* How much time the runtime's own threads take depends on the machine's load. */
    CHECK_THAT(folded_sum(folded, ROUND) >
                   0.95 * folded_sum(folded, "main\\.(round|heavy|light|unit|mix)"),
               "%s", folded);
    check_line("main.mix", "the inlined line");
}

TEST(a_stripped_program_has_inlined_functions_and_lines)
{
    check_split(build_scenes(NULL, ARGV(STRIPPED), PURE), false);
}

TEST(so_has_the_newest_without_privileges)
{
    check_split(build_scenes(NEWEST, ARGV(STRIPPED), NULL), true);
}

TEST(stacks_are_whole_through_every_switch_and_through_c)
{
    check_whole_stacks(build_scenes(NULL, ARGV("-buildmode=pie"), NULL), NAMED_C);
    check_whole_stacks(build_scenes(NEWEST, ARGV(STRIPPED), NULL), STRIPPED_C);
}

TEST(tiny_calls_of_c_stand_under_the_right_caller)
{
    need_root();

    const char *folded = sample_scenes(build_scenes(NULL, NULL, NULL), "c", false,
                                       ARGV("runtime\\.asmcgocall"), samples_for_margin(3));
    check_share(folded_sum(folded, "^runtime.*main\\.oftenToC;.*runtime\\.asmcgocall"),
                folded_sum(folded, "^runtime.*main\\.seldomToC;.*runtime\\.asmcgocall"));
    CHECK_THAT(folded_percent(folded, "^\\[") < 1, "%s", folded);
}

TEST(a_deep_goroutine_is_whole)
{
    need_root();

    const char *folded =
        sample_scenes(build_scenes(NULL, NULL, PURE), "deep", false, ARGV("main\\.spin"), 200);
    CHECK(folded_sum(folded, "^runtime\\.goexit;.*func1;(main\\.dive;){301}main\\.spin") >
          0.9 * folded_sum(folded, "main\\.spin"));
}

TEST(without_privileges_what_was_read_late_is_marked)
{
    check_without_privileges(build_scenes(NULL, NULL, NULL));
}

TEST(goroutines_wait_for_mutexes)
{
    check_lock_waits(build_scenes(NEWEST, ARGV(STRIPPED), NULL), true);
    check_lock_waits(build_scenes(NULL, NULL, PURE), false);

    const char *locks = prof_top_output(ARGV("report", "out.prof", "--format", "json"));
    CHECK_CONTAINS(locks, "\"main.accounts\"");
    CHECK_CONTAINS(locks, "\"sync.RWMutex 0x");
}

TEST(a_thread_without_a_goroutine_waits_for_nobody)
{
    const char *program = build_scenes(NULL, NULL, PURE);

    for (int unprivileged = 0; unprivileged < 2; unprivileged++) {
        const char *folded =
            sample_scenes(program, "serial", unprivileged, ARGV("main\\.spin"), 1000);
        double cpu_time = folded_sum(folded, "") * 1e9 / 5000;

        CHECK(folded_sum(folded_so_far("out.prof", "idleness"), "") < 0.1 * cpu_time);
        CHECK(!folded_sum(folded_so_far("out.prof", "lock-wait"), "notesleep"));
    }
}

TEST(an_unknown_release_gets_native_frames_and_a_note)
{
    const char *program =
        build_scenes(NULL, ARGV("-ldflags=-s -w -X runtime.buildVersion=go1.99"), PURE);
    const char *folded = sample_scenes(program, "split", false, ARGV("main\\.unit"), 50);

    CHECK(folded_sum(folded, ROUND "main\\.heavy;main\\.unit"));
    CHECK(!strstr(folded, "main.mix"));
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), "it is built with Go 1.99");
}

TEST(a_target_that_scribbles_and_exits_is_harmless)
{
    const char *program = build_scenes(NULL, ARGV("-tags=scribble", "-ldflags=-w"), PURE);
    struct child *recorder = child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--", program),
                                       &(struct child_options){.env = ARGV("SCENES=scribble")});

    CHECK_THAT(recorder->status == 0, "%s", child_stderr(recorder));
    CHECK(folded_sum(folded_of("out.prof", NULL), "main\\.scribble"));
    CHECK(!folded_sum(folded_so_far("out.prof", "lock-wait"), "main\\."));
}
