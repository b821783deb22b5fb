/* Each viewer's own code reads our file for it. npm installs the versions in readers/package.json.
 */
#include "tests/report/browser.h"
#include "tests/report/timed_profile.h"

/* Runs a shell command beside the installed readers, with @argument as $1. */
static const char *in_readers(const char *command, const char *argument)
{
    const char *node = source_file("build-runtimes/node-24/bin");

    if (!g_file_test(node, G_FILE_TEST_IS_DIR))
        check_skip("conda-forge's node-24 is not in build-runtimes");

    const char *script = text("mkdir -p \"$0\" && cd \"$0\" && cp \"$2\"/* . && npm install "
                              "--silent --ignore-scripts --no-audit --no-package-lock && %s",
                              command);
    struct child_options options = {
        .env = ARGV(text("PATH=%s:%s", node, getenv("PATH")),
                    text("PROFILER_CLI_SESSION_DIR=%s", scratch("sessions")),
                    "PROFILER_CLI_NO_SYMBOLICATE=1")};
    struct child *child = child_run(ARGV("sh", "-c", script, built("tests/report/readers"),
                                         argument, source_file("tests/report/readers")),
                                    &options);

    REQUIRE_THAT(!child->status, "%s%s", child_stdout(child), child_stderr(child));
    return squeezed(child_stdout(child));
}

static void check_match(const char *found, const char *pattern)
{
    CHECK_THAT(g_regex_match_simple(pattern, found, 0, 0), "no %s in\n%s", pattern, found);
}

TEST(chromes_trace_engine_finds_the_slices)
{
    CHECK_TEXT(in_readers("node trace.js \"$1\"",
                          report_file(timed_profile(), "trace", PT_REPORT_DEFAULTS)),
               "app [40]: main at 0 for 30000\n"
               "app [40]: main;parse at 0 for 30000\n"
               "app [40]: main at 80000 for 20000\n"
               "app [40]: main;emit at 80000 for 20000\n"
               "app [40] waits: main at 30000 for 50000\n"
               "app [40] waits: main;read at 30000 for 50000\n"
               "app [40] waits: main;read;[pipe] at 30000 for 50000\n"
               "worker [41]: " ODD_NAME " at 10000 for 40000\n");
}

TEST(the_firefox_profiler_finds_threads_functions_and_waits)
{
    const char *found =
        in_readers("PATH=$PWD/node_modules/.bin:$PATH && trap 'profiler-cli stop' EXIT && "
                   "profiler-cli load \"$1\" && profiler-cli thread list && profiler-cli thread "
                   "functions --thread t-0 && profiler-cli thread markers --thread t-0 && "
                   "profiler-cli marker stack m-1 && profiler-cli thread functions --thread t-1",
                   report_file(timed_profile(), "firefox", PT_REPORT_DEFAULTS));

    check_match(found, "app!parse - self: 30ms .60.0%");
    check_match(found, "app!main - self: 0.*total: 50ms .100.0%");
    check_match(found, "\\[pipe\\] 1 markers.*50ms");
    check_match(found, "app!read");
    CHECK_CONTAINS(found, ODD_NAME " - self: 40ms");
}

TEST(speedscope_sums_the_functions)
{
    const char *json = report_text(timed_profile(), "speedscope", PT_REPORT_DEFAULTS);
    g_autofree char *encoded = g_base64_encode((const guchar *)json, strlen(json));
    const char *loader = scratch("load.js");

    in_readers("true", "");
    REQUIRE(g_file_set_contents(loader, text("speedscope.loadFileFromBase64('run', '%s')", encoded),
                                -1, NULL));

    struct browser *browser =
        browser_open(built("tests/report/readers/node_modules/speedscope/dist/release/index.html"));
    browser_ask(browser, text("(location.hash = 'view=sandwich&localProfilePath=%s', setTimeout(() "
                              "=> location.reload()))",
                              loader));

    const char *shown = "document.body?.innerText.replace(/\\s+/g, ' ')";
    WAIT_UNTIL(strstr(browser_ask(browser, shown), "emit"));
    check_match(browser_ask(browser, shown), "app \\[40\\]: cpu-clock .1/3.");
    check_match(browser_ask(browser, shown), "30.00ms .60%. 30.00ms .60%. parse");
    check_match(browser_ask(browser, shown), "50.00ms .100%. 0.00ns \\S+ main");
}
