#include "tests/agents/jit/shares.h"

#include <stdio.h>

const char *toy(void)
{
    staged(built("agents/jit/libprof-top-jit.so.1"));
    return staged(built("tests/agents/jit/toy"));
}

struct child *record(const char *const *arguments, const char *const *environment)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, prof_top(), "record", "-e", "cpu-clock", "-o", RECORDING,
                            NULL);
    g_strv_builder_addv(builder, (const char **)arguments);

    char **argv = check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder));
    struct child *recorder =
        child_run((const char *const *)argv, &(struct child_options){true, .env = environment});
    if (recorder->status == 77)
        check_skip("%s lacks a library", arguments[0]);
    REQUIRE_THAT(recorder->status == 0, "status %d: %s", recorder->status, child_stderr(recorder));
    return recorder;
}

const char *flat_report(void)
{
    return prof_top_output(ARGV("report", RECORDING));
}

const char *annotation_of(const char *function)
{
    return prof_top_output(
        ARGV("report", RECORDING, "--format", "annotate", "--function", function));
}

static void remove_file(void *path)
{
    remove(path);
}

const char *map_of(pid_t pid)
{
    return check_defer(remove_file, (char *)text("/tmp/perf-%d.map", pid));
}
