/* Go's pprof reads our files, and rejects any that break the format's rules. */
#include "tests/report/fixture.h"

static const char *pprof(const char *file, const char *view, const char *metric)
{
    const char *index = text("-sample_index=%s", metric);
    struct child *go =
        child_run(ARGV(needed_program("go"), "tool", "pprof", view, index, file),
                  &(struct child_options){.env = ARGV(text("HOME=%s", scratch("")))});

    REQUIRE_THAT(go->status == 0, "%s", child_stderr(go));
    return squeezed(child_stdout(go));
}

TEST(functions_have_their_self_and_total)
{
    const char *file = report_file(known_profile(), "pprof", PT_REPORT_DEFAULTS);
    const char *top = pprof(file, "-top", "cpu-clock");

    CHECK_CONTAINS(top, "File: app\n");
    CHECK_CONTAINS(top, "Duration: 2s");
    CHECK_CONTAINS(top, "kernel code is not sampled");
    CHECK_CONTAINS(top, "400ms 40.00% next (inline)\n");
    CHECK_CONTAINS(top, "\n250ms 25.00% 65.00% 250ms 25.00% walk\n");
    CHECK_CONTAINS(top, "120ms 12.00% add(int)\n");
    CHECK_CONTAINS(top, "30ms 3.00% add(double)\n");
    CHECK_CONTAINS(top, "750ms 75.00% main\n");
    CHECK_CONTAINS(pprof(file, "-top", "faults"), "2500 100% memcpy\n");
    CHECK_CONTAINS(pprof(file, "-top", "off-cpu"), "700ms 100% [no stack]\n");
}

TEST(metrics_mappings_lines_and_labels_arrive)
{
    const char *file = report_file(known_profile(), "pprof", options_for(FAULTS, NULL));
    const char *raw = pprof(file, "-raw", "faults");

    CHECK(g_str_has_prefix(file_text(file), "\x1f\x8b"));
    CHECK_CONTAINS(raw, "cpu-clock/nanoseconds samples/count faults/count[dflt] "
                        "off-cpu/nanoseconds\n");
    CHECK_CONTAINS(raw, "Period: 1000000\n");
    CHECK_CONTAINS(raw, text("/opt/libc.so.6 %08x", g_str_hash("libc.so.6")));
    CHECK_CONTAINS(raw, "next /src/app.c:20");
    CHECK_CONTAINS(raw, "\nparse /src/app.c:10");
    CHECK_CONTAINS(raw, "pid:[40] thread:[worker] tid:[41]");
}

TEST(filters_apply)
{
    struct pt_report_options options = options_for(0, "walk");

    CHECK_CONTAINS(pprof(report_file(known_profile(), "pprof", options), "-top", "samples"),
                   "of 250 total");
    options.function = NULL;
    options.filter.thread = WORKER_THREAD;
    CHECK_CONTAINS(pprof(report_file(known_profile(), "pprof", options), "-top", "samples"),
                   "of 200 total");
}
