#include "tests/agents/go/checks.h"

#include <signal.h>
#include <stdio.h>

#define MAIN "^runtime\\.goexit;runtime\\.main;main\\.main;"
#define ANY "([^;\\n]+;)*"
#define INTO_C "main\\._Cfunc_\\w+;runtime\\.cgocall;(runtime\\.asmcgocall;)+[^;]+;"
#define INTO_GO ANY "crosscall2;runtime\\.cgocallback;" ANY
#define MARKED "^\\[(truncated|approximate)\\];"
#define LOOK_INTERVAL (G_USEC_PER_SEC / 5) /* each look takes CPU time from the recorder */

#ifdef __x86_64__
#define RATE "5000"
#define CLOCK "time\\.now"
#else
#define RATE "997" /* the emulated machine is slow */
#define CLOCK "runtime\\.(walltime|nanotime1)"
#endif

const char *go_command(const char *version)
{
    return needed_program(version ? source_file(text("build-runtimes/go-%s/bin/go", version))
                                  : "/usr/bin/go");
}

void run_long(const char *const *command, const char *const *env)
{
    struct child *child = child_start(command, &(struct child_options){.env = env});

    while (!child_has_ended(child))
        g_usleep(10000);
    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
}

const char *build_scenes(const char *version, const char *const *flags, const char *const *env)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, source_file("tests/agents/go/build"), go_command(version),
                            built("go-cache"), scratch("scenes"), NULL);
    if (flags)
        g_strv_builder_addv(builder, (const char **)flags);

    g_auto(GStrv) command = g_strv_builder_end(builder);
    run_long((const char *const *)command, env);
    return scratch("scenes");
}

static struct child *start_scenes(const char *program, const char *scenes, bool unprivileged)
{
    struct child *target =
        child_start(ARGV(program), &(struct child_options){.unprivileged = unprivileged,
                                                           .env = ARGV(text("SCENES=%s", scenes))});

    child_await_output(target, "ready");
    return target;
}

static void stop(struct child *recorder, struct child *target)
{
    stop_recording(recorder);
    kill(target->pid, SIGKILL);
    child_wait(target);
}

/* The fact appears once the BPF program is there, or a note says why nothing will be. */
static bool agent_is_ready(void)
{
    struct child *reader =
        child_run(ARGV(prof_top(), "report", "out.prof", "--format", "json"), NULL);

    return g_regex_match_simple("\"go\": |built with Go", child_stdout(reader), 0, 0);
}

static struct child *record_scenes(struct child *target, bool unprivileged)
{
    struct child *recorder = record_process(target->pid, "out.prof", ARGV("-F", RATE),
                                            &(struct child_options){.unprivileged = unprivileged});

    WAIT_UNTIL((g_usleep(LOOK_INTERVAL), agent_is_ready()));
    child_send(target, "g");
    return recorder;
}

const char *sample_scenes(const char *program, const char *scenes, bool unprivileged,
                          const char *const *patterns, double count)
{
    struct child *target = start_scenes(program, scenes, unprivileged);
    struct child *recorder = record_scenes(target, unprivileged);

    for (; *patterns; patterns++)
        await_samples("out.prof", *patterns, count);
    stop(recorder, target);
    return folded_of("out.prof", "samples");
}

static const char *lines_with(const char *folded, const char *part, const char *but_not)
{
    g_auto(GStrv) lines = g_strsplit(folded, "\n", -1);
    const char *found = "";

    for (char **line = lines; *line; line++) {
        if (g_regex_match_simple(part, *line, 0, 0) && !g_regex_match_simple(but_not, *line, 0, 0))
            found = text("%s%s\n", found, *line);
    }
    return found;
}

/* Every stack that has @part is like @whole, or says that it cannot be trusted. */
static void check_never_wrong(const char *folded, const char *part, const char *whole)
{
    CHECK_TEXT(lines_with(folded, part, text(MARKED "|%s", whole)), "");
}

/* A few instructions of a switch have no stack that could be trusted. */
static void check_whole(const char *folded, const char *part, const char *whole)
{
    check_never_wrong(folded, part, whole);
    CHECK_THAT(folded_sum(folded, whole) > 0 && folded_sum(folded, text(MARKED ".*(%s)", part)) <=
                                                    0.05 * folded_sum(folded, part) + 2,
               "%s: %s", part, lines_with(folded, part, whole));
}

static void check_switches(const char *folded)
{
    check_whole(folded, "time\\.Now;.*" CLOCK, MAIN "(main\\.stamp;main\\.readClock;)?time\\.Now;");
    check_whole(folded, "runtime\\.newstack;runtime\\.copystack",
                "^runtime\\.goexit;" ANY "runtime\\.morestack;runtime\\.newstack;");
    check_whole(folded, "main\\.descend;runtime\\.morestack",
                "^runtime\\.goexit;main\\.grow\\.\\w+;main\\.deepen;(main\\.descend;)+runtime");
    check_whole(folded, "runtime\\.sigtramp", "^[^[].*;runtime\\.sigtramp");
    check_whole(folded, "main\\.raise;.*sigtramp", MAIN "main\\.signal;main\\.raise;");
    check_whole(folded, "main\\.rescue",
                MAIN "main\\.fault;main\\.load;runtime\\.sigpanic;" ANY "main\\.rescue");
    check_whole(folded, "runtime\\.gcDrain",
                "^runtime\\.goexit;" ANY "\\[garbage collection\\];"
                "runtime\\.(gcBgMarkWorker|gcAssistAlloc);" ANY "runtime\\.systemstack;");
    CHECK_TEXT(lines_with(folded, "runtime\\.(sweepone|gcDrain)", "garbage collection"), "");
    CHECK(!folded_sum(folded, "garbage collection.*(garbage collection|main\\.allocate)"));
}

static void check_calls(const char *folded, bool has_symbols)
{
    const char *outer = has_symbols ? "c_outer;" : "[^;]+;";
    const char *inner = has_symbols ? "c_inner;" : "[^;]+;";
    const char *middle = text(MAIN "main\\.callBack;" INTO_C "%s" INTO_GO "main\\.goMiddle", outer);

    check_whole(folded, "main\\.goMiddle", middle);
    check_whole(folded, "main\\.goInnermost",
                text("%s;" INTO_C "%s" INTO_GO "main\\.goInnermost", middle, inner));
    check_whole(folded, "main\\.goOnThread",
                text("^(?!runtime|\\[)" ANY "%s" INTO_GO "main\\.goOnThread",
                     has_symbols ? "c_thread;" : ""));
    if (has_symbols) {
        check_whole(folded, "c_inner;c_spin", text("%s;" INTO_C "c_inner;c_spin", middle));
        check_whole(folded, ";c_shared", MAIN "main\\.callC;main\\.\\w+ToC;" INTO_C "c_shared");
    }
}

/* Only one sample in some hundreds falls into a signal's handler. */
static bool has_every_scene(bool with_c)
{
    const char *folded = folded_so_far("out.prof", "samples");

    return folded_sum(folded, "^runtime.*main\\.raise;.*sigtramp") >= 3 &&
           folded_sum(folded, "copystack") >= 20 && folded_sum(folded, "main\\.rescue") >= 20 &&
           folded_sum(folded, "runtime\\.gcDrain") >= 20 &&
           (!with_c || (folded_sum(folded, "main\\.goInnermost") >= 20 &&
                        folded_sum(folded, "main\\.goOnThread") >= 20));
}

void check_whole_stacks(const char *program, enum c_code c_code)
{
    need_root();

    const char *scenes = "clock,grow,signal,fault,collect";
    struct child *target =
        start_scenes(program, c_code ? text("%s,c,callback,c-thread", scenes) : scenes, false);
    struct child *recorder = record_scenes(target, false);

    WAIT_UNTIL((g_usleep(3 * LOOK_INTERVAL), has_every_scene(c_code)));
    stop(recorder, target);

    const char *folded = folded_of("out.prof", "samples");
    CHECK_THAT(folded_sum(folded, MARKED) < 0.01 * folded_sum(folded, "") + 8, "%.1f%%: %s",
               folded_percent(folded, MARKED), lines_with(folded, MARKED, "^$"));
    printf("# %.2f%% of %.0f stacks are marked\n", folded_percent(folded, MARKED),
           folded_sum(folded, ""));
    check_switches(folded);
    if (c_code)
        check_calls(folded, c_code == NAMED_C);
}

void check_without_privileges(const char *program)
{
    const char *folded = sample_scenes(
        program, "long-c,c,callback,clock,grow,signal,collect", true,
        ARGV("^\\[approximate\\];.*main\\.first;" INTO_C "c_first", "goInnermost", "gcDrain"), 10);

    check_never_wrong(folded, ";c_(first|second|shared|inner|outer)|goMiddle|gcDrain|copystack",
                      "^$");
    check_never_wrong(folded, "runtime\\.sigtramp", "^runtime\\.");
    CHECK_TEXT(lines_with(folded, "main\\.first;.*c_second|main\\.second;.*c_first", "^$"), "");
    CHECK_TEXT(lines_with(folded, "runtime\\.gcDrain", "garbage collection"), "");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), "Go stacks are [approximate]");
}

void check_lock_waits(const char *program, bool unprivileged)
{
    struct child *target = start_scenes(program, "locks", unprivileged);

    child_send(target, "g");
    child_await_output(target, "blocked");

    struct child *recorder = record_process(target->pid, "out.prof", NULL,
                                            &(struct child_options){.unprivileged = unprivileged});
    WAIT_UNTIL((g_usleep(LOOK_INTERVAL),
                folded_sum(folded_so_far("out.prof", "lock-wait"), "main\\.waitToWrite") > 2e8));
    stop(recorder, target);

    const char *waits = folded_of("out.prof", "lock-wait");
    const char *go = "^runtime\\.goexit;(main\\.block\\.\\w+;)?main\\.";
    CHECK_NEAR(folded_percent(waits, text("%swaitForMutex;sync\\.\\(\\*Mutex\\)\\.Lock;", go)),
               100.0 * 6 / 9, 3);
    CHECK_NEAR(folded_percent(waits, text("%swaitToRead;sync\\.\\(\\*RWMutex\\)\\.RLock;", go)),
               100.0 * 2 / 9, 3);
    CHECK_NEAR(folded_percent(waits, text("%swaitToWrite;sync\\.\\(\\*RWMutex\\)\\.Lock;", go)),
               100.0 / 9, 3);
    CHECK_TEXT(lines_with(waits, "waitForGroup|notesleep", "^$"), "");
    CHECK(folded_percent(folded_of("out.prof", "lock-blame"), "^\\[unknown holder\\]") > 97);
    CHECK_TEXT(lines_with(prof_top_output(ARGV("report", "out.prof")), "of Go cannot", "^$"), "");
}
