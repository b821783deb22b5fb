/* Made-up events with known answers: which row each sample and each reading goes to. */
#include "src/profile/summary.h"
#include "src/report/report.h"
#include "tests/pipeline/script.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static void work(struct script *script, uint32_t tid, int milliseconds)
{
    run(script, PID, tid, milliseconds, (struct pt_sample_event){.run_time = PT_MILLISECOND});
}

static void read_time(struct script *script, uint32_t pid, uint32_t tid, int milliseconds)
{
    put(script, pid, tid,
        (struct pt_event){.kind = PT_EVENT_CPU_TIME,
                          .cpu_time = {.used = milliseconds * PT_MILLISECOND}});
}

/* For each row: its name, its samples and its CPU time in milliseconds. */
static const char *rows_of(const struct pt_profile *profile)
{
    const char *lines = "";

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++) {
        g_autofree char *name = pt_thread_name(profile, id);
        struct pt_filter filter = PT_FILTER_ALL;
        struct pt_quality quality;

        filter.thread_name = name;
        pt_quality_measure(profile, &filter, &quality);
        lines = text("%s%s %d %.0f\n", lines, name, (int)quality.samples,
                     (double)quality.cpu_time / PT_MILLISECOND);
    }
    return lines;
}

TEST(one_reading_is_shared_among_the_names_that_it_spans)
{
    struct script *script = begin();

    for (int turn = 0; turn < 100; turn++) {
        name(script, PID, "parse");
        work(script, PID, 3);
        name(script, PID, text("between %d", turn));
        name(script, PID, "send");
        work(script, PID, 1);
    }
    read_time(script, PID, PID, 440);
    work(script, PID, 20);
    read_time(script, PID, PID, 20);
    CHECK_TEXT(rows_of(play(script)), "parse 300 330\nsend 120 130\n");
}

TEST(without_times_in_the_samples_a_reading_is_shared_by_the_clock)
{
    struct script *script = begin();

    read_time(script, PID, PID, 0);
    run(script, PID, PID, 10, (struct pt_sample_event){0});
    script->time += 290 * PT_MILLISECOND;
    name(script, PID, "late");
    run(script, PID, PID, 100, (struct pt_sample_event){0});
    read_time(script, PID, PID, 200);
    CHECK_TEXT(rows_of(play(script)), "app 10 150\nlate 100 50\n");
}

TEST(only_the_start_of_a_new_thread_goes_under_its_first_own_name)
{
    for (int early = 2; early <= 3; early++) {
        struct script *script = begin();

        put(script, PID, WORKER, (struct pt_event){.kind = PT_EVENT_FORK, .fork = {PID, PID}});
        work(script, WORKER, early);
        name(script, WORKER, "first");
        work(script, WORKER, 1);
        name(script, WORKER, "second");
        work(script, WORKER, 1);
        CHECK_TEXT(rows_of(play(script)),
                   early == 2 ? "first 3 0\nsecond 1 0\n" : "app 3 0\nfirst 1 0\nsecond 1 0\n");
    }
}

TEST(a_name_for_each_request_loses_no_time)
{
    struct script *script = begin();
    struct pt_quality quality;
    int living = 0;

    for (int request = 0; request < 1000; request++) {
        name(script, PID, text("request %d", request));
        work(script, PID, 1);
    }
    read_time(script, PID, PID, 1000);

    const struct pt_profile *profile = play(script);
    pt_quality_measure(profile, &PT_FILTER_ALL, &quality);
    CHECK_EQUAL(quality.cpu_time, PT_SECOND);
    CHECK_EQUAL(quality.seen_time, PT_SECOND);
    CHECK_EQUAL(pt_profile_count(profile, PT_TABLE_THREADS), 1000);
    CHECK_CONTAINS(rows_of(profile), "request 0 1 1\nrequest 1 1 1\n");
    CHECK_CONTAINS(rows_of(profile), "request 998 1 1\nrequest 999 1 1\n");
    for (uint32_t id = 0; id < 1000; id++)
        living += pt_thread_is_alive(pt_profile_thread(profile, id));
    CHECK_EQUAL(living, 1);
}

/* An agent that gives the next of these names at each sample in the kernel. */
static const char *const *full_names;

static void *start_naming(struct pt_agent_host *host)
{
    return host;
}

static void give_name(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *sample)
{
    struct pt_agent_host *host = self;

    if (sample->in_kernel)
        host->name_thread(host, thread, *full_names++);
}

static struct script *begin_naming(const char *const *names)
{
    static const struct pt_agent agent = {PT_AGENT_VERSION, "namer", start_naming,
                                          .sample = give_name};
    struct script *script = begin();

    full_names = names;
    script->agent = &agent;
    return script;
}

static void learn_name(struct script *script, uint32_t tid)
{
    run(script, PID, tid, 1, (struct pt_sample_event){.in_kernel = true});
}

TEST(a_full_name_that_comes_late_keeps_the_row_and_later_renames_do_not)
{
    struct script *script = begin_naming((const char *[]){
        "request-handler-one", "request-handler-one", "request-handler-two", "after the break"});

    name(script, PID, "request-handler");
    for (int turn = 0; turn < 3; turn++) {
        work(script, PID, 10);
        learn_name(script, PID);
    }
    name(script, PID, "request-handler");
    work(script, PID, 5);
    name(script, PID, "break");
    work(script, PID, 7);
    name(script, PID, "after");
    work(script, PID, 2);
    learn_name(script, PID);
    CHECK_TEXT(rows_of(play(script)), "request-handler-one 32 0\nrequest-handler-two 6 0\n"
                                      "break 7 0\nafter the break 3 0\n");
}

TEST(a_full_name_that_comes_early_stays_and_is_not_inherited)
{
    struct script *script = begin_naming((const char *[]){"request-handler-one"});

    learn_name(script, PID);
    name(script, PID, "request-handler");
    work(script, PID, 10);
    put(script, PID, WORKER, (struct pt_event){.kind = PT_EVENT_FORK, .fork = {PID, PID}});
    work(script, WORKER, 4);
    CHECK_TEXT(rows_of(play(script)), "request-handler-one 11 0\nrequest-handler 4 0\n");
}

static const char *report_of(const struct pt_profile *profile, const char *format_name)
{
    struct pt_report_options options = PT_REPORT_DEFAULTS;
    const struct pt_report_format *format;
    g_autofree char *output = NULL;
    size_t size;
    FILE *out = open_memstream(&output, &size);

    options.per_thread = true;
    REQUIRE_OK(pt_report_find_format(format_name, &format));
    REQUIRE_OK(pt_report_write(format, profile, &options, out));
    fclose(out);
    return text("%s", output);
}

TEST(the_idle_task_and_the_rest_of_each_process_have_names_of_their_own)
{
    struct script *script = begin();

    put(script, 0, 0, (struct pt_event){.kind = PT_EVENT_NAME, .name = "swapper"});
    run(script, 0, 0, 7, (struct pt_sample_event){.in_kernel = true});
    put(script, 20, 20, (struct pt_event){.kind = PT_EVENT_FORK, .fork = {PID, PID}});
    read_time(script, PID, 0, 5);
    read_time(script, 20, 0, 6);

    const struct pt_profile *profile = play(script);
    CHECK_TEXT(rows_of(profile), "[idle] 7 0\n[other] app 10 0 5\n[other] app 20 0 6\n");
    CHECK(g_str_has_prefix(report_of(profile, "folded"), "[idle];"));
    CHECK_CONTAINS(report_of(profile, "json"), "\"[other] app 20\"");
}

TEST(tasks_of_another_pid_namespace_are_not_called_idle_nor_named_after_each_other)
{
    struct script *script = begin();

    run(script, 0, 0, 1, (struct pt_sample_event){.in_kernel = true});
    put(script, 0, 0, (struct pt_event){.kind = PT_EVENT_EXEC, .name = "stranger"});
    put(script, 0, 0,
        (struct pt_event){
            .kind = PT_EVENT_MAPPING,
            .mapping = {
                .start = 0x1000, .length = 0x1000, .path = "/stranger", .executable = true}});
    run(script, 0, 0, 2, (struct pt_sample_event){.ip = 0x1100});

    const struct pt_profile *profile = play(script);
    CHECK_TEXT(rows_of(profile), "[idle/outside] 3 0\n");
    CHECK(!strstr(report_of(profile, "folded"), "stranger"));
}
