#include "src/profile/internal.h"
#include "src/profile/tree_builder.h"

struct pt_tree_builder {
    struct pt_tree *tree;
    uint32_t capacity;
    struct pt_int_map children; /* (parent, label) to a node */
};

static struct pt_cell *cells_of(struct pt_cell *cells, const struct pt_tree *tree, uint32_t node)
{
    return &cells[(size_t)node * tree->width];
}

static uint32_t add_node(struct pt_tree_builder *builder, struct pt_node node)
{
    struct pt_tree *tree = builder->tree;

    if (tree->count == builder->capacity) {
        builder->capacity = MAX(256, builder->capacity * 2);
        tree->nodes = g_renew(struct pt_node, tree->nodes, builder->capacity);
        tree->self =
            g_renew(struct pt_cell, tree->self, (size_t)builder->capacity * tree->width + 1);
    }
    tree->nodes[tree->count] = node;
    memset(cells_of(tree->self, tree, tree->count), 0, tree->width * sizeof(struct pt_cell));
    return tree->count++;
}

static void begin(struct pt_tree_builder *builder, uint32_t width)
{
    *builder = (struct pt_tree_builder){.tree = g_new0(struct pt_tree, 1)};
    builder->tree->width = width;
    add_node(builder, (struct pt_node){.function = PT_FUNCTION_ROOT});
}

uint32_t pt_tree_builder_child(struct pt_tree_builder *builder, uint32_t parent, uint32_t label)
{
    struct pt_tree *tree = builder->tree;
    uint32_t node = pt_int_map_intern(&builder->children, pt_int_pair(parent, label), tree->count);

    if (node == tree->count) {
        add_node(builder, (struct pt_node){.function = label,
                                           .parent = parent,
                                           .next_sibling = tree->nodes[parent].first_child});
        tree->nodes[parent].first_child = node;
    }
    return node;
}

uint32_t pt_tree_builder_label(const struct pt_tree_builder *builder, uint32_t node)
{
    return builder->tree->nodes[node].function;
}

bool *pt_tree_find_repeats(const struct pt_tree *tree, const uint32_t *group_of, uint32_t groups)
{
    g_autofree bool *on_path = g_new0(bool, groups + 1);
    bool *repeats = g_new0(bool, tree->count);

    for (uint32_t node = tree->nodes[0].first_child; node;) {
        if (group_of[node] != PT_NONE) {
            repeats[node] = on_path[group_of[node]];
            on_path[group_of[node]] = true;
        }

        uint32_t next = tree->nodes[node].first_child;
        for (; !next && node; node = tree->nodes[node].parent) {
            if (group_of[node] != PT_NONE)
                on_path[group_of[node]] = repeats[node];
            next = tree->nodes[node].next_sibling;
        }
        node = next;
    }
    return repeats;
}

static void mark_recursion(struct pt_tree *tree)
{
    g_autofree uint32_t *functions = g_new0(uint32_t, tree->count);
    uint32_t largest = 0;

    for (uint32_t node = 0; node < tree->count; node++) {
        functions[node] = tree->nodes[node].function;
        largest = MAX(largest, functions[node]);
    }

    g_autofree bool *repeats = pt_tree_find_repeats(tree, functions, largest + 1);
    for (uint32_t node = 0; node < tree->count; node++)
        tree->nodes[node].recursive = repeats[node];
}

static struct pt_tree *finish(struct pt_tree_builder *builder)
{
    struct pt_tree *tree = builder->tree;

    pt_int_map_clear(&builder->children);
    tree->total =
        g_memdup2(tree->self, ((size_t)tree->count * tree->width + 1) * sizeof(struct pt_cell));
    for (uint32_t node = tree->count - 1; node > 0; node--) {
        pt_cells_add(cells_of(tree->total, tree, tree->nodes[node].parent),
                     pt_tree_total(tree, node), tree->width);
    }
    mark_recursion(tree);
    return tree;
}

struct gatherer {
    struct pt_tree_builder builder;
    const struct pt_profile *profile;
    pt_descend_fn *descend;
    void *user;
    uint32_t *known_nodes; /* a context's node plus one, or 0 */
    GArray *unknown;       /* contexts on the way up to one whose node is known */
};

static uint32_t node_of_context(struct gatherer *gatherer, uint32_t context)
{
    const struct pt_context *contexts = pt_profile_context(gatherer->profile, 0);
    GArray *unknown = gatherer->unknown;

    if (gatherer->known_nodes[context])
        return gatherer->known_nodes[context] - 1;
    for (; !gatherer->known_nodes[context]; context = contexts[context].parent)
        g_array_append_val(unknown, context);

    uint32_t node = gatherer->known_nodes[context] - 1;
    for (uint32_t i = unknown->len; i-- > 0;) {
        context = g_array_index(unknown, uint32_t, i);
        node =
            gatherer->descend(gatherer->user, &gatherer->builder, node, contexts[context].location);
        gatherer->known_nodes[context] = node + 1;
    }
    g_array_set_size(unknown, 0);
    return node;
}

static void gather(void *user, const struct pt_sample *samples, size_t count)
{
    struct gatherer *gatherer = user;
    struct pt_tree *tree = gatherer->builder.tree;

    for (size_t i = 0; i < count; i++) {
        uint32_t node = node_of_context(gatherer, samples[i].context);

        pt_cells_add_sample(cells_of(tree->self, tree, node), gatherer->profile, &samples[i]);
    }
}

struct pt_tree *pt_tree_build(const struct pt_profile *profile, const struct pt_filter *filter,
                              pt_descend_fn *descend, void *user)
{
    g_autofree uint32_t *known_nodes =
        g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_CONTEXTS));
    g_autoptr(GArray) unknown = g_array_new(false, false, sizeof(uint32_t));
    struct gatherer gatherer = {.profile = profile,
                                .descend = descend,
                                .user = user,
                                .known_nodes = known_nodes,
                                .unknown = unknown};

    begin(&gatherer.builder, pt_profile_count(profile, PT_TABLE_METRICS));
    known_nodes[PT_CONTEXT_ROOT] = 1;
    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, gather, &gatherer);
    return finish(&gatherer.builder);
}

struct by_function {
    const struct pt_profile *profile;
    uint32_t hidden_flags;
};

static uint32_t descend_by_function(void *user, struct pt_tree_builder *builder, uint32_t parent,
                                    uint32_t location)
{
    const struct by_function *by = user;
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(by->profile, location, &frames);

    for (uint32_t i = 0; i < count; i++) {
        if (!by->hidden_flags ||
            !(pt_profile_function(by->profile, frames[i].function)->flags & by->hidden_flags))
            parent = pt_tree_builder_child(builder, parent, frames[i].function);
    }
    return parent;
}

struct pt_tree *pt_tree_create(const struct pt_profile *profile, const struct pt_filter *filter)
{
    struct by_function by = {profile, filter->hide_glue ? PT_FUNCTION_GLUE : 0};

    return pt_tree_build(profile, filter, descend_by_function, &by);
}

struct pt_tree *pt_tree_create_inverted(const struct pt_tree *tree)
{
    struct pt_tree_builder builder;

    begin(&builder, tree->width);
    for (uint32_t leaf = 0; leaf < tree->count; leaf++) {
        if (pt_cells_empty(pt_tree_self(tree, leaf), tree->width))
            continue;

        uint32_t inverted = 0;
        for (uint32_t node = leaf; node; node = tree->nodes[node].parent)
            inverted = pt_tree_builder_child(&builder, inverted, tree->nodes[node].function);
        pt_cells_add(cells_of(builder.tree->self, builder.tree, inverted), pt_tree_self(tree, leaf),
                     tree->width);
    }
    return finish(&builder);
}

void pt_tree_destroy(struct pt_tree *tree)
{
    if (!tree)
        return;
    g_free(tree->nodes);
    g_free(tree->self);
    g_free(tree->total);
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
