#include <signal.h>
#include <unistd.h>

#include "tests/report/fixture.h"

static const char *flat(const struct pt_profile *profile, struct pt_report_options options)
{
    return squeezed(report_text(profile, "flat", options));
}

TEST(flat_report_in_full)
{
    CHECK_TEXT(report_text(known_profile(), "flat", PT_REPORT_DEFAULTS),
               file_text(source_file("tests/report/flat.txt")));
}

TEST(a_limit_cuts_the_table_and_adds_hot_paths)
{
    struct pt_report_options options = {PT_FILTER_ALL, .limit = 2};
    const char *report = flat(known_profile(), options);

    CHECK_CONTAINS(report, "the first 2 of 10:");
    CHECK_CONTAINS(report, "\n250ms [not sampled]\n");
    CHECK_CONTAINS(report, "Hot paths:\n40.0% main > parse > next\n20.0% main > walk (x3)\n");
    CHECK(!strstr(report, "memcpy"));
}

TEST(each_thread_has_shares_of_its_own)
{
    struct pt_report_options options = {PT_FILTER_ALL, .per_thread = true};
    const char *report = flat(known_profile(), options);
    const char *worker = strstr(report, "== Thread worker [41]: cpu-clock 200ms");

    REQUIRE(worker);
    CHECK_CONTAINS(report, "== Thread app [40]: cpu-clock 800ms");
    CHECK_CONTAINS(report, "\n50.0% 400ms 50.0% 400ms");
    CHECK_CONTAINS(worker, "\n100.0% 200ms 100.0% 200ms");
    CHECK(!strstr(worker, "walk"));
}

TEST(a_stand_in_is_listed_among_threads_only_if_it_has_a_share)
{
    struct pt_report_options options = {PT_FILTER_ALL, .per_program = true};
    struct pt_profile *profile = known_profile();
    struct pt_sample row = {
        START, .count = 1,
        .thread = pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.name = ""})};

    pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    CHECK(!strstr(flat(profile, options), "other threads"));
    row.value = PT_SECOND;
    pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    CHECK_CONTAINS(flat(profile, options), "50.0% 1.00s app [other threads of 40]");
}

TEST(a_derived_metric_ranks_rows_and_has_no_shares)
{
    CHECK_CONTAINS(flat(known_profile(), options_for(FAULT_RATE, NULL)),
                   "\nSelf Total cpu-clock samples faults off-cpu Module Function\n"
                   "12.50 12.50 200ms 200 2.50k libc.so.6 memcpy\n");
}

TEST(calls_come_first_and_show_on_edges)
{
    struct pt_profile *profile = known_profile();
    struct pt_sample calls = {.value = 77, .context = stack(profile, "main>add(int)")};

    REQUIRE_OK(pt_profile_put_metric(
        profile, &(struct pt_metric){.name = "calls", .kind = PT_METRIC_AGENT}, &calls.metric));
    add_samples(profile, 1, calls);

    const char *report = squeezed(report_text(profile, "graph", options_for(0, "add(int)")));

    CHECK_CONTAINS(report, "Total calls samples");
    CHECK_CONTAINS(report, "\n12.0% 120ms 12.0% 120ms 77 120 ");
    CHECK_CONTAINS(report, " app from main\n12.0% 120ms 12.0% 120ms 77 120 ");
    CHECK(!strstr(report, "double"));
}

TEST(counted_calls_lead_with_total_self_and_children_per_thread)
{
    struct pt_profile *profile = known_profile();
    struct pt_metric metric = {.name = "calls", .kind = PT_METRIC_AGENT};
    struct pt_sample calls = {.value = 1234567, .context = stack(profile, "main>a<b")};
    struct pt_sample time = {.value = 3 * PT_MILLISECOND, .context = calls.context};
    struct pt_report_options options = PT_REPORT_DEFAULTS;

    REQUIRE_OK(pt_profile_put_metric(profile, &metric, &calls.metric));
    metric = (struct pt_metric){"elapsed", .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS};
    REQUIRE_OK(pt_profile_put_metric(profile, &metric, &time.metric));
    add_samples(profile, 1, calls);
    add_samples(profile, 2, time);
    time.context = stack(profile, "main");
    add_samples(profile, 1, time);
    REQUIRE_OK(pt_report_choose_metric(pt_report_formats, profile, NULL, &options));

    const char *graph = squeezed(report_text(profile, "graph", options));
    CHECK_CONTAINS(graph, "== Thread app [40]: elapsed 9.00ms");
    CHECK_CONTAINS(graph, "Total Children calls");
    CHECK_CONTAINS(graph, "\n33.3% 3.00ms 100.0% 9.00ms 6.00ms 0 ");
    CHECK_CONTAINS(graph, "\n66.7% 6.00ms 66.7% 6.00ms 0 1234567 ");
    CHECK(!strstr(graph, "parse"));
    CHECK_CONTAINS(report_text(profile, "json", options),
                   "\"total_time\": 9000000, \"self_time\": 3000000, \"children_time\": 6000000");
}

TEST(graph_counts_a_recursive_edge_once)
{
    CHECK_TEXT(strstr(report_text(known_profile(), "graph", options_for(0, "walk")), "Functions"),
               file_text(source_file("tests/report/graph.txt")));
}

TEST(functions_of_one_name_are_told_apart)
{
    struct pt_profile *profile = blank_profile();
    const char *const files[] = {"/src/a.c", "/src/b.c", "", ""};

    for (uint32_t twin = 0; twin < G_N_ELEMENTS(files); twin++) {
        struct pt_function function = {.name = "init", .twin = twin};
        struct pt_frame frame = {pt_profile_intern_function(profile, &function), 1, files[twin]};
        uint32_t location = pt_profile_intern_logical(profile, &frame);

        add_samples(profile, 1,
                    (struct pt_sample){.context = pt_profile_intern_context(profile, 0, location)});
    }

    const char *report = flat(profile, options_for(0, "init"));

    for (const char *const *label = ARGV("init (a.c)", "init (b.c)", "init #1", "init #2"); *label;
         label++)
        CHECK_CONTAINS(report, *label);
}

TEST(a_rank_without_a_function_counts_as_zero)
{
    struct pt_profile *profile = blank_profile();
    /* Rank 1 is two processes, and rank 2 never ran the function. */
    const uint32_t ranks[] = {0, 1, 2, 1}, samples[] = {30, 50, 0, 40};

    for (uint32_t at = 0; at < G_N_ELEMENTS(ranks); at++) {
        struct pt_process process = {.pid = 50 + at, .rank = ranks[at]};
        struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process),
                                   .tid = process.pid};

        add_samples(profile, samples[at],
                    (struct pt_sample){.thread = pt_profile_put_thread(profile, PT_NONE, &thread),
                                       .context = stack(profile, "main>solve")});
    }
    CHECK_CONTAINS(flat(profile, PT_REPORT_DEFAULTS),
                   "across 3 ranks:\nMin Mean Max Max rank Module Function\n"
                   "0 40.0ms 90.0ms 1 app solve\n");
}

TEST(annotation_without_the_files_still_has_lines_and_addresses)
{
    const char *report = squeezed(report_text(known_profile(), "annotate", PT_REPORT_DEFAULTS));

    CHECK_CONTAINS(report, " app next\n");
    CHECK_CONTAINS(report, "instructions late");
    CHECK_CONTAINS(report, "-- /src/app.c\n40.0% 400ms 40.0% 400ms 400 0 0.00 20\n");
    CHECK_CONTAINS(report, text(" 20 %x\n", g_str_hash("parse|next")));
    report = report_text(known_profile(), "annotate", options_for(0, "add"));
    CHECK_CONTAINS(report, "add(int)");
    CHECK_CONTAINS(report, "add(double)");
}

TEST(folded_merges_equal_lines_and_sorts_them)
{
    CHECK_TEXT(report_text(known_profile(), "folded", PT_REPORT_DEFAULTS),
               "[truncated];walk 50000000\n"
               "main;add(double) 30000000\n"
               "main;add(int) 120000000\n"
               "main;parse;next 400000000\n"
               "main;walk;walk;walk 200000000\n"
               "work;memcpy 200000000\n");
}

TEST(folded_spells_out_only_the_overloads_that_would_share_a_line)
{
    struct pt_profile *profile = blank_profile();

    add_time(profile, "early>add(int)", 1);
    add_time(profile, "main>add(int)>leaf", 2);
    add_time(profile, "main>add(long)>leaf", 3);
    add_time(profile, "main>put(int)>put(long)", 4);
    CHECK_TEXT(report_text(profile, "folded", options_for(SAMPLES, NULL)),
               "early;add(int) 1\nmain;add(int);leaf 2\nmain;add(long);leaf 3\nmain;put;put 4\n");
}

TEST(folded_heeds_metric_function_thread_and_time)
{
    struct pt_profile *profile = known_profile();
    struct pt_report_options options = options_for(SAMPLES, NULL);

    CHECK_TEXT(report_text(profile, "folded", options_for(FAULTS, NULL)), "work;memcpy 2500\n");
    CHECK_TEXT(report_text(profile, "folded", options_for(OFF_CPU, NULL)),
               "[no stack] 700000000\n");
    CHECK_TEXT(report_text(profile, "folded", options_for(SAMPLES, "parse")),
               "main;parse;next 400\n");
    options.filter.thread_name = "worker";
    CHECK_TEXT(report_text(profile, "folded", options), "work;memcpy 200\n");
    options.filter = PT_FILTER_ALL;
    options.filter.from = START + PT_SECOND / 2;
    options.per_thread = true;
    CHECK_TEXT(report_text(profile, "folded", options), "worker [41];work;memcpy 200\n");
}

TEST(names_cannot_break_a_line_or_a_terminal)
{
    struct pt_profile *profile = blank_profile();

    add_named(profile, "a;b\nc\033[2J%n");
    add_named(profile, "a:b?c?[2J%n");
    CHECK_TEXT(report_text(profile, "folded", options_for(SAMPLES, NULL)), "a:b?c?[2J%n 20\n");
    CHECK_CONTAINS(flat(profile, PT_REPORT_DEFAULTS), " a;b?c?[2J%n\n");
}

TEST(wrong_choices_are_refused_with_the_right_ones)
{
    struct pt_profile *profile = known_profile();
    const struct pt_report_format *format;
    uint32_t metric;
    g_autoptr(pt_error) no_format = pt_report_find_format("xml", &format);
    g_autoptr(pt_error) no_metric = pt_report_find_metric(profile, "cycles", &metric);

    REQUIRE(no_format && no_metric);
    CHECK_CONTAINS(no_format->remedy, "flat, graph, json");
    CHECK_TEXT(no_metric->remedy, "choose from cpu-clock, samples, faults, off-cpu, rate");
    CHECK_TEXT(report_refusal(profile, "graph", options_for(0, "MemCopy"))->remedy,
               "did you mean memcpy?");
    CHECK_CONTAINS(report_refusal(profile, "flat", options_for(0, "zzzzzz"))->remedy, "flat");
    for (const char *const *name = ARGV("folded", "pprof"); *name; name++)
        CHECK_CONTAINS(report_refusal(profile, *name, options_for(FAULT_RATE, NULL))->cause,
                       "'rate' is a derived metric");
}

TEST(every_format_takes_an_empty_profile)
{
    g_autoptr(pt_profile) bare = pt_profile_create();
    struct pt_report_options options = PT_REPORT_DEFAULTS;

    for (const struct pt_report_format *format = pt_report_formats; format->name; format++) {
        for (int split = 0; split < 2; split++) {
            options.per_thread = split;
            report_file(bare, format->name, options);
            report_file(blank_profile(), format->name, options);
        }
    }
    CHECK_CONTAINS(flat(bare, options), "No samples.");
    CHECK_TEXT(report_text(blank_profile(), "folded", options), "");
}

static void check_write_fails(const struct pt_report_format *format, FILE *out, const char *cause)
{
    REQUIRE(out);

    g_autoptr(pt_error) error = pt_report_write(format, known_profile(), &PT_REPORT_DEFAULTS, out);

    fclose(out);
    REQUIRE_THAT(error, "%s noticed nothing", format->name);
    CHECK_CONTAINS(error->cause, cause);
}

TEST(a_full_disk_and_a_closed_pipe_are_errors)
{
    signal(SIGPIPE, SIG_IGN);
    for (const struct pt_report_format *format = pt_report_formats; format->name; format++) {
        int ends[2];

        REQUIRE(pipe(ends) == 0);
        close(ends[0]);
        check_write_fails(format, fdopen(ends[1], "w"), "Broken pipe");
        check_write_fails(format, fopen("/dev/full", "we"), "No space left");
    }
}

TEST(what_says_nothing_about_the_ranking_is_left_out)
{
    struct pt_profile *profile = known_profile();
    struct pt_metric waits = {"lock-wait", .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS};
    uint32_t id;

    REQUIRE_OK(pt_profile_put_metric(profile, &waits, &id));
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_INFO, "lock waits are polled", ""});
    CHECK(!strstr(flat(profile, PT_REPORT_DEFAULTS), "lock-wait"));
    CHECK(!strstr(flat(profile, PT_REPORT_DEFAULTS), "are polled"));
    CHECK_CONTAINS(flat(profile, options_for(id, NULL)), "\nlock-wait: 0\n");
    CHECK_CONTAINS(flat(profile, options_for(id, NULL)), "\nNote lock waits are polled\n");
    add_samples(profile, 1, (struct pt_sample){.metric = id, .value = PT_MILLISECOND});
    CHECK_CONTAINS(flat(profile, PT_REPORT_DEFAULTS), "\nNote lock waits are polled\n");
}

TEST(cpu_time_that_was_not_sampled_does_not_pass_for_waiting)
{
    CHECK_CONTAINS(flat(known_profile(), options_for(OFF_CPU, NULL)),
                   "\n250ms of CPU [not sampled]\n");
}

TEST(a_line_of_a_script_gets_the_time_of_its_hidden_interpreter)
{
    struct pt_profile *profile = blank_profile();
    struct pt_report_options options = options_for(CPU_CLOCK, "total");
    struct pt_image image = {PT_MODULE_LOGICAL, .name = "a.py"};
    struct pt_function script = {pt_profile_intern_image(profile, &image), .name = "total"};
    struct pt_function helper = {script.image, .name = "add", .flags = PT_FUNCTION_GLUE};
    struct pt_frame outer = {pt_profile_intern_function(profile, &script), 7, "/src/a.py"};
    struct pt_frame inner = {pt_profile_intern_function(profile, &helper), 0, ""};
    uint32_t line =
        pt_profile_intern_context(profile, 0, pt_profile_intern_logical(profile, &outer));

    add_samples(profile, 10, (struct pt_sample){.context = line});
    add_samples(profile, 30,
                (struct pt_sample){.context = pt_profile_intern_context(
                                       profile, line, pt_profile_intern_logical(profile, &inner))});
    pt_profile_intern_note(profile,
                           &(struct pt_note){PT_NOTE_INFO, "it is stripped", "use --hide-glue"});

    const char *report = squeezed(report_text(profile, "annotate", options));
    CHECK_CONTAINS(report, "a.py\n25.0% 10.0ms 100.0% 40.0ms ");
    CHECK_CONTAINS(report, "it is stripped");
    options.filter.hide_glue = true;
    report = squeezed(report_text(profile, "annotate", options));
    CHECK_CONTAINS(report, "a.py\n100.0% 40.0ms 100.0% 40.0ms ");
    CHECK(!strstr(report, "it is stripped"));
}

TEST(long_command_lines_keep_what_tells_them_apart)
{
    struct pt_profile *profile = blank_profile();
    struct pt_report_options options = PT_REPORT_DEFAULTS;
    g_autofree char *flag = g_strnfill(200, 'x');
    const char *const commands[][2] = {{"cc1", text("/lib/cc1 -%s a.c -O2 -o a.s", flag)},
                                       {"cc1", text("/lib/cc1 -%s aa.c -O2 -o aa.s", flag)},
                                       {"ld", text("/bin/ld -%s -o app", flag)}};

    for (uint32_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        struct pt_process process = {
            .pid = 70 + i, .rank = PT_NONE, .name = commands[i][0], .command = commands[i][1]};
        struct pt_thread thread = {.process = pt_profile_put_process(profile, PT_NONE, &process),
                                   .tid = process.pid,
                                   .name = process.name};

        add_samples(profile, 1,
                    (struct pt_sample){.thread = pt_profile_put_thread(profile, PT_NONE, &thread),
                                       .context = stack(profile, "main")});
    }
    options.per_program = true;

    const char *report = flat(profile, options);
    CHECK_CONTAINS(report, " 70 ... a.c ... a.s\n");
    CHECK_CONTAINS(report, " 71 ... aa.c ... aa.s\n");
    CHECK_CONTAINS(report, text(" 72 /bin/ld -%.51s...%.53s -o app\n", flag, flag));
}
