/* A text table whose columns take the width of their contents. */
#pragma once

#include <glib.h>
#include <stdio.h>

enum pt_align {
    PT_ALIGN_RIGHT,
    PT_ALIGN_LEFT
};

struct pt_grid;
typedef struct pt_grid pt_grid;

struct pt_grid *pt_grid_create(void);
void pt_grid_destroy(struct pt_grid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_grid, pt_grid_destroy)

/* All columns come first; then cells fill the rows from left to right. Texts are copied. */
void pt_grid_add_columns(struct pt_grid *grid, enum pt_align align, const char *const *titles);
#define pt_grid_columns(grid, align, ...)                                                          \
    pt_grid_add_columns(grid, align, (const char *const[]){__VA_ARGS__, NULL})
void pt_grid_cell(struct pt_grid *grid, const char *text);
void pt_grid_printf(struct pt_grid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Makes the latest column as wide as its longest text, however long that is. */
void pt_grid_pad_fully(struct pt_grid *grid);

/* Leaves cells blank until only the last @remaining of the row are left to fill. */
void pt_grid_skip(struct pt_grid *grid, unsigned remaining);

/* The cells run row by row, with the titles as the first row. */
unsigned pt_grid_column_count(const struct pt_grid *grid);
enum pt_align pt_grid_column_align(const struct pt_grid *grid, unsigned column);
const GPtrArray *pt_grid_cells(const struct pt_grid *grid);

/* Leaves out any column that is blank in every row. */
void pt_grid_write(const struct pt_grid *grid, FILE *out);
