/* The call tree, top-down or bottom-up, with its hot paths unfolded. */
#include "tui/views/tree_rows.h"

#define HOT_SHARE 0.05             /* top-down, a subtree this heavy starts unfolded */
#define MOST_ROWS 50000            /* past this, only what the user unfolded by hand is unfolded */
#define MOST_ROWS_FOR_MATCHES 4000 /* less, since they are built at each letter typed */
#define ROOM_FOR_WIDE_LEVELS 72
#define ROOM_FOR_NAME 26

enum unfolding {
    UNFOLD_HOT,
    UNFOLD_ALL,
    UNFOLD_NONE
};

struct tree_state {
    bool inverted;
    enum unfolding unfolding;
    GHashTable *choices; /* an entry's key to whether the user unfolded it; or NULL */
};

struct builder {
    struct pt_page *page;
    struct pt_tree_rows rows;
    const struct pt_matches *wanted; /* or NULL */
    GArray *stack;
};

static bool is_open(const struct builder *builder, const struct pt_entry *entry)
{
    const struct tree_state *state = builder->page->state;
    uint32_t node = entry->tree.node;
    void *choice;

    if (state->choices && g_hash_table_lookup_extended(state->choices, &entry->key, NULL, &choice))
        return choice;
    if (pt_page_count(builder->page) > MOST_ROWS)
        return false;
    if (builder->wanted && pt_page_count(builder->page) <= MOST_ROWS_FOR_MATCHES &&
        pt_tree_rows_is_above_match(&builder->rows, builder->wanted, node))
        return true;
    if (state->unfolding != UNFOLD_HOT)
        return state->unfolding == UNFOLD_ALL;
    return !state->inverted && pt_tree_rows_weight(&builder->rows, node) >=
                                   HOT_SHARE * pt_tree_rows_weight(&builder->rows, 0);
}

static bool has_children(const struct pt_tree_rows *rows, uint32_t node)
{
    return rows->inversion ? pt_inversion_can_unfold(rows->inversion, node)
                           : rows->tree->nodes[node].first_child != 0;
}

static void defer_children(struct builder *builder, const struct pt_entry *parent)
{
    struct pt_page *page = builder->page;
    const struct pt_tree *tree = builder->rows.tree;
    int first = pt_page_count(page);

    for (uint32_t node = pt_tree_rows_first_child(&builder->rows, parent ? parent->tree.node : 0);
         node; node = tree->nodes[node].next_sibling) {
        if (!pt_tree_rows_passes(&builder->rows, node))
            continue;

        struct pt_entry entry = pt_tree_rows_entry(page, tree, node, parent);
        entry.tree.has_children = has_children(&builder->rows, node);
        pt_page_add(page, &entry);
    }
    pt_page_sort(page, first);
    for (int i = first; parent && i < pt_page_count(page); i++)
        pt_page_entry(page, i)->tree.rails =
            parent->tree.rails << 1 | (i + 1 < pt_page_count(page));
    pt_tree_rows_defer(page, first, builder->stack);
}

static bool defer_end_of_trunk(struct builder *builder, struct pt_entry *entry)
{
    const struct tree_state *state = builder->page->state;
    struct pt_entry end;

    if (state->unfolding != UNFOLD_HOT ||
        (state->choices && g_hash_table_contains(state->choices, &entry->key)) ||
        !pt_tree_rows_skip_trunk(builder->page, &builder->rows, entry, &end))
        return false;
    end.tree.has_children = has_children(&builder->rows, end.tree.node);
    g_array_append_val(builder->stack, end);
    return true;
}

static void build(struct pt_page *page)
{
    const struct tree_state *state = page->state;
    const struct pt_screen *screen = page->screen;
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct pt_entry));
    struct builder builder = {page, pt_tree_rows_of(page, state->inverted), NULL, stack};

    builder.wanted = screen->search_text->len
                         ? pt_tree_rows_match(page, &builder.rows, screen->search_text->str)
                         : builder.rows.filter;
    defer_children(&builder, NULL);
    while (stack->len) {
        struct pt_entry entry = pt_tree_rows_resume(page, stack);

        if (entry.tree.has_children && is_open(&builder, &entry)) {
            struct pt_entry *added = pt_page_entry(page, pt_page_count(page) - 1);

            added->tree.open = true;
            if (!defer_end_of_trunk(&builder, added))
                defer_children(&builder, &entry);
        }
    }
}

static int level_width(int room)
{
    return room < ROOM_FOR_WIDE_LEVELS ? 1 : 2;
}

/* How many levels are cut off at the left, so that the selection and its children show. */
static int hidden_levels(const struct pt_page *page, int room)
{
    int levels = MAX((room - ROOM_FOR_NAME) / level_width(room), 1);
    int deepest = 0, shallowest = INT_MAX;

    for (int i = page->top; i < MIN(pt_page_count(page), page->top + LINES); i++) {
        deepest = MAX(deepest, (int)pt_page_entry(page, i)->tree.depth);
        shallowest = MIN(shallowest, (int)pt_page_entry(page, i)->tree.depth);
    }

    int selected = pt_page_entry(page, page->cursor)->tree.depth;
    return MAX(0, MIN(deepest - levels, MAX(shallowest, selected - levels / 2)));
}

static void draw_tree_row(struct pt_pen *pen, const struct pt_page *page,
                          const struct pt_entry *entry)
{
    int width = level_width(pt_pen_room(pen));
    int levels = (int)entry->tree.depth - hidden_levels(page, pt_pen_room(pen));
    int shown = MIN(levels, MAX(pt_pen_room(pen) - ROOM_FOR_NAME, 0) / width);

    for (int up = levels - 1; up >= levels - shown; up--) {
        bool rail = up < 64 && entry->tree.rails >> up & 1;
        struct pt_pen level = pt_pen_take(pen, width);

        pt_pen_clip(&level, PT_ROLE_FAINT, up ? (rail ? "│ " : "  ") : (rail ? "├─" : "└─"));
    }
    if (levels < 0 || shown < levels)
        pt_pen_clip(pen, PT_ROLE_FAINT, levels < 0 ? "‹" : "›");
    else if (entry->tree.has_children)
        pt_pen_clip(pen, PT_ROLE_LABEL, entry->tree.open && !entry->tree.trunk ? "▾" : "▸");
    else
        pt_pen_clip(pen, PT_ROLE_FAINT, levels ? "─" : " ");
    pt_pen_take(pen, 1);
    pt_tree_rows_draw_name(pen, pt_columns_name_role(page, entry), entry);
}

static void choose(struct pt_page *page, const struct pt_entry *entry, bool open)
{
    struct tree_state *state = page->state;

    if (!state->choices)
        state->choices = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_hash_table_insert(state->choices, g_memdup2(&entry->key, sizeof(entry->key)),
                        GINT_TO_POINTER(open));
    pt_page_select(page, page->cursor);
    pt_page_invalidate(page);
}

static void forget_choices(void *user)
{
    struct tree_state *state = user;

    g_clear_pointer(&state->choices, g_hash_table_unref);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    struct tree_state *state = page->state;
    const struct pt_entry *entry = pt_page_selected(page);

    if (action == PT_ACTION_INVERT || action == PT_ACTION_EXPAND_ALL) {
        if (action == PT_ACTION_INVERT)
            *state = (struct tree_state){.inverted = !state->inverted, .choices = state->choices};
        else
            state->unfolding = state->unfolding == UNFOLD_ALL ? UNFOLD_NONE : UNFOLD_ALL;
        page->pinned &= action != PT_ACTION_INVERT;
        forget_choices(state);
        pt_page_invalidate(page);
    } else if (entry && (action == PT_ACTION_RIGHT || action == PT_ACTION_EXPAND)) {
        if (entry->tree.open && !entry->tree.trunk)
            pt_page_move(page, 1);
        else
            choose(page, entry, true);
    } else if (entry && (action == PT_ACTION_LEFT || action == PT_ACTION_COLLAPSE)) {
        if (entry->tree.open)
            choose(page, entry, false);
        else
            pt_tree_rows_select_parent(page);
    } else {
        return false;
    }
    return true;
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct tree_state *state = page->state;

    pt_detail_draw_identity(page, entry, y);
    pt_detail_draw_path(page, pt_snapshot_tree(page->snapshot, state->inverted), entry->tree.node,
                        state->inverted ? "bottom-up, callee to caller" : "top-down", y + 1);
}

static const struct pt_column tree_column = {
    .title = "Function", .width = 36, .widest = 240, .draw = draw_tree_row};

const struct pt_view pt_view_tree = {
    .name = "Tree",
    .columns = PT_COLUMNS(&pt_column_total, &pt_column_self, &pt_column_metrics, &tree_column,
                          &pt_column_module),
    .sort = &pt_column_total,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_EXPAND, "Unfold"},
                          {PT_ACTION_COLLAPSE, "Fold"}, {PT_ACTION_INVERT, "Invert"}),
    .reveals_matches = true,
    .weighs_stacks = true,
    .build = build,
    .act = act,
    .detail = detail,
    .detail_height = 2,
    .state_size = sizeof(struct tree_state),
    .finish = forget_choices,
};
