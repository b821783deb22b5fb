/* The flame graphs of report and diff, as files and in a browser. */
#include "src/report/diff.h"
#include "tests/report/browser.h"
#include "tests/report/timed_profile.h"

static const char *frame(const char *name)
{
    return text("g[data-name=\"%s\"] rect", name);
}

static double measure(struct browser *browser, const char *name, const char *side)
{
    return strtod(
        browser_ask(browser, text("document.querySelector('%s').getBoundingClientRect().%s",
                                  frame(name), side)),
        NULL);
}

static double share(struct browser *browser, const char *name)
{
    return measure(browser, name, "width") / measure(browser, "[all]", "width");
}

static const char *status(struct browser *browser)
{
    return browser_ask(browser, "document.querySelector('.status').textContent");
}

TEST(the_picture_needs_no_script)
{
    const char *svg = report_text(known_profile(), "svg", PT_REPORT_DEFAULTS);

    CHECK_CONTAINS(
        svg,
        "<title>main in app: 750ms (75.00%)</title><rect x=\"69.00\" y=\"109\" width=\"885.00\"");
    CHECK_CONTAINS(svg, ">add(int)</text>");
    CHECK_CONTAINS(svg, "cpu-clock: 1.00s. Samples cover 80% of the CPU time. Lost records: 7.");
}

TEST(options_choose_what_is_drawn)
{
    struct pt_profile *profile = known_profile();
    struct pt_report_options options = options_for(CPU_CLOCK, "walk");
    const char *svg = report_text(profile, "svg", options);

    CHECK_CONTAINS(svg, "main in app: 200ms (80.00%)");
    CHECK(!strstr(svg, "parse"));
    CHECK_CONTAINS(report_text(profile, "svg", options_for(FAULTS, NULL)),
                   "memcpy in libc.so.6: 2.50k (100.00%)");
    options = PT_REPORT_DEFAULTS;
    options.per_thread = true;
    CHECK_CONTAINS(report_text(profile, "svg", options), "worker [41]: 200ms (20.00%)");
    options.filter.from = START + PT_SECOND / 2;
    CHECK_CONTAINS(report_text(profile, "svg", options), "worker [41]: 200ms (100.00%)");
}

TEST(many_narrow_frames_are_left_out_and_it_says_so)
{
    struct pt_profile *profile = blank_profile();

    for (int i = 0; i < 6000; i++)
        add_time(profile, text("main>f%d>leaf", i), 1);
    add_time(profile, "main>wide", 2000);

    const char *svg = report_text(profile, "svg", PT_REPORT_DEFAULTS);
    CHECK(strlen(svg) < 20000);
    CHECK_CONTAINS(svg, "The narrowest frames are left out.");
    CHECK_CONTAINS(svg, "wide in app: 2.00s (25.00%)");
}

TEST(a_browser_zooms_searches_and_shows_it_as_an_image)
{
    struct pt_profile *profile = known_profile();

    add_named(profile, ODD_NAME);

    const char *path = report_file(profile, "svg", PT_REPORT_DEFAULTS);
    struct browser *browser = browser_open(path);

    CHECK_TEXT(browser_ask(browser, "document.querySelectorAll('parsererror, b').length"), "0");
    CHECK_TEXT(browser_ask(browser, "document.querySelector('g[data-name*=script]').dataset.name"),
               "</script>]]><b a=\"'\\\">&amp;%n?");
    CHECK_NEAR(share(browser, "parse"), 400 / 1010.0, 0.002);
    browser_click(browser, frame("main"), 0.5, 5);
    CHECK_NEAR(share(browser, "parse"), 400 / 750.0, 0.002);
    CHECK_NEAR(share(browser, "work"), 0, 0);
    browser_press(browser, "ArrowDown", 40);
    browser_press(browser, "Enter", 13);
    CHECK_NEAR(share(browser, "parse"), 1, 0.002);
    browser_press(browser, "Escape", 27);
    CHECK_NEAR(share(browser, "work"), 200 / 1010.0, 0.002);
    browser_press(browser, "/", 191);
    browser_type(browser, "/^walk$/");
    CHECK_TEXT(status(browser), "24.8% match");

    browser_ask(browser, "(window.picture = new Image()).src = location.href");
    WAIT_UNTIL(!strcmp(browser_ask(browser, "picture.complete"), "true"));
    CHECK_TEXT(browser_ask(browser, "picture.naturalWidth"), "1200");
}

static const char *compared(enum pt_diff_format format, const char *name)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();
    FILE *out = fopen(scratch(name), "we");

    add_time(before, "main>removed", 200);
    add_time(before, "main>slower", 200);
    add_time(before, "main>steady", 390);
    add_time(after, "main>steady", 410);
    add_time(after, "main>slower", 590);
    add_named(after, ODD_NAME);
    REQUIRE(out);
    REQUIRE_OK(pt_diff_write(&(struct pt_diff_side){before, PT_FILTER_ALL, "<b>old"},
                             &(struct pt_diff_side){after, PT_FILTER_ALL, "new"},
                             &(struct pt_diff_options){.format = format}, out));
    fclose(out);
    return scratch(name);
}

TEST(a_comparison_colours_only_real_changes)
{
    const char *svg = file_text(compared(PT_DIFF_SVG, "diff.svg"));

    for (const char *const *pattern =
             ARGV("slower in app: 200ms to 590ms .\\+195%.<.*fill=\"#ff",
                  "removed in app: 200ms to 0 .gone.<.*fill=\"#....ff",
                  "steady in app: 390ms to 410ms .\\+5%, noise.<.*fill=\"#dddddd");
         *pattern; pattern++)
        CHECK_THAT(g_regex_match_simple(*pattern, svg, 0, 0), "no %s in\n%s", *pattern, svg);
}

TEST(the_page_of_a_comparison_has_the_graph_and_the_tables)
{
    struct browser *browser = browser_open(compared(PT_DIFF_HTML, "diff.html"));

    CHECK_TEXT(browser_ask(browser, "document.querySelectorAll('b').length"), "0");
    CHECK_CONTAINS(squeezed(browser_text(browser, "pre")), "changed app slower");
    CHECK_NEAR(share(browser, "removed"), 200 / 1800.0, 0.002);
    browser_click(browser, frame("removed"), 0.5, 5);
    CHECK_NEAR(share(browser, "removed"), 1, 0.002);
    CHECK_TEXT(status(browser), "removed in app: 200ms to 0 (gone)");
}
