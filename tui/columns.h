/* The columns that tables are made of, and those that many views share. */
#pragma once

#include "src/base/text.h"
#include "tui/page.h"

struct pt_column {
    const char *title;
    const char *merged_title; /* where samples have lost their own times; or NULL for the same */
    int width;                /* at least */
    int widest;               /* where there is room; 0 keeps it to its width */
    int optional; /* 0 is always shown; otherwise the lowest numbers get what room is left */
    bool right;   /* aligned to the right */
    bool (*applies)(const struct pt_page *page); /* NULL if it always does */
    /* May be NULL, if text gives what to draw. */
    void (*draw)(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry);
    /* A column can be sorted by if it has one of these: numbers fall, and texts rise. */
    double (*number)(const struct pt_page *page, const struct pt_entry *entry);
    const char *(*text)(const struct pt_page *page, const struct pt_entry *entry);
};

/* Of the ranking metric. Share is for rows whose self and total are alike. */
extern const struct pt_column pt_column_self, pt_column_total, pt_column_share;
extern const struct pt_column pt_column_bar, pt_column_trend;
extern const struct pt_column pt_column_function, pt_column_name, pt_column_module, pt_column_place;
/* Stands for a column per other metric, as many as fit. */
extern const struct pt_column pt_column_metrics;

/* The entry's self or total cells, whichever the page is ordered by; or NULL. */
const struct pt_cell *pt_columns_cells(const struct pt_page *page, const struct pt_entry *entry);
/* The ranking metric's value in those cells; or NAN. */
double pt_columns_rank(const struct pt_page *page, const struct pt_entry *entry);

/* The metrics to show beside the ranking one, most telling first. Returns how many. */
uint32_t pt_columns_other_metrics(const struct pt_page *page, uint32_t metrics[PT_MAX_METRICS]);

/* A metric in @cells, which may be NULL: as a share or a count, as the user chose. */
struct pt_short_text pt_columns_figure(const struct pt_page *page, uint32_t metric,
                                       const struct pt_cell *cells);
void pt_columns_draw_figure(struct pt_pen *pen, const struct pt_page *page, uint32_t metric,
                            const struct pt_cell *cells);

const char *pt_columns_name(const struct pt_page *page, const struct pt_entry *entry);
/* The entry's role, unless the search matches it. */
enum pt_role pt_columns_name_role(const struct pt_page *page, const struct pt_entry *entry);

/* Both are empty for NAN. */
struct pt_short_text pt_format_share(double share);
struct pt_short_text pt_format_value(enum pt_unit unit, double value);
