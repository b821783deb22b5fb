/* A Flask server under load, and a NumPy job. */
#include <signal.h>

#include "tests/agents/python/scenes.h"

static const char *record_program(const char *name, const char *awaited,
                                  const struct child_options *options)
{
    struct child *target = child_start(
        ARGV(DEBIAN_PYTHON, "-B", staged(source_file("tests/agents/python/programs.py")), name),
        options);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, RECORDING, NULL, options);
    await_samples(RECORDING, awaited, 500);
    stop_recording(recorder);
    kill(-target->pid, SIGKILL);
    return python_stacks(NULL, 0);
}

static void check_flask(const struct child_options *options)
{
    const char *stacks = record_program("flask", "\\.stock;", options);

    CHECK_THAT(folded_sum(stacks, MAYBE_APPROXIMATE
                          "Thread\\._bootstrap;.*;Flask\\.wsgi_app;Flask\\.full_dispatch_request;"
                          "Flask\\.dispatch_request;serve\\.<locals>\\.stock") >
                   0.98 * folded_sum(stacks, "\\.stock"),
               "%s", stacks);
    CHECK_THAT(folded_percent(stacks, "\\.stock;Template\\.render;root") > 10, "%s", stacks);
    CHECK_CONTAINS(prof_top_output(ARGV("report", RECORDING, "--format", "json")),
                   "\"flask/app.py\"");
}

static void check_numpy(const struct child_options *options)
{
    const char *stacks = record_program("numpy", "\\.multiply;.*gemm", options);

    CHECK_THAT(folded_sum(stacks, "^<module>;compute;compute\\.<locals>\\.order;.*sort;") > 0, "%s",
               stacks);
    CHECK_THAT(folded_sum(stacks, "^<module>(?!.*multiply).*gemm") == 0, "%s", stacks);
}

TEST(flask_as_root)
{
    check_flask(NULL);
}

TEST(flask_without_privileges)
{
    check_flask(&unprivileged);
}

TEST(numpy_as_root)
{
    check_numpy(NULL);
}

TEST(numpy_without_privileges)
{
    check_numpy(&unprivileged);
}
