#include "src/profile/tree_builder.h"

#include "src/profile/internal.h"

#define FIRST_CAPACITY 256

static uint32_t add_cells(struct pt_tree *tree)
{
    if (tree->cell_sets % PT_TREE_CHUNK == 0) {
        uint32_t chunk = tree->cell_sets / PT_TREE_CHUNK;

        tree->chunks = g_renew(struct pt_cell *, tree->chunks, chunk + 1);
        tree->chunks[chunk] = g_new0(struct pt_cell, (size_t)PT_TREE_CHUNK * tree->width + 1);
    }
    return tree->cell_sets++;
}

struct pt_cell *pt_tree_own_cells(struct pt_tree *tree, uint32_t *index)
{
    if (!*index)
        *index = add_cells(tree);
    return pt_tree_cells(tree, *index);
}

void pt_tree_builder_begin(struct pt_tree_builder *builder, uint32_t width)
{
    struct pt_tree *tree = g_new(struct pt_tree, 1);

    *tree = (struct pt_tree){.nodes = g_new(struct pt_node, FIRST_CAPACITY),
                             .count = 1,
                             .width = width,
                             .labels = PT_FUNCTION_ROOT + 1};
    tree->nodes[0] = (struct pt_node){.function = PT_FUNCTION_ROOT};
    add_cells(tree);
    *builder = (struct pt_tree_builder){.tree = tree, .capacity = FIRST_CAPACITY};
}

uint32_t pt_tree_builder_add(struct pt_tree_builder *builder, uint32_t parent, uint32_t label)
{
    struct pt_tree *tree = builder->tree;

    if (tree->count == builder->capacity) {
        builder->capacity *= 2;
        tree->nodes = g_renew(struct pt_node, tree->nodes, builder->capacity);
    }

    /* A first child stays first. */
    uint32_t first = tree->nodes[parent].first_child;
    uint32_t *link = first ? &tree->nodes[first].next_sibling : &tree->nodes[parent].first_child;

    tree->nodes[tree->count] =
        (struct pt_node){.function = label, .parent = parent, .next_sibling = *link};
    tree->labels = MAX(tree->labels, label + 1);
    *link = tree->count;
    return tree->count++;
}

/* Most nodes have one child, and so need no place in the map. */
uint32_t pt_tree_builder_child(struct pt_tree_builder *builder, uint32_t parent, uint32_t label)
{
    const struct pt_tree *tree = builder->tree;
    uint32_t node = tree->nodes[parent].first_child;

    if (node && tree->nodes[node].function != label)
        node = pt_int_map_intern(&builder->children, pt_int_pair(parent, label), tree->count);
    return node && node < tree->count ? node : pt_tree_builder_add(builder, parent, label);
}

void pt_tree_add_samples(struct pt_tree *tree, const struct pt_profile *profile,
                         const uint32_t *nodes, const struct pt_sample *samples, size_t count)
{
    struct pt_cell *cells[PT_SCAN_BATCH];

    /* In three rounds, so that the cache misses of each overlap. */
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&tree->nodes[nodes[i]].self);
    for (size_t i = 0; i < count; i++) {
        cells[i] = pt_tree_own_cells(tree, &tree->nodes[nodes[i]].self);
        __builtin_prefetch(&cells[i][samples[i].metric]);
    }
    for (size_t i = 0; i < count; i++)
        pt_cells_add_sample_inline(cells[i], profile, &samples[i]);
}

uint32_t pt_tree_common_ancestor(const struct pt_tree *tree, uint32_t one, uint32_t other)
{
    while (one != other) {
        uint32_t *later = one > other ? &one : &other;

        *later = tree->nodes[*later].parent;
    }
    return one;
}

void pt_tree_add_intervals(struct pt_tree *tree, const struct pt_profile *profile,
                           const uint32_t *first, const uint32_t *nodes,
                           const struct pt_sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool has_moved = profile->interval_metrics >> samples[i].metric & 1 && first[i] != nodes[i];
        uint32_t *cells =
            has_moved ? &tree->nodes[pt_tree_common_ancestor(tree, first[i], nodes[i])].total
                      : &tree->nodes[nodes[i]].self;

        pt_cells_add_sample_inline(pt_tree_own_cells(tree, cells), profile, &samples[i]);
    }
}

/* Its children have been through here, and have left their sum in .total. */
static void complete_total(struct pt_tree *tree, struct pt_node *node)
{
    if (!node->total)
        node->total = node->self;
    else if (node->self)
        pt_cells_add(pt_tree_cells(tree, node->total), pt_tree_cells(tree, node->self),
                     tree->width);
}

struct pt_tree *pt_tree_builder_finish(struct pt_tree_builder *builder)
{
    struct pt_tree *tree = builder->tree;

    pt_int_map_clear(&builder->children);
    for (uint32_t index = tree->count - 1; index > 0; index--) {
        struct pt_node *node = &tree->nodes[index], *parent = &tree->nodes[node->parent];

        if (index >= 2 * PT_FETCH_AHEAD) {
            __builtin_prefetch(&tree->nodes[node[-2 * PT_FETCH_AHEAD].parent].self);
            __builtin_prefetch(pt_tree_total(tree, node[-PT_FETCH_AHEAD].parent));
        }
        complete_total(tree, node);
        if (!parent->self && !parent->total && parent->first_child == index && !node->next_sibling)
            parent->total = node->total;
        else if (node->total)
            pt_cells_add(pt_tree_own_cells(tree, &parent->total), pt_tree_cells(tree, node->total),
                         tree->width);
    }
    complete_total(tree, &tree->nodes[0]);
    return tree;
}
