/* The tables of stat, on made-up counts. */
#include "src/profile/exact_values.h"
#include "src/report/count_sheet.h"
#include "tests/support/check.h"

enum {
    CLOCK,
    CYCLES,
    SWITCHES,
    ELAPSED,
    GIGAHERTZ,
};

static struct pt_count_sheet *create_sheet(void)
{
    static const struct pt_metric metrics[] = {
        {"task-clock", .unit = PT_UNIT_NANOSECONDS},
        {.name = "cycles"},
        {.name = "cs"},
        {"elapsed", .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        {"ghz", "cycles/task-clock", .kind = PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO},
    };
    struct pt_count_sheet *sheet = check_defer(g_free, g_new0(struct pt_count_sheet, 1));

    sheet->profile = check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        REQUIRE_OK(pt_profile_put_metric(sheet->profile, &metrics[i], NULL));
    sheet->metrics[CYCLES].user_only = true;
    sheet->metrics[ELAPSED].role = PT_ROLE_TIME;
    sheet->metrics[GIGAHERTZ].role = PT_ROLE_DERIVED;
    sheet->elapsed = ELAPSED;
    return sheet;
}

static GPtrArray *create_rows(void)
{
    return check_defer((GDestroyNotify)g_ptr_array_unref,
                       g_ptr_array_new_with_free_func(pt_count_row_destroy));
}

static struct pt_count_row *add_row(const struct pt_count_sheet *sheet, GPtrArray *rows,
                                    double cycles, double running_share)
{
    struct pt_count_row *row = pt_count_row_create(sheet);

    row->values[CLOCK] = 1e9;
    row->values[CYCLES] = cycles;
    row->values[ELAPSED] = 2e9;
    row->running_shares[CLOCK] = 1;
    row->running_shares[CYCLES] = running_share;
    pt_exact_values_derive(sheet->profile, row->values);
    g_ptr_array_add(rows, row);
    return row;
}

static const char *written(typeof(pt_count_format_flat.write_totals) write,
                           struct pt_count_sheet *sheet, struct pt_count_rows rows)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    write(sheet, &rows, out);
    fclose(out);
    return check_defer(g_free, text);
}

TEST(totals_have_mean_spread_rate_and_running_share)
{
    struct pt_count_sheet *sheet = create_sheet();
    GPtrArray *runs = create_rows();

    pt_profile_put_fact(sheet->profile, "command", "./app \x1b[2J");
    for (int i = 1; i <= 3; i++)
        add_row(sheet, runs, i * 1e9, 0.9999);
    CHECK_TEXT(
        written(pt_count_format_flat.write_totals, sheet, (struct pt_count_rows){.runs = runs}),
        "Command  ./app ?[2J\n"
        "Runs     3\n"
        "\n"
        "         Mean       Spread       Rate  Running  Metric\n"
        "    1,000.000  ms   +-0.0%  0.50 CPUs     100%  task-clock\n"
        "2,000,000,000      +-50.0%    1.00G/s    99.9%  cycles (user code only)\n"
        "  not counted                                   cs\n"
        "\n"
        "        2.000      +-50.0%                      ghz\n"
        "\n"
        "    2,000.000  ms   +-0.0%                      elapsed\n");
}

static const char *interval(struct pt_count_sheet *sheet, double cycles, double running_share)
{
    GPtrArray *runs = create_rows();

    add_row(sheet, runs, cycles, running_share);
    return written(pt_count_format_flat.write_interval, sheet,
                   (struct pt_count_rows){runs, .end = 1500000000});
}

TEST(intervals_repeat_their_titles_only_when_a_column_grows)
{
    struct pt_count_sheet *sheet = create_sheet();

    CHECK_TEXT(interval(sheet, 5e7, 1), "  Seconds  task-clock ms        cycles      ghz\n"
                                        "    1.500      1,000.000    50,000,000    0.050\n");
    CHECK_TEXT(interval(sheet, 5e8, 0.25),
               "    1.500      1,000.000   500,000,000    0.500  (ran 25.0%)\n");
    CHECK_TEXT(interval(sheet, NAN, 0),
               "    1.500      1,000.000             -        -  (ran 0.0%)\n");
    CHECK_CONTAINS(interval(sheet, 5e9, 1), "Seconds");
}
