/* Questions about a finished tree. */
#include "src/profile/tree.h"

/* A node, at its place in depth-first order. Its descendants follow it, up to the place @end. */
struct node_visit {
    uint32_t group;
    uint32_t end;
};

/* Following links through a large tree waits for memory at every turn, so the order is worked out
 * from the sizes of the subtrees instead. Fills @places, by node. The caller frees the result. */
static struct node_visit *order_depth_first(const struct pt_tree *tree, const uint32_t *group_of,
                                            uint32_t *places)
{
    struct node_visit *visits = g_new(struct node_visit, tree->count);

    /* First each node's number of descendants, then the end of the room for its children. */
    memset(places, 0, tree->count * sizeof(*places));
    for (uint32_t node = tree->count - 1; node > 0; node--)
        places[tree->nodes[node].parent] += places[node] + 1;
    places[0] = tree->count;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t *room = &places[tree->nodes[node].parent], end = *room;

        *room -= places[node] + 1;
        visits[*room] = (struct node_visit){group_of[node], end};
        places[node] = end;
    }
    /* Children were placed from the end, which has left each node at its first child's place. */
    for (uint32_t node = 0; node < tree->count; node++)
        places[node]--;
    return visits;
}

bool *pt_tree_find_repeats(const struct pt_tree *tree, const uint32_t *group_of, uint32_t groups)
{
    g_autofree uint32_t *places = g_new(uint32_t, tree->count);
    g_autofree struct node_visit *visits = order_depth_first(tree, group_of, places);
    g_autofree uint32_t *covered_to = g_new0(uint32_t, groups + 1);
    g_autofree bool *repeats_at = g_new0(bool, tree->count);
    bool *repeats = g_new(bool, tree->count);

    for (uint32_t place = 1; place < tree->count; place++) {
        struct node_visit visit = visits[place];

        if (visit.group == PT_NONE)
            continue;
        repeats_at[place] = place < covered_to[visit.group];
        covered_to[visit.group] = MAX(covered_to[visit.group], visit.end);
    }
    for (uint32_t node = 0; node < tree->count; node++)
        repeats[node] = repeats_at[places[node]];
    return repeats;
}

void pt_tree_destroy(struct pt_tree *tree)
{
    if (!tree)
        return;
    for (uint32_t set = 0; set < tree->cell_sets; set += PT_TREE_CHUNK)
        g_free(tree->chunks[set / PT_TREE_CHUNK]);
    g_free(tree->chunks);
    g_free(tree->nodes);
    g_free(tree);
}

uint32_t pt_tree_hottest_node(const struct pt_tree *tree, uint32_t function, uint32_t metric)
{
    uint32_t best = 0;

    for (uint32_t node = 1; node < tree->count; node++) {
        if (tree->nodes[node].function != function)
            continue;

        uint64_t self = pt_tree_self(tree, node)[metric].sum;
        uint64_t best_self = pt_tree_self(tree, best)[metric].sum;
        if (!best || self > best_self ||
            (self == best_self &&
             pt_tree_total(tree, node)[metric].sum > pt_tree_total(tree, best)[metric].sum))
            best = node;
    }
    return best;
}
