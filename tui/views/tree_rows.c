#include "tui/views/tree_rows.h"

#define TRUNK_SHARE 0.9
#define SHORTEST_TRUNK 2
/* The last frames of a chain say what the work is, so this many stay in sight. */
#define LEAST_KEPT 3
#define MOST_KEPT 7

/* By function id. The caller frees the array. */
static bool *match_functions(struct pt_page *page, const char *text)
{
    const struct pt_rows *rows = pt_snapshot_rows(page->snapshot, PT_ROWS_OF_FUNCTIONS, 0);
    bool *matches = g_new0(bool, pt_profile_count(page->screen->profile, PT_TABLE_FUNCTIONS));

    for (uint32_t i = 0; i < rows->count; i++) {
        struct pt_entry entry = pt_page_describe(page, PT_ENTRY_FUNCTION, rows->rows[i].id);

        matches[entry.id] = pt_entry_matches(&entry, text);
    }
    return matches;
}

/* Each array is by node of the top-down tree. Those that the direction does not need are NULL. */
struct pt_matches {
    uint16_t *reach;      /* frames from the node up to its outermost match, both counted; or 0 */
    bool *above;          /* whether a function below it matches */
    uint64_t *kept_below; /* the weight of the stacks whose first match is below it */
    /* By function instead: the weight of the stacks that have a match, and end in it. The root has
     * that of all. */
    uint64_t *kept_ending;
};

static void look_below(struct pt_matches *matches, const struct pt_tree_rows *rows,
                       const bool *functions)
{
    const struct pt_tree *tree = rows->top_down;

    for (uint32_t node = tree->count - 1; node > 0; node--) {
        uint32_t parent = tree->nodes[node].parent;

        matches->above[parent] |= matches->above[node] | functions[tree->nodes[node].function];
        if (matches->reach[node] == 1)
            matches->kept_below[parent] += pt_tree_total(tree, node)[rows->weight].sum;
        else if (!matches->reach[node] && matches->above[node])
            matches->kept_below[parent] += matches->kept_below[node];
    }
}

/* In the order of the nodes, which is far kinder to the cache than that of the inversion. */
static void weigh_endings(struct pt_matches *matches, const struct pt_tree_rows *rows)
{
    const struct pt_tree *tree = rows->top_down;

    for (uint32_t node = 1; node < tree->count; node++) {
        uint64_t weight = matches->reach[node] ? pt_tree_self(tree, node)[rows->weight].sum : 0;

        __builtin_prefetch(pt_tree_self(tree, MIN(node + PT_FETCH_AHEAD, tree->count - 1)));
        if (weight) {
            matches->kept_ending[tree->nodes[node].function] += weight;
            matches->kept_ending[PT_FUNCTION_ROOT] += weight;
        }
    }
}

const struct pt_matches *pt_tree_rows_match(struct pt_page *page, const struct pt_tree_rows *rows,
                                            const char *text)
{
    const struct pt_tree *tree = rows->top_down;
    g_autofree bool *functions = match_functions(page, text);
    struct pt_matches *matches = pt_page_own(page, g_new0(struct pt_matches, 1));
    uint16_t *reach = matches->reach = pt_page_own(page, g_new(uint16_t, tree->count));

    reach[0] = 0;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t above = reach[tree->nodes[node].parent];

        reach[node] =
            MIN(above + ((above != 0) | functions[tree->nodes[node].function]), UINT16_MAX);
    }
    if (!rows->inversion) {
        matches->above = pt_page_own(page, g_new0(bool, tree->count));
        matches->kept_below = pt_page_own(page, g_new0(uint64_t, tree->count));
        look_below(matches, rows, functions);
    } else {
        matches->kept_ending = pt_page_own(page, g_new0(uint64_t, tree->labels));
        weigh_endings(matches, rows);
    }
    return matches;
}

bool pt_tree_rows_is_above_match(const struct pt_tree_rows *rows, const struct pt_matches *matches,
                                 uint32_t node)
{
    if (!rows->inversion)
        return matches->above[node];

    const struct pt_inverted_stack *stacks;
    uint32_t count = pt_inversion_stacks(rows->inversion, node, &stacks);
    uint32_t depth = pt_inversion_depth(rows->inversion, node);
    for (uint32_t i = 0; i < count; i++)
        if (matches->reach[stacks[i].leaf] > depth)
            return true;
    return false;
}

static uint64_t kept_weight(const struct pt_tree_rows *rows, uint32_t leaf)
{
    return rows->filter->reach[leaf] ? pt_tree_self(rows->top_down, leaf)[rows->weight].sum : 0;
}

static uint64_t weigh_matching_stacks(const struct pt_tree_rows *rows, uint32_t node)
{
    const struct pt_inverted_stack *stacks;
    uint32_t count = pt_inversion_stacks(rows->inversion, node, &stacks);
    uint64_t weight = 0;

    for (uint32_t i = 0; i < count; i++)
        weight += kept_weight(rows, stacks[i].leaf);
    return weight;
}

bool pt_tree_rows_passes(const struct pt_tree_rows *rows, uint32_t node)
{
    if (!rows->filter)
        return true;
    if (!rows->inversion) {
        /* Siblings are asked about in turn, and lie far apart. */
        uint32_t next = rows->tree->nodes[node].next_sibling;

        __builtin_prefetch(&rows->tree->nodes[next]);
        __builtin_prefetch(&rows->filter->reach[next]);
        __builtin_prefetch(&rows->filter->above[next]);
        if (!rows->filter->reach[node] && !rows->filter->above[node])
            return false;
    }
    if (!rows->inversion || !rows->tree->nodes[node].parent)
        return pt_tree_rows_weight(rows, node);

    const struct pt_inverted_stack *stacks;
    for (uint32_t i = pt_inversion_stacks(rows->inversion, node, &stacks); i--;)
        if (kept_weight(rows, stacks[i].leaf))
            return true;
    return false;
}

uint64_t pt_tree_rows_weight(const struct pt_tree_rows *rows, uint32_t node)
{
    const struct pt_matches *filter = rows->filter;

    if (filter && rows->inversion && !rows->tree->nodes[node].parent)
        return filter->kept_ending[rows->tree->nodes[node].function];
    if (filter && rows->inversion)
        return weigh_matching_stacks(rows, node);
    if (filter && !filter->reach[node])
        return filter->kept_below[node];
    return pt_tree_total(rows->tree, node)[rows->weight].sum;
}

struct pt_tree_rows pt_tree_rows_of(struct pt_page *page, bool inverted)
{
    struct pt_tree_rows rows = {.top_down = page->snapshot->tree,
                                .inversion =
                                    inverted ? pt_snapshot_inversion(page->snapshot) : NULL,
                                .tree = pt_snapshot_tree(page->snapshot, inverted),
                                .weight = pt_screen_weight(page->screen)};

    if (page->screen->filter_text->len)
        rows.filter = pt_tree_rows_match(page, &rows, page->screen->filter_text->str);
    return rows;
}

uint32_t pt_tree_rows_first_child(const struct pt_tree_rows *rows, uint32_t node)
{
    return rows->inversion ? pt_inversion_unfold(rows->inversion, node)
                           : rows->tree->nodes[node].first_child;
}

struct pt_entry pt_tree_rows_entry(struct pt_page *page, const struct pt_tree *tree, uint32_t node,
                                   const struct pt_entry *parent)
{
    __builtin_prefetch(&tree->nodes[tree->nodes[node].next_sibling]);

    struct pt_entry entry = pt_page_describe(page, PT_ENTRY_FUNCTION, tree->nodes[node].function);

    entry.self = pt_tree_self(tree, node);
    entry.total = pt_tree_total(tree, node);
    if (!parent && node && tree != page->snapshot->tree)
        entry.self = entry.total; /* bottom-up, the top level is where samples ended */
    entry.tree.node = node;
    __builtin_prefetch(entry.total);
    if (parent) {
        entry.key += (parent->key ^ parent->key >> 31) * UINT64_C(0x9e3779b97f4a7c15);
        entry.tree.depth = parent->tree.depth + 1;
    }
    return entry;
}

/* The child of @node that has at least the weight @least, which is more than half; or 0. */
static uint32_t find_heavy_child(const struct pt_tree_rows *rows, uint32_t node, double least)
{
    node = rows->tree->nodes[node].first_child;
    while (node && (double)pt_tree_rows_weight(rows, node) < least)
        node = rows->tree->nodes[node].next_sibling;
    return node;
}

static bool is_entry_point(const char *name)
{
    return g_str_equal(name, "main") || g_str_has_suffix(name, "::main") ||
           g_str_has_suffix(name, ".main") || g_str_equal(name, "<module>") ||
           g_str_equal(name, "<main>");
}

/* How many calls below @top the chain is to be shown again: at the program's own start, if any. */
static int measure_trunk(const struct pt_profile *profile, const struct pt_tree_rows *rows,
                         uint32_t top, double least)
{
    int length = 0, start = 0;

    for (uint32_t node = top; node; node = find_heavy_child(rows, node, least)) {
        length++;
        if (is_entry_point(pt_profile_function(profile, rows->tree->nodes[node].function)->name))
            start = length;
    }
    return start ? MAX(start - 1, length - MOST_KEPT) : length - LEAST_KEPT;
}

bool pt_tree_rows_skip_trunk(struct pt_page *page, const struct pt_tree_rows *rows,
                             struct pt_entry *entry, struct pt_entry *end)
{
    uint32_t top = entry->tree.node;
    double least = TRUNK_SHARE * (double)pt_tree_rows_weight(rows, top);

    /* What the user looks for may be in the trunk. */
    if (rows->inversion || rows->filter || page->screen->search_text->len || !top ||
        rows->tree->nodes[top].parent || !least)
        return false;

    int calls = measure_trunk(page->screen->profile, rows, top, least);
    if (calls - 1 < SHORTEST_TRUNK)
        return false;
    entry->tree.trunk = calls - 1;
    for (*end = *entry; calls--;)
        *end = pt_tree_rows_entry(page, rows->tree, find_heavy_child(rows, end->tree.node, least),
                                  end);
    end->tree.depth = entry->tree.depth + 1;
    return true;
}

void pt_tree_rows_draw_name(struct pt_pen *pen, enum pt_role role, const struct pt_entry *entry)
{
    pt_pen_name(pen, role, entry->name);
    if (entry->tree.trunk)
        pt_pen_format(pen, role, " › %u more", entry->tree.trunk);
}

void pt_tree_rows_defer(struct pt_page *page, int first, GArray *stack)
{
    for (int i = pt_page_count(page) - 1; i >= first; i--)
        g_array_append_vals(stack, pt_page_entry(page, i), 1);
    g_array_set_size(page->entries, first);
}

struct pt_entry pt_tree_rows_resume(struct pt_page *page, GArray *stack)
{
    struct pt_entry entry = g_array_index(stack, struct pt_entry, stack->len - 1);

    g_array_set_size(stack, stack->len - 1);
    return *pt_page_add(page, &entry);
}

void pt_tree_rows_select_parent(struct pt_page *page)
{
    uint32_t depth = pt_page_entry(page, page->cursor)->tree.depth;

    for (int i = page->cursor; i >= 0; i--) {
        if (pt_page_entry(page, i)->tree.depth < depth) {
            pt_page_select(page, i);
            return;
        }
    }
}
