#include "tui/views/branches.h"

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

static uint64_t *weigh_matching_stacks(struct pt_page *page, const struct pt_branches *branches)
{
    const struct pt_tree *tree = branches->tree;
    g_autofree bool *matches = match_functions(page, page->screen->filter_text->str);
    g_autofree bool *within = g_new0(bool, tree->count);
    uint64_t *kept = g_new0(uint64_t, tree->count);

    for (uint32_t node = 1; node < tree->count; node++)
        within[node] = within[tree->nodes[node].parent] || matches[tree->nodes[node].function];
    for (uint32_t node = tree->count - 1; node > 0; node--) {
        if (within[node])
            kept[node] = pt_tree_total(tree, node)[branches->weight].sum;
        kept[tree->nodes[node].parent] += kept[node];
    }
    return kept;
}

struct pt_branches pt_branches_of(struct pt_page *page, bool inverted)
{
    struct pt_branches branches = {.tree = pt_snapshot_tree(page->snapshot, inverted),
                                   .weight = pt_screen_weight(page->screen)};

    if (page->screen->filter_text->len)
        branches.kept = pt_page_own(page, weigh_matching_stacks(page, &branches));
    return branches;
}

const bool *pt_branches_above_matches(struct pt_page *page, const struct pt_tree *tree,
                                      const char *text)
{
    g_autofree bool *matches = match_functions(page, text);
    bool *above = pt_page_own(page, g_new0(bool, tree->count));

    for (uint32_t node = tree->count - 1; node > 0; node--)
        above[tree->nodes[node].parent] |= above[node] || matches[tree->nodes[node].function];
    return above;
}

struct pt_entry pt_branches_entry(struct pt_page *page, const struct pt_tree *tree, uint32_t node,
                                  const struct pt_entry *parent)
{
    struct pt_entry entry = pt_page_describe(page, PT_ENTRY_FUNCTION, tree->nodes[node].function);

    entry.self = pt_tree_self(tree, node);
    entry.total = pt_tree_total(tree, node);
    if (!parent && node && tree != page->snapshot->tree)
        entry.self = entry.total; /* bottom-up, the top level is where samples ended */
    entry.branch.node = node;
    if (parent) {
        entry.key += (parent->key ^ parent->key >> 31) * UINT64_C(0x9e3779b97f4a7c15);
        entry.branch.depth = parent->branch.depth + 1;
    }
    return entry;
}

void pt_branches_defer(struct pt_page *page, int first, GArray *stack)
{
    for (int i = pt_page_count(page) - 1; i >= first; i--)
        g_array_append_vals(stack, pt_page_entry(page, i), 1);
    g_array_set_size(page->entries, first);
}

struct pt_entry pt_branches_resume(struct pt_page *page, GArray *stack)
{
    struct pt_entry entry = g_array_index(stack, struct pt_entry, stack->len - 1);

    g_array_set_size(stack, stack->len - 1);
    return *pt_page_add(page, &entry);
}

void pt_branches_select_parent(struct pt_page *page)
{
    uint32_t depth = pt_page_entry(page, page->cursor)->branch.depth;

    for (int i = page->cursor; i >= 0; i--) {
        if (pt_page_entry(page, i)->branch.depth < depth) {
            pt_page_select(page, i);
            return;
        }
    }
}
