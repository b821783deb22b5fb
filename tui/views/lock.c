/* One lock: the code that held it, beside the code that waited. Stacks end in the machinery of
 * locking and sleeping, so each is listed under its innermost function that is none of that. */
#include "src/base/int_map.h"
#include "src/profile/locks.h"
#include "tui/views/views.h"

enum side {
    HOLDERS,
    WAITERS,
    SIDES
};

static const struct {
    const char *title;
    const char *metric;
} sides[SIDES] = {{"Holders", PT_LOCK_BLAME_METRIC}, {"Waiters", PT_LOCK_WAIT_METRIC}};

struct panes {
    int first[SIDES + 1]; /* each side's first entry, and then the end */
    int top[SIDES];
};

static uint32_t site_of(const struct pt_page *page, uint32_t leaf)
{
    const struct pt_node *nodes = page->snapshot->tree->nodes;
    uint32_t node = leaf;

    while (node && pt_locks_is_machinery(page->screen->profile, nodes[node].function))
        node = nodes[node].parent;
    return nodes[node ?: leaf].function;
}

static int compare_times(const void *left_entry, const void *right_entry)
{
    const struct pt_entry *left = left_entry, *right = right_entry;

    if (left->order[0] != right->order[0])
        return left->order[0] < right->order[0] ? 1 : -1;
    return (left->id > right->id) - (left->id < right->id);
}

/* An entry's order is its time and that of its heaviest stack, which ends at tree.node. */
static void add_side(struct pt_page *page, enum side side)
{
    const struct pt_tree *tree = page->snapshot->tree;
    uint32_t metric = pt_snapshot_find_metric(page->snapshot, sides[side].metric);
    struct pt_int_map indices = {0};
    int first = pt_page_count(page);

    for (uint32_t node = 0; metric != PT_NONE && node < tree->count; node++) {
        double time = (double)pt_tree_self(tree, node)[metric].sum;
        if (!time)
            continue;

        struct pt_entry site = pt_page_describe(page, PT_ENTRY_FUNCTION, site_of(page, node));
        site.key |= (uint64_t)side << 56;
        site.name = site.id == PT_FUNCTION_ROOT ? PT_NO_STACK : site.name;
        if (!pt_entry_matches(&site, page->screen->filter_text->str))
            continue;

        int index = (int)pt_int_map_intern(&indices, site.id, pt_page_count(page) + 1) - 1;
        struct pt_entry *entry =
            index < pt_page_count(page) ? pt_page_entry(page, index) : pt_page_add(page, &site);
        entry->order[0] += time;
        if (time > entry->order[1]) {
            entry->order[1] = time;
            entry->tree.node = node;
        }
    }
    pt_int_map_clear(&indices);
    if (pt_page_count(page) > first)
        qsort(pt_page_entry(page, first), pt_page_count(page) - first, sizeof(struct pt_entry),
              compare_times);
}

static void build(struct pt_page *page)
{
    struct panes *panes = page->state;

    for (enum side side = 0; side < SIDES; side++) {
        add_side(page, side);
        panes->first[side + 1] = pt_page_count(page);
    }
}

static enum side selected_side(const struct pt_page *page)
{
    return page->cursor < ((const struct panes *)page->state)->first[WAITERS] ? HOLDERS : WAITERS;
}

static struct pt_pen pen_for(enum side side, int y)
{
    struct pt_pen pen = pt_pen_at(y), left = pt_pen_take(&pen, COLS / 2);

    return side == HOLDERS ? left : pen;
}

static void draw_row(struct pt_pen pen, const struct pt_page *page, int index, double whole)
{
    const struct pt_entry *entry = pt_page_entry(page, index);

    pen.selected = index == page->cursor;

    struct pt_pen background = pen, time = pt_pen_take(&pen, 8), share = pt_pen_take(&pen, 7);
    pt_pen_fill(&background, PT_ROLE_PLAIN, " ");
    pt_pen_right(&time, PT_ROLE_PLAIN, pt_text_duration(entry->order[0]).text);
    pt_pen_right(&share, PT_ROLE_STRONG, pt_format_share(entry->order[0] / whole).text);
    pt_pen_take(&pen, 1);
    pt_pen_name(&pen, pt_columns_name_role(page, entry), entry->name);
}

static void draw_side(struct pt_page *page, enum side side)
{
    struct panes *panes = page->state;
    uint32_t metric = pt_snapshot_find_metric(page->snapshot, sides[side].metric);
    double whole = metric == PT_NONE ? 0 : (double)pt_snapshot_totals(page->snapshot)[metric].sum;
    int first = panes->first[side], count = panes->first[side + 1] - first;
    int height = MAX(page->area.bottom - page->area.top, 1), *top = &panes->top[side];
    struct pt_pen title = pen_for(side, page->area.top - 1);

    pt_pen_format(&title, PT_ROLE_TITLES, " %s: %s of %s%s", sides[side].title,
                  pt_text_duration(whole).text, sides[side].metric,
                  pt_locks_are_estimated(page->screen->profile, metric) ? " (est.)" : "");
    pt_pen_fill(&title, PT_ROLE_TITLES, " ");
    if (side == selected_side(page))
        *top = CLAMP(*top, page->cursor - first - height + 1, page->cursor - first);
    *top = CLAMP(*top, 0, MAX(count - height, 0));
    for (int y = page->area.top, row = *top; y < page->area.bottom && row < count; y++, row++)
        draw_row(pen_for(side, y), page, first + row, whole);
}

static void draw(struct pt_page *page, struct pt_area area)
{
    page->area = (struct pt_area){area.top + 1, area.bottom};
    for (enum side side = 0; area.top < area.bottom && side < SIDES; side++)
        draw_side(page, side);
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    pt_detail_draw_identity(page, entry, y);
    pt_detail_draw_path(page, page->snapshot->tree, entry->tree.node,
                        selected_side(page) == HOLDERS ? "held in" : "waited in", y + 1);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    const struct panes *panes = page->state;
    enum side side = selected_side(page), other = action == PT_ACTION_LEFT ? HOLDERS : WAITERS;
    int count = panes->first[other + 1] - panes->first[other];

    if (action == PT_ACTION_LEFT || action == PT_ACTION_RIGHT) {
        if (count)
            pt_page_select(page,
                           panes->first[other] + MIN(page->cursor - panes->first[side], count - 1));
        return true;
    }
    if (!pt_page_selected(page) || (action != PT_ACTION_OPEN && action != PT_ACTION_ANNOTATE))
        return false;
    pt_views_follow(page, action, pt_snapshot_find_metric(page->snapshot, sides[side].metric));
    return true;
}

static bool click(struct pt_page *page, struct pt_input input)
{
    const struct panes *panes = page->state;
    enum side side = input.x < COLS / 2 ? HOLDERS : WAITERS;
    int index = panes->first[side] + panes->top[side] + input.y - page->area.top;

    if (input.kind != PT_INPUT_PRESS || input.y < page->area.top || input.y >= page->area.bottom ||
        index >= panes->first[side + 1])
        return true;
    if (index == page->cursor)
        return act(page, PT_ACTION_OPEN);
    pt_page_select(page, index);
    return true;
}

const struct pt_view pt_view_lock = {
    .name = "Lock",
    .empty = "Nobody waited for this lock in this stretch of time, or nothing passes the filters.",
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_RIGHT, "Waiters"},
                          {PT_ACTION_ANNOTATE, "Annotate"}),
    .build = build,
    .draw = draw,
    .act = act,
    .click = click,
    .detail = detail,
    .detail_height = 2,
    .state_size = sizeof(struct panes),
};
