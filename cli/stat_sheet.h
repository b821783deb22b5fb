/* Turns what the counters counted into the metrics and rows that stat shows. */
#pragma once

#include "cli/options.h"
#include "counters/counting/counting.h"
#include "src/report/count_sheet.h"

struct pt_stat_sheet {
    struct pt_sink sink; /* puts notes and facts into the sheet */
    struct pt_count_sheet sheet;
    const struct pt_count_layouts *layouts;
    uint32_t raw_metrics[PT_MAX_METRICS];   /* by counter */
    uint32_t shown_metrics[PT_MAX_METRICS]; /* these differ if its PMU gives it a scale */
    uint32_t user_time;
    uint32_t system_time;
};

typedef struct pt_stat_sheet pt_stat_sheet;

void pt_stat_sheet_init(struct pt_stat_sheet *stat);
void pt_stat_sheet_deinit(struct pt_stat_sheet *stat);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_stat_sheet, pt_stat_sheet_deinit)

/* Adds the events, the times and all formulas. @plan and @layouts must outlast @stat. */
struct pt_error *pt_stat_sheet_add_metrics(struct pt_stat_sheet *stat, const struct pt_plan *plan,
                                           const struct pt_count_layouts *layouts,
                                           const struct pt_options *options);

/* Adds a run to @rows, and replaces their threads. @cpu_time is NULL for an interval. */
void pt_stat_sheet_add_rows(struct pt_stat_sheet *stat, const struct pt_counting *counting,
                            const struct pt_cpu_split *cpu_time, struct pt_count_rows *rows);

void pt_count_rows_clear(struct pt_count_rows *rows);
typedef struct pt_count_rows pt_count_rows;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_count_rows, pt_count_rows_clear)
