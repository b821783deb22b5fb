#include "src/report/grid.h"

#include <stdbool.h>

/* A longer text pushes the rest of its own row aside, rather than widen every row. */
#define MAX_PADDED_WIDTH 24

struct grid_column {
    enum pt_align align;
    size_t width;
    bool used;
    bool pads_fully;
};

struct pt_grid {
    GArray *columns;
    GPtrArray *cells; /* row by row, the titles first */
    GStringChunk *texts;
};

struct pt_grid *pt_grid_create(void)
{
    struct pt_grid *grid = g_new(struct pt_grid, 1);

    grid->columns = g_array_new(false, false, sizeof(struct grid_column));
    grid->cells = g_ptr_array_new();
    grid->texts = g_string_chunk_new(4096);
    return grid;
}

void pt_grid_destroy(struct pt_grid *grid)
{
    g_array_unref(grid->columns);
    g_ptr_array_unref(grid->cells);
    g_string_chunk_free(grid->texts);
    g_free(grid);
}

static size_t screen_width(const char *text)
{
    size_t width = 0;

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);

        width += character < 0x80                   ? 1
                 : g_unichar_iszerowidth(character) ? 0
                                                    : 1 + g_unichar_iswide(character);
    }
    return width;
}

static struct grid_column *column_of(const struct pt_grid *grid, guint cell)
{
    return &g_array_index(grid->columns, struct grid_column, cell % grid->columns->len);
}

void pt_grid_add_columns(struct pt_grid *grid, enum pt_align align, const char *const *titles)
{
    for (; *titles; titles++) {
        g_array_append_vals(grid->columns,
                            &(struct grid_column){align, .width = screen_width(*titles)}, 1);
        g_ptr_array_add(grid->cells, g_string_chunk_insert(grid->texts, *titles));
    }
}

void pt_grid_pad_fully(struct pt_grid *grid)
{
    column_of(grid, grid->columns->len - 1)->pads_fully = true;
}

void pt_grid_cell(struct pt_grid *grid, const char *text)
{
    struct grid_column *column = column_of(grid, grid->cells->len);
    size_t width = screen_width(text);

    column->width = MAX(column->width, column->pads_fully ? width : MIN(width, MAX_PADDED_WIDTH));
    column->used |= *text != '\0';
    g_ptr_array_add(grid->cells, g_string_chunk_insert(grid->texts, text));
}

void pt_grid_printf(struct pt_grid *grid, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pt_grid_cell(grid, text);
}

void pt_grid_skip(struct pt_grid *grid, unsigned remaining)
{
    while ((grid->cells->len + remaining) % grid->columns->len)
        pt_grid_cell(grid, "");
}

unsigned pt_grid_column_count(const struct pt_grid *grid)
{
    return grid->columns->len;
}

enum pt_align pt_grid_column_align(const struct pt_grid *grid, unsigned column)
{
    return column_of(grid, column)->align;
}

const GPtrArray *pt_grid_cells(const struct pt_grid *grid)
{
    return grid->cells;
}

void pt_grid_write(const struct pt_grid *grid, FILE *out)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (guint cell = 0; cell < grid->cells->len; cell++) {
        const struct grid_column *column = column_of(grid, cell);
        const char *text = grid->cells->pdata[cell];
        size_t width = screen_width(text);
        int padding = width < column->width ? column->width - width : 0;

        if (column->used && column->align == PT_ALIGN_RIGHT)
            g_string_append_printf(line, "%*s%s  ", padding, "", text);
        else if (column->used)
            g_string_append_printf(line, "%s%*s  ", text, padding, "");
        if ((cell + 1) % grid->columns->len == 0) {
            fprintf(out, "%s\n", g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
}
