#include "tests/fuzz/outputs.h"

#include "src/base/text.h"
#include "src/profile/summary.h"
#include "src/profile/tree.h"
#include "src/report/diff.h"
#include "src/report/report.h"

enum {
    FORMAT_MASK = 15, /* the numbers after the last format are the diff */
    PER_THREAD = 16,
    HIDE_GLUE = 32,
    METRIC_SHIFT = 6,
    TREND_BUCKETS = 7,
};

static void assert_text(char *bytes, size_t size)
{
    g_autofree char *printable = pt_text_printable(g_strdelimit(bytes, "\n\t", ' '));

    g_assert(strlen(bytes) == size && g_str_equal(bytes, printable));
}

/* The queries that only the screen makes. */
static void ask_as_views_do(const struct pt_profile *profile, const struct pt_report_options *how)
{
    uint32_t last_function = pt_profile_count(profile, PT_TABLE_FUNCTIONS) - 1;

    pt_tree_destroy(pt_tree_create_within(profile, &how->filter, last_function));
    g_free(pt_thread_usage_measure(profile, &how->filter, how->metric));
    g_free(pt_trend_measure(profile, &how->filter, PT_TREND_OF_METRICS, 0, &how->metric, 1,
                            TREND_BUCKETS));
}

uint64_t write_some_output(struct pt_profile *profile, uint8_t choice)
{
    uint32_t metrics = pt_profile_count(profile, PT_TABLE_METRICS);
    const struct pt_report_format *format = pt_report_formats;
    struct pt_report_options how = PT_REPORT_DEFAULTS;
    g_autofree char *bytes = NULL;
    size_t size;

    if (!metrics)
        return 0;
    for (int skipped = 0; format->name && skipped < (choice & FORMAT_MASK); skipped++)
        format++;
    how.metric = (choice >> METRIC_SHIFT) % metrics;
    how.per_thread = choice & PER_THREAD;
    how.filter.hide_glue = choice & HIDE_GLUE;

    FILE *out = open_memstream(&bytes, &size);
    struct pt_diff_side side = {profile, how.filter, "input"};
    if (format->name) {
        pt_error_destroy(pt_report_write(format, profile, &how, out));
    } else {
        pt_error_destroy(pt_diff_write(&side, &side, &(struct pt_diff_options){0}, out));
        ask_as_views_do(profile, &how);
    }
    fclose(out);
    if (!format->binary)
        assert_text(bytes, size);
    return pt_profile_log_position(profile, PT_LOG_SAMPLES);
}
