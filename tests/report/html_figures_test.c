/* The page adds up its figures by itself, and they must be those of the text reports. */
#include "tests/report/page.h"

#define FOLDED_STACKS 28000
#define FOLDED_DEPTH 40
#define FOLDED_FUNCTIONS 90

/* The rows of the flat report's table of functions, with the name moved to the front. */
static const char *flat_rows(const struct pt_profile *profile, struct pt_report_options options)
{
    const char *table = strstr(squeezed(report_text(profile, "flat", options)), "Functions by");
    g_autoptr(GString) rows = g_string_new(NULL);

    REQUIRE(table);

    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    for (char **line = lines + 2; **line; line++) {
        const char *name = strrchr(*line, ' ');

        g_string_append_printf(rows, "%s %.*s\n", name + 1, (int)(name - *line), *line);
    }
    return text("%s", rows->str);
}

static void check_each_metric(struct browser *page, const struct pt_profile *profile,
                              struct pt_filter filter)
{
    for (const char *const *name = ARGV("cpu-clock", "samples", "wall", "IPC", "capped", "late");
         *name; name++) {
        struct pt_report_options options = {filter,
                                            .metric = pt_profile_find_metric(profile, *name)};

        page_set(page, "metric", *name);
        CHECK_TEXT(page_rows(page, "functions"), flat_rows(profile, options));
    }
    page_set(page, "metric", "cpu-clock");
}

static void check_threads_and_time(struct browser *page, const struct pt_profile *profile)
{
    struct pt_filter filter = PT_FILTER_ALL;

    check_each_metric(page, profile, filter);
    browser_drag(page, "#timeline", 0.5525, 0.8975, 20);
    CHECK_TEXT(browser_ask(page, "[from.value, to.value]"), "1.1,1.8");
    filter.from = START + 1100 * PT_MILLISECOND;
    filter.to = START + 1800 * PT_MILLISECOND;
    check_each_metric(page, profile, filter);

    browser_click(page, "#tab-threads", 0.5, 5);
    page_pick(page, "thread-list", "cc1");
    filter.thread_name = "cc1";
    check_each_metric(page, profile, filter);

    page_set(page, "from", "0.304");
    CHECK_TEXT(browser_ask(page, "from.value"), "0.3");
    page_set(page, "threads", "cc1 (process 51)");
    filter.from = START + 300 * PT_MILLISECOND;
    filter.thread_name = "51";
    check_each_metric(page, profile, filter);
}

/* The graph report's lines start with Self%, Self, Total% and Total. */
static void check_calls(struct browser *page, const struct pt_profile *profile)
{
    const char *function = "storage::Table::lookup_1";
    const char *graph = squeezed(report_text(profile, "graph", options_for(0, function)));

    browser_visit(page, report_file(profile, "html", PT_REPORT_DEFAULTS));
    page_pick(page, "functions", function);
    for (int callees = 0; callees <= 1; callees++) {
        const char *relation = callees ? " calls " : " from ";
        g_auto(GStrv) rows = g_strsplit(page_rows(page, callees ? "callees" : "callers"), "\n", -1);
        g_auto(GStrv) pieces =
            g_strsplit(strstr(graph, "Functions by"), text(" app%s", relation), -1);

        CHECK(g_strv_length(rows) > 20);
        CHECK_EQUAL(g_strv_length(rows), g_strv_length(pieces));
        for (char **row = rows; **row; row++) {
            g_auto(GStrv) cells = g_strsplit(*row, " ", -1);
            const char *pattern = text("^\\S+ \\Q%s %s %s\\E .*%s%s$", cells[4], cells[3], cells[2],
                                       relation, cells[0]);

            CHECK_THAT(g_regex_match_simple(pattern, graph, G_REGEX_MULTILINE, 0), "%s in %s", *row,
                       graph);
        }
    }
}

static void check_options(struct browser *page, const struct pt_profile *profile)
{
    struct pt_report_options options = {PT_FILTER_ALL, .limit = 3};

    options.filter.from = START + 505 * PT_MILLISECOND;
    options.filter.thread_name = "worker";
    browser_visit(page, report_file(profile, "html", options));
    CHECK_TEXT(page_rows(page, "functions"), flat_rows(profile, options));
    CHECK_CONTAINS(browser_text(page, "#functions .more"), "The first 3 of 41.");

    /* Ten other names begin with this one. */
    options = options_for(CPU_CLOCK, "storage::Table::lookup_1");
    browser_visit(page, report_file(profile, "html", options));
    CHECK_TEXT(page_rows(page, "functions"), flat_rows(profile, options));
    CHECK_TEXT(browser_text(page, "#function h2 code"), options.function);
    browser_click(page, "#show-all", 0.5, 5);
    CHECK_TEXT(page_rows(page, "functions"), flat_rows(profile, PT_REPORT_DEFAULTS));
}

/* printf rounds an exact half to the even digit, and JavaScript does not. */
static void check_rounding(struct browser *page)
{
    struct pt_profile *profile = blank_profile();

    add_time(profile, "a", 1125);
    add_time(profile, "b", 1375);
    add_time(profile, "c", 7500);
    add_samples(
        profile, 1,
        (struct pt_sample){.metric = FAULTS, .value = 1125, .context = stack(profile, "a")});
    browser_visit(page, report_file(profile, "html", PT_REPORT_DEFAULTS));
    CHECK_CONTAINS(page_rows(page, "functions"), "a 11.2% 1.12s");
    CHECK_TEXT(page_rows(page, "functions"), flat_rows(profile, PT_REPORT_DEFAULTS));
}

static struct pt_profile *too_large_profile(void)
{
    struct pt_profile *profile = blank_profile();
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    uint32_t locations[FOLDED_FUNCTIONS];

    for (int at = 0; at < FOLDED_FUNCTIONS; at++)
        locations[at] = pt_profile_context(profile, stack(profile, text("f%d", at)))->location;
    for (uint32_t at = 0; at < FOLDED_STACKS; at++) {
        struct pt_sample sample = {.thread = at % 2};

        for (int depth = 0; depth < FOLDED_DEPTH; depth++)
            sample.context = pt_profile_intern_context(
                profile, sample.context, locations[g_rand_int_range(dice, 0, FOLDED_FUNCTIONS)]);
        add_samples(profile, 1, sample);
    }
    add_time(profile, "main>hot>leaf", 1000);
    return profile;
}

static void check_folding(struct browser *page)
{
    struct pt_profile *profile = too_large_profile();
    const char *path = report_file(profile, "html", PT_REPORT_DEFAULTS);

    CHECK(strlen(file_text(path)) < 1000000);
    browser_visit(page, path);
    CHECK_CONTAINS(browser_text(page, "#folded"), "folded into [folded stacks]");
    CHECK_TEXT(page_rows(page, "functions"), flat_rows(profile, PT_REPORT_DEFAULTS));
    page_pick(page, "functions", "leaf");
    CHECK_CONTAINS(page_rows(page, "callers"), "hot \u2265 100.0% \u2265 1.00s");
    page_set(page, "threads", "app [40]");
    CHECK_CONTAINS(page_rows(page, "functions"), "leaf 6.7% 1.00s \u2265 6.7% \u2265 1.00s");
}

/* One test, because starting a browser costs more than all the rest. */
TEST(the_page_has_the_figures_of_the_text_reports)
{
    struct pt_profile *profile = six_counter_profile();
    struct browser *page = browser_open(report_file(profile, "html", PT_REPORT_DEFAULTS));

    check_threads_and_time(page, profile);
    check_calls(page, profile);
    check_options(page, profile);
    check_rounding(page);
    check_folding(page);
}
