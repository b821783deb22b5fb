/* The page as its reader works it, with a real mouse and keyboard. */
#include "tests/report/page.h"

#define HOSTILE "</script><img src=x onerror=\"document.title='taken'\">"

enum {
    KEY_BACKSPACE = 8,
    KEY_TAB = 9,
    KEY_ENTER = 13,
    KEY_ESCAPE = 27,
    KEY_LEFT = 37,
    KEY_UP,
    KEY_RIGHT,
    KEY_DOWN,
    KEY_SLASH = 191
};

/* The middle of a level of the flame graph, in pixels from its top. */
static int level(int depth)
{
    return 20 * depth + 10;
}

static const char *zoomed(struct browser *page)
{
    return browser_text(page, "#zoom");
}

static double number(struct browser *page, const char *expression)
{
    return strtod(browser_ask(page, expression), NULL);
}

static const char *colour_at(struct browser *page, double across, int depth)
{
    return browser_ask(page,
                       text("flame.getContext('2d').getImageData(flame.width * %f, %d, 1, 1).data",
                            across, level(depth)));
}

static void show(struct browser *page, const struct pt_profile *profile,
                 struct pt_report_options options)
{
    browser_visit(page, report_file(profile, "html", options));
}

static void click(struct browser *page, const char *selector)
{
    browser_click(page, selector, 0.5, 5);
}

static void search(struct browser *page, const char *query)
{
    click(page, "#title");
    browser_press(page, "/", KEY_SLASH);
    browser_type(page, query);
}

static void check_zooming(struct browser *page)
{
    CHECK_CONTAINS(browser_text(page, "#facts"), "80.0% of CPU time sampled");
    CHECK_CONTAINS(browser_text(page, "#findings"), "kernel code is not sampled");
    CHECK_CONTAINS(browser_text(page, "#not-sampled"), "250ms of CPU time");
    CHECK_TEXT(zoomed(page), "[all]: cpu-clock 1.00s, 100.0%");
    browser_click(page, "#flame", 0.4, level(2));
    CHECK_TEXT(zoomed(page), "parse (app): cpu-clock 400ms, 40.0%, self 0");
    browser_click(page, "#flame", 0.98, level(3));
    CHECK_CONTAINS(zoomed(page), "next (app)");
    browser_press(page, "Escape", KEY_ESCAPE);
    click(page, "#split");
    browser_click(page, "#flame", 0.9, level(1));
    CHECK_TEXT(zoomed(page), "worker [41]: cpu-clock 200ms, 20.0%");
    browser_click(page, "#flame", 0.1, level(3));
    CHECK_CONTAINS(zoomed(page), "memcpy (libc.so.6)");
    click(page, "#split");
}

static void travel(struct browser *page, int steps, const char *expected)
{
    browser_ask(page, text("history.go(%d)", steps));
    WAIT_UNTIL(g_str_has_prefix(zoomed(page), expected));
    CHECK_CONTAINS(zoomed(page), browser_ask(page, "metric.value"));
}

static void check_history(struct browser *page)
{
    browser_click(page, "#flame", 0.98, level(2));
    page_set(page, "metric", "faults");
    CHECK_CONTAINS(zoomed(page), "memcpy (libc.so.6): faults 2.50k");
    travel(page, -1, "memcpy (libc.so.6): cpu-clock");
    travel(page, -1, "[all]: cpu-clock");
    travel(page, 1, "memcpy (libc.so.6): cpu-clock");
    travel(page, 1, "memcpy (libc.so.6): faults");
    browser_ask(page, "location.hash = 'zoom=99999&metric=none&threads=x&function=-7&from=9&to=2'");
    WAIT_UNTIL(g_str_has_prefix(zoomed(page), "[all]: cpu-clock"));
}

static void tab_to(struct browser *page, const char *id)
{
    for (int tabs = 0; !g_str_has_prefix(browser_ask(page, "document.activeElement.id"), id);
         tabs++) {
        REQUIRE_THAT(tabs < 40, "Tab never reaches %s", id);
        browser_press(page, "Tab", KEY_TAB);
    }
}

static void check_keyboard(struct browser *page)
{
    show(page, known_profile(), PT_REPORT_DEFAULTS);
    tab_to(page, "viewport");
    browser_press(page, "ArrowDown", KEY_DOWN);
    browser_press(page, "ArrowDown", KEY_DOWN);
    CHECK_CONTAINS(browser_text(page, "#pointed"), "parse (app)");
    browser_press(page, "ArrowRight", KEY_RIGHT);
    browser_press(page, "Enter", KEY_ENTER);
    CHECK_CONTAINS(zoomed(page), "walk (app): cpu-clock 200ms");
    browser_press(page, "Backspace", KEY_BACKSPACE);
    CHECK_CONTAINS(zoomed(page), "main (app)");
    browser_press(page, "ArrowDown", KEY_DOWN);
    browser_press(page, "ArrowLeft", KEY_LEFT);
    CHECK_CONTAINS(browser_text(page, "#pointed"), "add(int)");
    browser_press(page, "ArrowUp", KEY_UP);
    browser_press(page, "c", 'C');
    CHECK_TEXT(browser_text(page, "#function h2 code"), "main");
    tab_to(page, "callees-pick");
    browser_press(page, "Enter", KEY_ENTER);
    CHECK_TEXT(browser_text(page, "#function h2 code"), "parse");
    browser_press(page, "Escape", KEY_ESCAPE);
    browser_press(page, "Escape", KEY_ESCAPE);
    CHECK_CONTAINS(zoomed(page), "[all]");
}

static void check_rows(struct browser *page)
{
    page_pick(page, "functions", "walk");
    CHECK_TEXT(page_rows(page, "callers"), "walk 80.0% 200ms 20.0% 200ms\n"
                                           "main 80.0% 200ms 20.0% 0\n"
                                           "[truncated] 20.0% 50.0ms 5.0% 50.0ms\n");
    CHECK_TEXT(page_rows(page, "callees"), "walk 80.0% 200ms 20.0% 200ms\n");
    page_pick(page, "functions", "[no stack]");
    CHECK_TEXT(browser_text(page, "#nothing"), "[no stack] has no cpu-clock in this profile.");
    CHECK_CONTAINS(zoomed(page), "[all]");
    click(page, "#close");
}

static void check_ratios(struct browser *page)
{
    page_sort(page, "functions", "rate");
    CHECK_TEXT(page_first_name(page, "functions"), "memcpy");
    page_sort(page, "functions", "rate");
    CHECK_TEXT(page_first_name(page, "functions"), "next");
    CHECK_TEXT(browser_text(page, "#functions tr:nth-child(5) .name"), "memcpy");
    page_sort(page, "functions", "Self");
    page_set(page, "metric", "rate");
    CHECK_CONTAINS(browser_text(page, "#colours"),
                   "rate 1.25 or less\n2.50, as in the whole graph\n5.00 or more");
    for (int high = 0; high <= 1; high++) {
        const char *swatch = text("getComputedStyle(document.querySelector('#colours .%s'))"
                                  ".backgroundColor.match(/\\d+/g) + ',255'",
                                  high ? "high" : "low");

        CHECK_TEXT(colour_at(page, high ? 0.98 : 0.5, 2), browser_ask(page, swatch));
    }
    page_set(page, "metric", "cpu-clock");
}

static void check_searching(struct browser *page)
{
    search(page, "WALK");
    CHECK_TEXT(browser_text(page, "#matches"), "1 function, 25.0% of cpu-clock");
    CHECK_TEXT(page_first_name(page, "functions"), "walk");
    CHECK_TEXT(colour_at(page, 0.75, 2), "201,160,255,255");
    CHECK_TEXT(colour_at(page, 0.5, 2), "220,218,213,255");
    browser_prefer(page, "dark");
    WAIT_UNTIL(!strcmp(colour_at(page, 0.75, 2), "125,69,214,255"));
    search(page, "/(/");
    CHECK_CONTAINS(browser_text(page, "#matches"), "Invalid regular expression");
    search(page, "/^(add|mem|.no)/");
    CHECK_TEXT(browser_text(page, "#matches"), "4 functions, 35.0% of cpu-clock");
}

static void check_deep_and_wide(struct browser *page)
{
    struct pt_profile *profile = blank_profile();
    const char *trunk = "main";

    for (int depth = 0; depth < 100; depth++)
        trunk = text("%s>step%d", trunk, depth);
    for (int caller = 0; caller < 194; caller++)
        add_time(profile, text("%s>caller%d>leaf", trunk, caller), 1);
    show(page, profile, PT_REPORT_DEFAULTS);
    browser_ask(page, "flame.closest('[role]').scrollTop = 1000");
    browser_click(page, "#viewport", 0.5, level(1));
    CHECK_CONTAINS(zoomed(page), "step49");
    CHECK(number(page, "flame.closest('[role]').scrollTop") > 0);
    click(page, "#reset");
    CHECK_EQUAL(number(page, "flame.closest('[role]').scrollTop"), 0);
    CHECK_CONTAINS(zoomed(page), "[all]");
    browser_ask(page, "flame.closest('[role]').style.maxHeight = '600px'");
    WAIT_UNTIL(number(page, "flame.height") == 600);
    page_pick(page, "functions", "leaf");
    CHECK_EQUAL(number(page, "document.querySelectorAll('#callers tbody tr').length"), 194);
}

static void check_fits(struct browser *page)
{
    CHECK_EQUAL(number(page, "(e => e.scrollWidth - e.clientWidth)(document.documentElement)"), 0);
    CHECK(
        number(page,
               "Math.min(...[...document.querySelectorAll('td.name')].map(e => e.offsetWidth))") >=
        170);
    CHECK(
        number(page,
               "Math.max(...[...document.querySelectorAll('td.name')].map(e => e.offsetHeight))") <
        36);
}

static void check_widths(struct browser *page)
{
    static const int widths[] = {390, 1920, 1680, 1280};

    show(page, six_counter_profile(), PT_REPORT_DEFAULTS);
    page_pick(page, "functions", "main");
    for (size_t at = 0; at < G_N_ELEMENTS(widths); at++) {
        browser_resize(page, widths[at]);
        for (const char *const *scheme = ARGV("dark", "light"); *scheme; scheme++) {
            browser_prefer(page, *scheme);
            check_fits(page);
        }
        WAIT_UNTIL(!number(page, "flame.width - flame.closest('[role]').clientWidth"));
        click(page, "#tab-threads");
        check_fits(page);
        click(page, "#tab-functions");
    }
}

static void check_threads(struct browser *page)
{
    struct pt_profile *profile = six_counter_profile();
    uint32_t renamed = pt_profile_put_thread(
        profile, PT_NONE, &(struct pt_thread){.tid = 40, "sh", PT_THREAD_RENAMED});
    uint32_t stand_in = pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.name = ""});

    add_samples(profile, 1, (struct pt_sample){.thread = renamed});
    add_samples(profile, 1, (struct pt_sample){.thread = stand_in});
    for (uint32_t thread = 0; thread < 4; thread++)
        add_samples(profile, 1,
                    (struct pt_sample){
                        .metric = OFF_CPU, .thread = thread, .value = (thread + 1) * PT_SECOND});
    show(page, profile, options_for(OFF_CPU, NULL));
    click(page, "#tab-threads");
    CHECK_TEXT(page_rows(page, "thread-list"),
               "cc1 70.0% 7.00s 2 processes, 2 threads\n"
               "cc1 (process 51) 40.0% 4.00s 1 thread\n"
               "cc1 [51] 40.0% 4.00s\n"
               "cc1 (process 50) 30.0% 3.00s 1 thread cc1 <b>a.c</b>\n"
               "cc1 [50] 30.0% 3.00s\n"
               "app 30.0% 3.00s 2 threads\n"
               "worker [41] 20.0% 2.00s\n"
               "app [40] 10.0% 1.00s\n"
               "sh [40] 0.0% 0\n");
    CHECK_CONTAINS(browser_text(page, "#facts"), "Programs: ");
}

static void check_long_commands(struct browser *page)
{
    struct pt_profile *profile = blank_profile();
    const char *height = "document.querySelector('td.command details').offsetHeight";
    g_autofree char *flag = g_strnfill(1000, 'x');

    for (uint32_t pid = 50; pid <= 51; pid++) {
        struct pt_process process = {pid, PT_NONE, .name = "cc1",
                                     .command = text("cc1 -%s %u.c", flag, pid)};
        struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process), pid,
                                   .name = "cc1"};

        add_samples(profile, pid,
                    (struct pt_sample){.thread = pt_profile_put_thread(profile, PT_NONE, &thread),
                                       .context = stack(profile, "main")});
    }
    show(page, profile, PT_REPORT_DEFAULTS);
    click(page, "#tab-threads");
    CHECK_TEXT(browser_text(page, "td.command summary"), "\u2026 51.c");
    CHECK(number(page, height) < 30);
    click(page, "td.command summary");
    CHECK(number(page, height) > 60);
}

static uint32_t add_agent_time(struct pt_profile *profile, const char *name)
{
    return add_page_metric(
        profile, (struct pt_metric){name, .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS});
}

static void check_locks(struct browser *page)
{
    struct pt_profile *profile = known_profile();
    uint32_t wait = add_agent_time(profile, "lock-wait"),
             blame = add_agent_time(profile, "lock-blame");
    uint32_t lock = pt_profile_intern_datum(profile, &(struct pt_datum){"index_lock", "app"});
    struct pt_sample sample = {
        .metric = wait, .datum = lock, .context = stack(profile, "work>find>libc.so.6!lock")};

    add_samples(profile, 400, sample);
    sample.metric = blame;
    add_samples(profile, 100, sample);
    sample.context = stack(profile, "main>rebuild>libc.so.6!nanosleep");
    add_samples(profile, 300, sample);
    sample.datum = pt_profile_intern_datum(profile, &(struct pt_datum){"log_lock", "app"});
    sample.metric = wait;
    add_samples(profile, 100, sample);

    show(page, profile, PT_REPORT_DEFAULTS);
    CHECK_TEXT(
        browser_text(page, "#worst-lock"),
        "Locks: threads waited 400ms for index_lock. It was held in rebuild for 75.0% of that.");
    click(page, "#tab-waiting");
    CHECK_TEXT(page_rows(page, "locks"),
               "index_lock rebuild 80.0% 400ms app\nlog_lock 20.0% 100ms app\n");
    CHECK_TEXT(page_rows(page, "holders"), "rebuild 75.0% 300ms\nfind 25.0% 100ms\n");
    CHECK_TEXT(page_rows(page, "off-cpu"), "[no stack] 100.0% 700ms 100.0% 700ms\n");
    page_pick(page, "locks", "log_lock");
    CHECK_TEXT(page_rows(page, "waiters"), "rebuild 100.0% 100ms\n");
    show(page, profile, options_for(blame, NULL));
    CHECK_CONTAINS(browser_text(page, "#view tbody tr"), "index_lock");
    CHECK_CONTAINS(browser_text(page, "#view tbody tr"), "rebuild");
}

static void check_exact_calls(struct browser *page)
{
    struct pt_profile *profile = known_profile();
    struct pt_report_options options = PT_REPORT_DEFAULTS;
    struct pt_sample sample = {.value = 1234567, .context = stack(profile, "main>a<b")};

    sample.metric = add_page_metric(profile, (struct pt_metric){"calls", .kind = PT_METRIC_AGENT});
    add_samples(profile, 1, sample);
    sample.metric = add_agent_time(profile, "elapsed");
    sample.value = 3 * PT_MILLISECOND;
    add_samples(profile, 2, sample);
    sample.context = stack(profile, "main");
    add_samples(profile, 1, sample);
    REQUIRE_OK(pt_report_choose_metric(pt_report_formats, profile, NULL, &options));
    show(page, profile, options);
    CHECK_TEXT(browser_ask(page, "view.firstChild.id"), "table");
    CHECK_CONTAINS(page_rows(page, "functions"), "a<b 66.7% 6.00ms 66.7% 6.00ms 0 1234567 ");
    CHECK_CONTAINS(page_rows(page, "functions"), "main 33.3% 3.00ms 100.0% 9.00ms 6.00ms 0 ");
    CHECK(!strstr(page_rows(page, "functions"), "parse"));
    page_pick(page, "functions", "main");
    CHECK_TEXT(page_rows(page, "callees"), "a<b 66.7% 6.00ms 66.7% 6.00ms 0 1234567\n");
}

static void check_data_and_branches(struct browser *page)
{
    struct pt_profile *profile = known_profile();
    struct pt_sample branch = {.time = START,
                               .value = 25,
                               .count = 100,
                               .context = stack(profile, "parse"),
                               .other_context = stack(profile, "walk")};

    pt_profile_append(profile, PT_LOG_BRANCHES, &branch);
    show(page, profile, options_for(FAULTS, NULL));
    click(page, "#tab-data");
    CHECK_CONTAINS(page_rows(page, "view"), "table 100.0% 2.50k");
    click(page, "#tab-branches");
    CHECK_CONTAINS(browser_text(page, "#view"), "100 branch records, 25 mispredicted (25.0%)");
    CHECK_CONTAINS(page_rows(page, "view"), "parse 25 25.0% 100");
    page_set(page, "threads", "worker [41]");
    CHECK_CONTAINS(browser_text(page, ".whole-run"), "of the whole report");
    click(page, "#tab-data");
    CHECK_CONTAINS(browser_text(page, "#view > :first-child"), "of the whole report");
    click(page, "#tab-functions");
    page_set(page, "metric", "cpu-clock");
    click(page, "#functions td");
    CHECK_CONTAINS(browser_text(page, "#source > :first-child"), "of the whole report");
}

static void check_markup_stays_text(struct browser *page)
{
    struct pt_profile *profile = blank_profile();
    struct pt_image image = {PT_MODULE_LOGICAL, .name = "<b>"};
    struct pt_function function = {pt_profile_intern_image(profile, &image), .name = HOSTILE};
    struct pt_frame frame = {pt_profile_intern_function(profile, &function), 2, scratch("a.rb")};
    uint32_t location = pt_profile_intern_logical(profile, &frame);

    REQUIRE(g_file_set_contents(frame.file, "def f\n" HOSTILE "\nend\n", -1, NULL));
    add_samples(profile, 30,
                (struct pt_sample){.context = pt_profile_intern_context(profile, 0, location)});
    add_named(profile, "<!--<script>");
    pt_profile_put_fact(profile, "command", "</title><b>");
    pt_profile_put_thread(profile, MAIN_THREAD, &(struct pt_thread){.tid = 40, .name = HOSTILE});
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, HOSTILE, HOSTILE});
    show(page, profile, PT_REPORT_DEFAULTS);
    CHECK_TEXT(page_first_name(page, "functions"), HOSTILE);
    CHECK_TEXT(browser_text(page, "#functions tr:nth-child(2) .name"), "<!--<script>");
    click(page, "#functions td");
    CHECK_CONTAINS(page_rows(page, "source"), "1 def f\n75.0% 30.0ms 75.0% 30.0ms 2 " HOSTILE "\n");
    for (const char *const *view = ARGV("#tab-functions", "#tab-threads"); *view; view++) {
        click(page, *view);
        CHECK_EQUAL(number(page, "document.querySelectorAll('img, b, [src], [href]').length"), 0);
    }
    CHECK_TEXT(browser_ask(page, "document.title"), "</title><b>");
    CHECK_EQUAL(number(page, "performance.getEntriesByType('resource').length"), 0);
    CHECK_CONTAINS(report_text(profile, "html", PT_REPORT_DEFAULTS), "def f");
    CHECK(!strstr(
        report_text(profile, "html", (struct pt_report_options){PT_FILTER_ALL, .no_source = true}),
        "def f"));
}

/* One test, because starting a browser costs more than all the rest. */
TEST(a_reader_can_work_every_part_of_the_page)
{
    struct browser *page = browser_open(report_file(known_profile(), "html", PT_REPORT_DEFAULTS));

    check_zooming(page);
    check_history(page);
    check_keyboard(page);
    check_rows(page);
    check_ratios(page);
    check_searching(page);
    check_deep_and_wide(page);
    check_widths(page);
    check_threads(page);
    check_long_commands(page);
    check_locks(page);
    check_exact_calls(page);
    check_data_and_branches(page);
    check_markup_stays_text(page);
    show(page, blank_profile(), PT_REPORT_DEFAULTS);
    CHECK_TEXT(browser_text(page, "#view"), "No samples.");
}
