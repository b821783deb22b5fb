/* Top-down in each report, from shares that were read at the samples of cycles. */
#include "src/profile/topdown.h"
#include "tests/report/browser.h"
#include "tests/report/fixture.h"

#define FIRST_EVENT 1
#define ALL_SLOTS "(topdown-0 + topdown-1 + topdown-2 + topdown-3)"

static const unsigned retiring[] = {70, 10, 10, 10}, stalled[] = {10, 10, 20, 60};
static const unsigned guessing[] = {20, 50, 20, 10};

static void add_intervals(struct pt_profile *profile, uint32_t count, uint32_t thread,
                          const char *from, const char *to, const unsigned *slots)
{
    struct pt_sample row = {.value = 100, .thread = thread, .context = stack(profile, to)};

    add_samples(profile, count, row);
    row.other_context = stack(profile, from);
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++) {
        row.metric = FIRST_EVENT + share;
        row.value = slots[share];
        add_samples(profile, count, row);
    }
}

static struct pt_profile *topdown_profile(void)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){"cycles", .period = 100}, NULL));
    for (int i = 0; i < 2 * PT_TOPDOWN_LEVEL_1; i++) {
        int share = i % PT_TOPDOWN_LEVEL_1;
        struct pt_metric event = {.name = text("topdown-%d", share)};
        struct pt_metric derived = {pt_topdown_names[share], text("topdown-%d / " ALL_SLOTS, share),
                                    PT_METRIC_DERIVED, .unit = PT_UNIT_PERCENT};

        REQUIRE_OK(pt_profile_put_metric(profile, i == share ? &event : &derived, NULL));
    }
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){40, PT_NONE, .name = "app"});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 40, .name = "app"});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 41, .name = "<b>"});

    /* The two are inlined into one function, and a tenth of the intervals go from one to the other.
     */
    add_intervals(profile, 90, MAIN_THREAD, "main>run|add", "main>run|add", retiring);
    add_intervals(profile, 10, MAIN_THREAD, "main>run|find", "main>run|add", guessing);
    add_intervals(profile, 180, MAIN_THREAD, "main>run|find", "main>run|find", stalled);
    add_intervals(profile, 20, MAIN_THREAD, "main>run|add", "main>run|find", guessing);
    add_intervals(profile, 50, WORKER_THREAD, "work>brief", "work>brief", guessing);
    add_intervals(profile, 50, WORKER_THREAD, "work", "work>brief", guessing);
    return profile;
}

TEST(the_flat_report_has_the_program_its_functions_and_its_threads)
{
    const char *flat = squeezed(report_text(topdown_profile(), "flat", options_for(0, NULL)));

    CHECK_CONTAINS(flat, "Top-down retiring 26.8%, bad-speculation 23.0%, frontend-bound 17.8%,\n"
                         "backend-bound 32.5%\n"
                         "The bottleneck is the back end (32% of slots): try -e cache next.\n");
    CHECK_CONTAINS(flat, "Top-down by function:\n"
                         "Self% Retire Spec Front Back Covers Slots Bottleneck Function\n"
                         "50.0% 10.0% 10.0% 20.0% 60.0% 90.0% RSFFBBBBBB the back end find\n");
    CHECK_CONTAINS(flat, "25.0% 70.0% 10.0% 10.0% 10.0% 90.0% RRRRRRRSFB none add\n");
    CHECK_CONTAINS(flat, "25.0% 50.0% brief\n");
    CHECK_CONTAINS(flat,
                   "25.0% 20.0% 50.0% 20.0% 10.0% 100.0% RRSSSSSFFB bad speculation <b> [41]");
}

TEST(a_caller_gets_the_intervals_between_its_callees)
{
    struct pt_profile *profile = topdown_profile();
    struct pt_report_options options =
        options_for(pt_profile_find_metric(profile, "retiring"), "run");

    /* (90 x 70 + 30 x 20 + 180 x 10) / 300 */
    CHECK_CONTAINS(squeezed(report_text(profile, "flat", options)), "\n29.0% 0 app run\n");
}

TEST(the_page_stacks_the_shares)
{
    struct browser *page =
        browser_open(report_file(topdown_profile(), "html", options_for(0, NULL)));

    CHECK_CONTAINS(browser_text(page, "#bottleneck"), "try -e cache next");
    browser_click(page, "#tab-topdown", 0.5, 5);
    CHECK_CONTAINS(browser_text(page, "#slots"), "backend-bound 32.5%");
    CHECK_CONTAINS(browser_text(page, "#thread-slots"), "<b> [41]");
    CHECK_TEXT(browser_ask(page, "(s => [...s.children].map(part => "
                                 "Math.round(10 * part.offsetWidth / s.offsetWidth)).join())"
                                 "(document.querySelector('#function-slots .stack'))"),
               "1,1,2,6");
    CHECK_CONTAINS(browser_text(page, "#function-slots"), "10.0%\t10.0%\t20.0%\t60.0%\t90.0%");
    CHECK_CONTAINS(browser_text(page, "#function-slots"), "25.0%\t\t\t\t\t\t50.0%");

    /* As in the test above, a caller gets the intervals between its callees. */
    struct pt_profile *profile = topdown_profile();
    browser_visit(page,
                  report_file(profile, "html",
                              options_for(pt_profile_find_metric(profile, "retiring"), "run")));
    CHECK_TEXT(browser_text(page, "#function .facts"), "Total 29.0%");
}

static const char *sentence_for(struct pt_topdown topdown)
{
    return check_defer(g_free, pt_topdown_sentence(&topdown));
}

TEST(the_sentence_follows_the_largest_loss)
{
    CHECK_TEXT(sentence_for((struct pt_topdown){.share = {0.6, 0.1, 0.15, 0.15}}),
               "Nothing stalls much (60% of slots retire): try -e instructions next.");
    CHECK_TEXT(sentence_for((struct pt_topdown){.share = {0.5, 0.1, 0.3, 0.1}}),
               "The bottleneck is the front end (30% of slots): try -e frontend next.");
    CHECK_TEXT(sentence_for((struct pt_topdown){.share = {0.4, 0.4, 0.1, 0.1, 0, 0.4, 0.3, 0.1}}),
               "The bottleneck is bad speculation (40% of slots): try -e branch next.");
    CHECK_TEXT(sentence_for(
                   (struct pt_topdown){.share = {0.2, 0, 0, 0.8, [PT_TOPDOWN_MEMORY] = 0.1, 0.7}}),
               "The bottleneck is execution (70% of slots): try -e instructions next.");
}

TEST(folded_keeps_the_slots_of_intervals_between_two_functions)
{
    CHECK_TEXT(report_text(topdown_profile(), "folded", options_for(FIRST_EVENT, NULL)),
               "main;run 600\nmain;run;add 6300\nmain;run;find 1800\nwork 1000\nwork;brief 1000\n");
}
