#include "tests/report/page.h"

#define SAMPLES_OF_SIX 9000
#define FUNCTIONS_OF_SIX 40

const char *page_rows(struct browser *page, const char *id)
{
    return browser_ask(page, text("[...document.querySelectorAll('#%s tbody tr')].map(row => "
                                  "[...row.cells].map(cell => cell.textContent).filter(Boolean)"
                                  ".join(' ') + '\\n').join('')",
                                  id));
}

const char *page_first_name(struct browser *page, const char *id)
{
    return browser_text(page, text("#%s td.name", id));
}

static void click_text(struct browser *page, const char *selector, const char *wanted)
{
    browser_ask(page, text("document.querySelectorAll('%s').forEach(each => "
                           "each.classList.toggle('wanted', each.textContent === '%s'))",
                           selector, wanted));
    browser_click(page, text("%s.wanted", selector), 0.5, 8);
}

void page_pick(struct browser *page, const char *id, const char *name)
{
    click_text(page, text("#%s td.name", id), name);
}

void page_sort(struct browser *page, const char *id, const char *title)
{
    click_text(page, text("#%s th button", id), title);
}

void page_set(struct browser *page, const char *id, const char *value)
{
    browser_ask(page, text("((box, value) => (box.value = box.options ? [...box.options].find("
                           "each => each.text.trim() === value).value : value, box.dispatchEvent("
                           "new Event('change'))))(document.getElementById('%s'), '%s')",
                           id, value));
}

uint32_t add_page_metric(struct pt_profile *profile, struct pt_metric metric)
{
    uint32_t id = 0;

    REQUIRE_OK(pt_profile_put_metric(profile, &metric, &id));
    return id;
}

static void add_formulas(struct pt_profile *profile)
{
    static const struct pt_metric formulas[] = {
        {"IPC", "instructions / cycles", PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO},
        {"tiny", "cache-misses / cycles / 3000", PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO},
        {"capped", "min(1, max(0, 1 - cache-misses / cache-references))", PT_METRIC_DERIVED,
         .unit = PT_UNIT_PERCENT},
        {"sum", "cycles + -2.5 * instructions", .kind = PT_METRIC_DERIVED},
        {"late", "branch-misses / cycles", PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO},
    };

    for (size_t at = 0; at < G_N_ELEMENTS(formulas); at++)
        add_page_metric(profile, formulas[at]);
}

static uint32_t random_stack(struct pt_profile *profile, GRand *dice)
{
    g_autoptr(GString) frames = g_string_new("main");

    for (int depth = g_rand_int_range(dice, 1, 5); depth > 0; depth--) {
        double skew = g_rand_double(dice);

        g_string_append_printf(frames, ">storage::Table::lookup_%d",
                               (int)(FUNCTIONS_OF_SIX * skew * skew * skew * skew));
    }
    return stack(profile, frames->str);
}

struct pt_profile *six_counter_profile(void)
{
    struct pt_profile *profile = blank_profile();
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    uint32_t metrics[7] = {CPU_CLOCK, FAULTS}, count = 2;

    for (const char *const *name =
             ARGV("cycles", "instructions", "cache-references", "cache-misses");
         *name; name++)
        metrics[count++] = add_page_metric(profile, (struct pt_metric){*name, .frequency = 1000});
    metrics[count++] =
        add_page_metric(profile, (struct pt_metric){"wall", .kind = PT_METRIC_AGENT,
                                                    .unit = PT_UNIT_NANOSECONDS, .spread = true});

    uint32_t late = add_page_metric(profile, (struct pt_metric){"branch-misses", .frequency = 1000,
                                                                .since = START + PT_SECOND});
    add_formulas(profile);
    for (uint32_t pid = 50; pid <= 51; pid++) {
        uint32_t process = pt_profile_put_process(
            profile, PT_NONE,
            &(struct pt_process){pid, PT_NONE, .name = "cc1",
                                 .command = pid == 50 ? "cc1 <b>a.c</b>" : NULL});

        pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){process, pid, .name = "cc1"});
    }
    pt_profile_observe(profile, START);
    for (uint64_t at = 0; at < SAMPLES_OF_SIX; at++) {
        struct pt_sample sample = {.time = at * 2 * PT_SECOND / SAMPLES_OF_SIX,
                                   .metric = metrics[at % count]};

        sample.value = g_rand_int_range(dice, 500000, 1500000);
        sample.thread = g_rand_int_range(dice, 0, 4);
        sample.context = random_stack(profile, dice);
        if (sample.metric == metrics[count - 1])
            sample.length = MIN(sample.time, 30 * sample.value);
        add_samples(profile, 1, sample);
        if (sample.metric == CPU_CLOCK && sample.time > PT_SECOND) {
            sample.metric = late;
            add_samples(profile, 1, sample);
        }
    }
    pt_profile_observe(profile, START + 2 * PT_SECOND);
    return profile;
}
