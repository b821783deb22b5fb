#include "src/report/waiting.h"

#include "src/profile/critical_path.h"
#include "src/profile/elapsed.h"
#include "src/report/grid.h"
#include "src/report/head.h"
#include "src/report/names.h"

#define MOST_NAMES 5

struct named_time {
    const char *name;
    uint64_t time;
    uint64_t running;
};

static int compare_times(const void *left, const void *right)
{
    const struct named_time *a = left, *b = right;

    return a->time != b->time ? (a->time < b->time) - (a->time > b->time)
                              : strcmp(a->name, b->name);
}

void pt_path_threads_write(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    struct pt_filter filter = report->options->filter;
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint32_t running = pt_wait_metrics_find(profile).wall, shown = 0;
    uint64_t whole = 0;

    pt_filter_follow(&filter, profile);

    const GArray *pieces = pt_path_of(profile, &filter)->pieces;
    for (guint i = 0; i < pieces->len; i++) {
        const struct pt_sample *piece = &g_array_index(pieces, struct pt_sample, i);
        char *name = (char *)pt_profile_thread(profile, piece->thread)->name;
        struct named_time *sum = g_hash_table_lookup(names, name);

        if (!sum) {
            sum = g_new0(struct named_time, 1);
            sum->name = name;
            g_hash_table_insert(names, name, sum);
        }
        sum->time += piece->value;
        sum->running += piece->metric == running ? piece->value : 0;
        whole += piece->value;
    }
    if (g_hash_table_size(names) < 2)
        return;

    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(names), compare_times);
    g_autoptr(pt_grid) grid = pt_grid_create();
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Share", "Time", "Running");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Threads on the critical path");
    for (const GList *item = sorted; item && shown++ < MOST_NAMES; item = item->next) {
        const struct named_time *sum = item->data;

        pt_grid_cell(grid, pt_share_text((double)sum->time, (double)whole).text);
        pt_grid_cell(grid, pt_text_duration((double)sum->time).text);
        pt_grid_cell(grid, pt_text_duration((double)sum->running).text);
        pt_grid_cell(grid, sum->name);
    }
    pt_report_table(report, grid);
}

void pt_waiting_write(const struct pt_report *report)
{
    g_autofree char *answer = pt_elapsed_explain(report->profile, &report->options->filter);
    g_autoptr(GString) text = g_string_new("\n");

    if (!answer)
        return;
    pt_paragraph_append(text, "Waiting", answer);
    fputs(text->str, report->out);
    pt_path_threads_write(report);
}
