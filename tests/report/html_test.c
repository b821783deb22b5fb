#include "tests/report/browser.h"
#include "tests/report/fixture.h"

enum {
    KEY_ESCAPE = 27,
    KEY_DOWN = 40,
    KEY_SLASH = 191
};

/* The middle of a row of the flame graph, in pixels from its top. */
static int row(int depth)
{
    return 20 * depth + 10;
}

static const char *first_function(struct browser *page)
{
    return browser_text(page, "#rows .name");
}

static const char *colour_at(struct browser *page, double across, int depth)
{
    return browser_ask(page, text("(c => c.getContext('2d').getImageData(c.width * %f, %d, 1, 1)"
                                  ".data)(document.querySelector('canvas'))",
                                  across, row(depth)));
}

static void search(struct browser *page, const char *query)
{
    browser_click(page, "#title", 0.9, 5);
    browser_press(page, "/", KEY_SLASH);
    browser_type(page, query);
}

static void check_zooming(struct browser *page)
{
    CHECK_CONTAINS(browser_text(page, "#zoom"), "[all]: cpu-clock 1.00s, 100.0%");
    browser_click(page, "#flame", 0.4, row(2));
    CHECK_TEXT(browser_text(page, "#zoom"), "parse (app): cpu-clock 400ms, 40.0%, self 0");
    browser_click(page, "#flame", 0.98, row(3));
    CHECK_CONTAINS(browser_text(page, "#zoom"), "next (app)");
    browser_press(page, "Escape", KEY_ESCAPE);
    browser_click(page, "#flame", 0.98, row(2));
    CHECK_CONTAINS(browser_text(page, "#zoom"), "memcpy (libc.so.6)");
    browser_click(page, "#rows tr:nth-child(2)", 0.5, 5);
    CHECK_CONTAINS(browser_text(page, "#zoom"), "walk (app): cpu-clock 200ms");
    browser_click(page, "#reset", 0.5, 5);
    CHECK_CONTAINS(browser_text(page, "#zoom"), "[all]");
}

static void check_sorting(struct browser *page)
{
    CHECK_TEXT(first_function(page), "next");
    browser_click(page, "th:nth-child(4) button", 0.5, 5);
    CHECK_TEXT(first_function(page), "main");
    browser_click(page, "th:nth-child(4) button", 0.5, 5);
    CHECK_TEXT(first_function(page), "[no stack]");
    browser_click(page, "th:nth-child(2) button", 0.5, 5);
}

static void check_searching(struct browser *page)
{
    search(page, "WALK");
    CHECK_TEXT(browser_text(page, "#matches"), "1 function, 25.0% of cpu-clock");
    CHECK_TEXT(first_function(page), "walk");
    CHECK_TEXT(colour_at(page, 0.75, 2), "201,160,255,255");
    CHECK_TEXT(colour_at(page, 0.5, 2), "220,218,213,255");
    browser_prefer_dark(page);
    WAIT_UNTIL(!strcmp(colour_at(page, 0.75, 2), "125,69,214,255"));
    search(page, "/(/");
    CHECK_CONTAINS(browser_text(page, "#matches"), "Invalid regular expression");
    search(page, "/^(add|mem|.no)/");
    CHECK_TEXT(browser_text(page, "#matches"), "4 functions, 35.0% of cpu-clock");
}

static void check_switching(struct browser *page)
{
    browser_ask(page, "document.getElementById('metric').focus()");
    browser_press(page, "ArrowDown", KEY_DOWN);
    browser_press(page, "ArrowDown", KEY_DOWN);
    browser_click(page, "#flame", 0.1, row(2));
    CHECK_CONTAINS(browser_text(page, "#zoom"), "memcpy (libc.so.6): faults 2.50k, 100.0%");
    browser_ask(page, "document.getElementById('metric').focus()");
    browser_press(page, "ArrowDown", KEY_DOWN);
    CHECK_TEXT(first_function(page), "[no stack]");
    CHECK_CONTAINS(browser_text(page, "#zoom"), "[all]: off-cpu 700ms");
    browser_press(page, "ArrowDown", KEY_DOWN);
    CHECK_CONTAINS(browser_text(page, "#zoom"), "rate 2.50");
}

/* One test, because starting a browser costs more than all the rest. */
TEST(the_page_zooms_sorts_searches_and_switches)
{
    struct browser *page = browser_open(report_file(known_profile(), "html", PT_REPORT_DEFAULTS));

    CHECK_CONTAINS(browser_text(page, "#head"), "seen 80.0% of CPU");
    CHECK_TEXT(browser_text(page, "#unseen"), "[not sampled]: 250ms of CPU time");
    check_zooming(page);
    check_sorting(page);
    check_searching(page);
    check_switching(page);
}

/* Five levels give 111,110 nodes. */
static void add_calls(struct pt_profile *profile, uint32_t parent, const uint32_t *locations,
                      int levels)
{
    for (int at = 0; at < 10; at++) {
        uint32_t context = pt_profile_intern_context(profile, parent, locations[at]);

        if (levels > 1)
            add_calls(profile, context, locations, levels - 1);
        else
            add_samples(profile, 1, (struct pt_sample){.context = context, .value = 10});
    }
}

TEST(a_large_page_keeps_markup_in_names_as_text)
{
    const char *hostile = "</script><img src=x onerror=\"document.title='taken'\">";
    struct pt_report_options options = {PT_FILTER_ALL, .per_thread = true};
    struct pt_profile *profile = blank_profile();
    uint32_t locations[10];

    for (int at = 0; at < 10; at++)
        locations[at] = pt_profile_context(profile, stack(profile, text("f%d", at)))->location;
    add_calls(profile, PT_CONTEXT_ROOT, locations, 5);
    add_named(profile, hostile);
    add_named(profile, "<!--<script>");
    pt_profile_put_fact(profile, "command", "</title><b>");

    struct browser *page = browser_open(report_file(profile, "html", options));

    CHECK_TEXT(first_function(page), hostile);
    CHECK_TEXT(browser_text(page, "#rows tr:nth-child(2) .name"), "<!--<script>");
    CHECK_TEXT(browser_ask(page, "document.title"), "</title><b>");
    CHECK_TEXT(browser_ask(page, "document.querySelectorAll('img, b, [src], [href]').length"), "0");
    browser_click(page, "#flame", 0.5, row(1));
    CHECK_CONTAINS(browser_text(page, "#zoom"), "app [40]: cpu-clock 21.0ms");
    search(page, "f7");
    /* Of the 100,000 stacks, 100,000 - 9^5 have it, at 10 ns each. */
    CHECK_TEXT(browser_text(page, "#matches"), "1 function, 2.0% of cpu-clock");
}
