/* The flame graph, with its root at the top. Zooming stacks another page, so Esc zooms out. */
#include <math.h>

#include "tui/table.h"
#include "tui/views/tree_rows.h"

struct flame_state {
    bool inverted;
    uint32_t *path; /* the functions from below the root down to the box that fills the width */
    uint32_t path_length;
};

/* By name, so that boxes keep their places while their widths change. */
static void defer_children(struct pt_page *page, const struct pt_tree_rows *rows,
                           const struct pt_entry *parent, GArray *stack)
{
    const struct pt_tree *tree = rows->tree;
    double scale = (double)parent->tree.width / pt_tree_rows_weight(rows, parent->tree.node);
    int first = pt_page_count(page);

    for (uint32_t node = pt_tree_rows_first_child(rows, parent->tree.node); node;
         node = tree->nodes[node].next_sibling) {
        if (pt_tree_rows_weight(rows, node) * scale >= 0.75) {
            struct pt_entry entry = pt_tree_rows_entry(page, tree, node, parent);

            pt_page_add(page, &entry);
        }
    }
    pt_page_sort(page, first);

    double edge = parent->tree.x;
    for (int i = first; i < pt_page_count(page); i++) {
        struct pt_entry *entry = pt_page_entry(page, i);

        entry->tree.x = lround(edge);
        edge += pt_tree_rows_weight(rows, entry->tree.node) * scale;
        entry->tree.width = lround(edge) - entry->tree.x;
        if (!entry->tree.width)
            g_array_remove_index(page->entries, i--);
    }
    pt_tree_rows_defer(page, first, stack);
}

/* A zoomed page shows every frame. */
static bool defer_end_of_trunk(struct pt_page *page, const struct pt_tree_rows *rows, GArray *stack)
{
    struct pt_entry *entry = pt_page_entry(page, pt_page_count(page) - 1), end;

    if (page->below || !pt_tree_rows_skip_trunk(page, rows, entry, &end))
        return false;
    end.tree.x = entry->tree.x;
    end.tree.width = lround((double)entry->tree.width * pt_tree_rows_weight(rows, end.tree.node) /
                            pt_tree_rows_weight(rows, entry->tree.node));
    g_array_append_val(stack, end);
    return true;
}

/* PT_NONE if the path has left the window. */
static uint32_t find_top(const struct flame_state *state, const struct pt_tree_rows *rows)
{
    const struct pt_tree *tree = rows->tree;
    uint32_t node = 0;

    for (uint32_t level = 0; level < state->path_length; level++) {
        node = pt_tree_rows_first_child(rows, node);
        while (node && tree->nodes[node].function != state->path[level])
            node = tree->nodes[node].next_sibling;
        if (!node)
            return PT_NONE;
    }
    return node;
}

static void build(struct pt_page *page)
{
    const struct flame_state *state = page->state;
    struct pt_tree_rows rows = pt_tree_rows_of(page, state->inverted);
    uint32_t top = find_top(state, &rows);

    if (top == PT_NONE || !pt_tree_rows_weight(&rows, top))
        return;

    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct pt_entry));
    struct pt_entry entry = pt_tree_rows_entry(page, rows.tree, top, NULL);

    entry.tree.width = COLS;
    g_array_append_val(stack, entry);
    while (stack->len) {
        entry = pt_tree_rows_resume(page, stack);
        if (!defer_end_of_trunk(page, &rows, stack))
            defer_children(page, &rows, &entry, stack);
    }
}

static enum pt_role box_role(const struct pt_page *page, const struct pt_entry *entry)
{
    enum pt_role role = pt_columns_name_role(page, entry);

    if (role == PT_ROLE_PLAIN)
        return PT_ROLE_FLAME + g_str_hash(entry->name) % PT_FLAME_SHADES;
    if (role == PT_ROLE_MATCH)
        return role;
    return role == PT_ROLE_KERNEL ? PT_ROLE_FLAME_KERNEL : PT_ROLE_FLAME_MARKER;
}

static void draw(struct pt_page *page, struct pt_area area)
{
    int height = MAX(area.bottom - area.top, 1), deepest = 0;
    int selected = pt_page_entry(page, page->cursor)->tree.depth;

    for (int i = 0; i < pt_page_count(page); i++)
        deepest = MAX(deepest, (int)pt_page_entry(page, i)->tree.depth);
    page->top = MAX(0, MIN(selected - height / 3, deepest + 1 - height));
    for (int i = 0; i < pt_page_count(page); i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);
        int row = (int)entry->tree.depth - page->top;
        struct pt_pen pen = {area.top + row, entry->tree.x, entry->tree.x + entry->tree.width,
                             i == page->cursor};
        enum pt_role role = box_role(page, entry);

        if (row < 0 || pen.y >= area.bottom)
            continue;
        pt_pen_clip(&pen, role, "▏");
        if (pt_pen_room(&pen) > 2)
            pt_tree_rows_draw_name(&pen, role, entry);
        pt_pen_fill(&pen, role, pt_theme_has_colour() ? " " : "·");
    }
}

static void zoom(struct pt_page *page, const struct pt_entry *entry)
{
    const struct flame_state *outer = page->state;
    const struct pt_tree *tree = pt_snapshot_tree(page->snapshot, outer->inverted);
    uint32_t length = 0;

    for (uint32_t node = entry->tree.node; node; node = tree->nodes[node].parent)
        length++;

    struct flame_state *state =
        pt_screen_push(page->screen, page->view, entry->name, PT_NONE)->state;

    *state = (struct flame_state){outer->inverted, g_new(uint32_t, length), length};
    for (uint32_t node = entry->tree.node; length; node = tree->nodes[node].parent)
        state->path[--length] = tree->nodes[node].function;
}

static void select_neighbour(struct pt_page *page, uint32_t depth, int direction)
{
    for (int i = page->cursor + direction; i >= 0 && i < pt_page_count(page); i += direction) {
        if (pt_page_entry(page, i)->tree.depth == depth) {
            pt_page_select(page, i);
            return;
        }
    }
}

/* Returns false at a leaf. */
static bool select_widest_child(struct pt_page *page)
{
    uint32_t depth = pt_page_entry(page, page->cursor)->tree.depth;
    int widest = 0;

    for (int i = page->cursor + 1; i < pt_page_count(page); i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);

        if (entry->tree.depth <= depth)
            break;
        if (!widest || entry->tree.width > pt_page_entry(page, widest)->tree.width)
            widest = i;
    }
    if (widest)
        pt_page_select(page, widest);
    return widest;
}

static bool act(struct pt_page *page, enum pt_action action)
{
    struct flame_state *state = page->state;
    const struct pt_entry *entry = pt_page_selected(page);
    int stride = pt_keys_stride(action, page->area.bottom - page->area.top);

    if (action == PT_ACTION_INVERT && !page->below) {
        state->inverted = !state->inverted;
        pt_page_invalidate(page);
    } else if (entry && stride) {
        for (; stride < 0 && page->cursor; stride++)
            pt_tree_rows_select_parent(page);
        while (stride-- > 0 && select_widest_child(page))
            continue;
    } else if (entry && (action == PT_ACTION_LEFT || action == PT_ACTION_RIGHT)) {
        select_neighbour(page, entry->tree.depth, action == PT_ACTION_LEFT ? -1 : 1);
    } else if (entry && action == PT_ACTION_OPEN && page->cursor) {
        zoom(page, entry);
    } else {
        return false;
    }
    return true;
}

static bool click(struct pt_page *page, struct pt_input input)
{
    if (input.kind != PT_INPUT_PRESS || input.y < page->area.top || input.y >= page->area.bottom)
        return true;
    for (int i = 0; i < pt_page_count(page); i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);

        if ((int)entry->tree.depth - page->top != input.y - page->area.top ||
            input.x < entry->tree.x || input.x >= entry->tree.x + entry->tree.width)
            continue;
        if (i && i == page->cursor)
            zoom(page, entry);
        else
            pt_page_select(page, i);
        break;
    }
    return true;
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct flame_state *state = page->state;
    struct pt_pen pen = pt_pen_at(y + 1);
    uint32_t metrics[1 + PT_MAX_METRICS] = {page->screen->metric};
    uint32_t count = 1 + pt_columns_other_metrics(page, metrics + 1);

    pt_detail_draw_identity(page, entry, y);
    if (state->inverted)
        pt_pen_text(&pen, PT_ROLE_WARNING, " bottom-up ");
    pt_table_draw_figures(&pen, page, metrics, count, entry->total);
}

static void finish(void *state)
{
    g_free(((struct flame_state *)state)->path);
}

const struct pt_view pt_view_flame = {
    .name = "Flame",
    .sort = &pt_column_function,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Zoom"}, {PT_ACTION_INVERT, "Invert"},
                          {PT_ACTION_ANNOTATE, "Annotate"}),
    .reveals_matches = true,
    .weighs_stacks = true,
    .build = build,
    .draw = draw,
    .act = act,
    .click = click,
    .detail = detail,
    .detail_height = 2,
    .state_size = sizeof(struct flame_state),
    .finish = finish,
};
