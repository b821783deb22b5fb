#include "src/profile/rows.h"

#include <math.h>

#include "src/base/sort.h"
#include "src/profile/internal.h"
#include "src/profile/sparse.h"
#include "src/profile/tree_builder.h"

#define NO_KEY UINT64_MAX

/* Rows under construction, each found by a key whose low half is its id. */
struct collector {
    /* These two give a key's row's index plus one: the first for keys below small_keys. */
    uint32_t *small_indices;
    struct pt_int_map indices;
    uint32_t small_keys;
    GArray *keys;
    GArray *cells; /* self and then total, for each row */
    uint32_t width;
};

static struct collector collector_for(uint32_t width, uint32_t small_keys)
{
    return (struct collector){.small_indices = g_new0(uint32_t, small_keys + 1),
                              .small_keys = small_keys,
                              .keys = g_array_new(false, false, sizeof(uint64_t)),
                              .cells = g_array_new(false, true, sizeof(struct pt_cell)),
                              .width = width};
}

static uint32_t find_or_add_row(struct collector *collector, uint64_t key)
{
    uint32_t index = collector->keys->len;

    if (key < collector->small_keys)
        collector->small_indices[key] = index + 1;
    else
        index = pt_int_map_intern(&collector->indices, key, index + 1) - 1;
    if (index == collector->keys->len) {
        g_array_append_val(collector->keys, key);
        g_array_set_size(collector->cells, collector->keys->len * 2 * collector->width + 1);
    }
    return index;
}

static inline uint32_t row_for(struct collector *collector, uint64_t key)
{
    uint32_t known = key < collector->small_keys ? collector->small_indices[key] : 0;

    return known ? known - 1 : find_or_add_row(collector, key);
}

static struct pt_cell *self_of(const struct collector *collector, uint32_t index)
{
    return &g_array_index(collector->cells, struct pt_cell, (size_t)index * 2 * collector->width);
}

static struct pt_cell *total_of(const struct collector *collector, uint32_t index)
{
    return self_of(collector, index) + collector->width;
}

/* Ends @collector. With @high_halves, also hands over the other half of each row's key. */
static struct pt_rows *finish(struct collector *collector, uint32_t **high_halves)
{
    struct pt_rows *rows = g_new0(struct pt_rows, 1);

    rows->count = collector->keys->len;
    rows->width = collector->width;
    rows->rows = g_new(struct pt_row, MAX(rows->count, 1)); /* loops add to it, so never NULL */
    if (high_halves)
        *high_halves = g_new(uint32_t, rows->count);
    for (uint32_t i = 0; i < rows->count; i++) {
        uint64_t key = g_array_index(collector->keys, uint64_t, i);

        rows->rows[i] =
            (struct pt_row){(uint32_t)key, self_of(collector, i), total_of(collector, i)};
        if (high_halves)
            (*high_halves)[i] = key >> 32;
    }
    rows->cells = (struct pt_cell *)g_array_free(collector->cells, false);
    g_array_unref(collector->keys);
    pt_int_map_clear(&collector->indices);
    g_free(collector->small_indices);
    return rows;
}

void pt_rows_destroy(struct pt_rows *rows)
{
    if (!rows)
        return;
    g_free(rows->rows);
    g_free(rows->cells);
    g_free(rows);
}

/* The key of the row for @node, or NO_KEY. */
typedef uint64_t key_fn(void *user, const struct pt_tree *tree, uint32_t node);

static void add_nodes(struct collector *collector, const struct pt_tree *tree,
                      const uint32_t *row_of)
{
    g_autofree bool *repeats = pt_tree_find_repeats(tree, row_of, collector->keys->len);

    for (uint32_t node = 1; node < tree->count; node++) {
        if (row_of[node] == PT_NONE)
            continue;
        if (tree->nodes[node].self)
            pt_cells_add(self_of(collector, row_of[node]), pt_tree_self(tree, node), tree->width);
        if (!repeats[node])
            pt_cells_add(total_of(collector, row_of[node]), pt_tree_total(tree, node), tree->width);
    }
}

/* Sums nodes by key. A stack that passes a key several times adds to its total once. Inlined, so
 * that the key is too. */
G_ALWAYS_INLINE static inline struct pt_rows *
group_nodes(const struct pt_tree *tree, key_fn *key_of, void *user, uint32_t **high_halves)
{
    struct collector collector = collector_for(tree->width, tree->labels);
    g_autofree uint32_t *row_of = g_new(uint32_t, tree->count);

    for (uint32_t node = 1; node < tree->count; node++) {
        uint64_t key = tree->nodes[node].total ? key_of(user, tree, node) : NO_KEY;

        row_of[node] = key == NO_KEY ? PT_NONE : row_for(&collector, key);
    }
    add_nodes(&collector, tree, row_of);
    return finish(&collector, high_halves);
}

static uint32_t label_above(const struct pt_tree *tree, uint32_t node)
{
    return tree->nodes[tree->nodes[node].parent].function;
}

static uint64_t by_label(void *user, const struct pt_tree *tree, uint32_t node)
{
    return tree->nodes[node].function == PT_FUNCTION_ROOT ? NO_KEY : tree->nodes[node].function;
}

static uint64_t by_edge(void *user, const struct pt_tree *tree, uint32_t node)
{
    uint32_t above = label_above(tree, node);

    return above == PT_FUNCTION_ROOT ? NO_KEY : pt_int_pair(above, tree->nodes[node].function);
}

struct lines {
    const struct pt_profile *profile;
    uint32_t function;
    struct pt_int_map locations; /* a line to the first location that was met on it */
};

static uint64_t by_line(void *user, const struct pt_tree *tree, uint32_t node)
{
    struct lines *lines = user;
    uint32_t location = tree->nodes[node].function;
    if (location == PT_FUNCTION_ROOT)
        return NO_KEY;

    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(lines->profile, location, &frames);
    uint32_t own = pt_frames_find(frames, count, lines->function);
    uint64_t line = (uintptr_t)frames[own].file ^ (uint64_t)frames[own].line << 40;
    return pt_int_map_intern(&lines->locations, line, location);
}

struct pt_rows *pt_rows_of_functions(const struct pt_tree *tree)
{
    return group_nodes(tree, by_label, NULL, NULL);
}

/* Where few nodes add to the rows, those are copied to a small tree that is labelled by row. */
static uint32_t copy_node(struct pt_tree_builder *copies, uint32_t parent,
                          const struct pt_node *node, uint32_t label)
{
    uint32_t copy = pt_tree_builder_add(copies, parent, label);

    copies->tree->nodes[copy].self = node->self;
    copies->tree->nodes[copy].total = node->total;
    return copy;
}

/* Ends @copies. Label 0 gets no row. */
static struct pt_rows *rows_of_copies(struct pt_tree_builder *copies,
                                      const struct pt_tree *original)
{
    g_autoptr(pt_tree) tree = copies->tree;
    struct pt_tree with_cells = *tree;

    with_cells.chunks = original->chunks;
    return pt_rows_of_functions(&with_cells);
}

/* What a node of one function, or below one, hands to its children. */
enum {
    INSIDE = 1,
    IS_FUNCTION = 2,
    COPY_SHIFT = 2, /* the other bits are the nearest copy on its path */
};

static struct pt_rows *rows_of_calls(const struct pt_tree *tree, uint32_t function, bool callers)
{
    g_auto(pt_sparse) marks = pt_sparse_of_zeros(tree->count);
    struct pt_tree_builder copies;

    pt_tree_builder_begin(&copies, tree->width);
    if (function == PT_FUNCTION_ROOT)
        pt_sparse_set(&marks, 0, INSIDE | IS_FUNCTION);
    for (uint32_t index = 1; index < tree->count; index++) {
        const struct pt_node *node = &tree->nodes[index];
        uint32_t above = pt_sparse_get(&marks, node->parent), copy = above >> COPY_SHIFT;
        bool matches = node->function == function;

        pt_sparse_fetch(&marks, tree->nodes[MIN(index + PT_FETCH_AHEAD, tree->count - 1)].parent);
        if (!above && !matches)
            continue;
        if (callers && matches)
            copy = copy_node(&copies, copy, node, label_above(tree, index));
        else if (!callers && above & IS_FUNCTION)
            copy = copy_node(&copies, copy, node, node->function);
        pt_sparse_set(&marks, index, copy << COPY_SHIFT | (matches ? IS_FUNCTION : 0) | INSIDE);
    }
    return rows_of_copies(&copies, tree);
}

struct pt_rows *pt_rows_of_callers(const struct pt_tree *tree, uint32_t function)
{
    return rows_of_calls(tree, function, true);
}

struct pt_rows *pt_rows_of_callees(const struct pt_tree *tree, uint32_t function)
{
    return rows_of_calls(tree, function, false);
}

struct pt_rows *pt_rows_of_edges(const struct pt_tree *tree, uint32_t **callers)
{
    return group_nodes(tree, by_edge, NULL, callers);
}

struct pt_rows *pt_rows_of_images(const struct pt_profile *profile, const struct pt_tree *tree)
{
    g_autofree uint32_t *images = g_new(uint32_t, tree->labels);
    g_autofree uint32_t *nearest = g_new(uint32_t, tree->count);
    struct pt_tree_builder copies;

    G_STATIC_ASSERT(PT_IMAGE_MARKERS == 0);
    for (uint32_t function = 0; function < tree->labels; function++)
        images[function] = pt_profile_function(profile, function)->image;
    pt_tree_builder_begin(&copies, tree->width);
    nearest[0] = 0;
    for (uint32_t index = 1; index < tree->count; index++) {
        const struct pt_node *node = &tree->nodes[index];
        uint32_t image = images[node->function], copy = nearest[node->parent];
        bool adds = node->self || image != copies.tree->nodes[copy].function;

        nearest[index] = adds ? copy_node(&copies, copy, node, image) : copy;
    }
    return rows_of_copies(&copies, tree);
}

struct pt_rows *pt_rows_of_lines(const struct pt_profile *profile, const struct pt_tree *within,
                                 uint32_t function)
{
    struct lines lines = {.profile = profile, .function = function};
    struct pt_rows *rows = group_nodes(within, by_line, &lines, NULL);

    pt_int_map_clear(&lines.locations);
    return rows;
}

struct sample_grouping {
    struct collector collector;
    const struct pt_profile *profile;
    bool by_datum;
};

static void group_samples(void *user, const struct pt_sample *samples, size_t count)
{
    struct sample_grouping *grouping = user;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        if (grouping->by_datum && sample->datum == PT_DATUM_NONE)
            continue;

        uint32_t row =
            row_for(&grouping->collector, grouping->by_datum ? sample->datum : sample->thread);
        pt_cells_add_sample_inline(self_of(&grouping->collector, row), grouping->profile, sample);
    }
}

static struct pt_rows *rows_of_samples(const struct pt_profile *profile,
                                       const struct pt_filter *filter, bool by_datum)
{
    uint32_t ids = pt_profile_count(profile, by_datum ? PT_TABLE_DATA : PT_TABLE_THREADS);
    struct sample_grouping grouping = {
        collector_for(pt_profile_count(profile, PT_TABLE_METRICS), ids), profile, by_datum};

    if (!by_datum || ids > PT_DATUM_NONE + 1)
        pt_filter_scan(filter, profile, PT_LOG_SAMPLES, group_samples, &grouping);

    struct pt_rows *rows = finish(&grouping.collector, NULL);
    for (uint32_t i = 0; i < rows->count; i++)
        rows->rows[i].total = rows->rows[i].self;
    return rows;
}

struct pt_rows *pt_rows_of_threads(const struct pt_profile *profile, const struct pt_filter *filter)
{
    return rows_of_samples(profile, filter, false);
}

struct pt_rows *pt_rows_of_data(const struct pt_profile *profile, const struct pt_filter *filter)
{
    return rows_of_samples(profile, filter, true);
}

struct ranked_row {
    uint64_t key;
    const struct pt_row *row;
};

/* Smaller for a larger @value. */
static uint64_t descending_key(double value)
{
    uint64_t bits;

    value += 0; /* makes the two zeros one */
    memcpy(&bits, &value, sizeof(bits));
    return bits >> 63 ? bits : ~bits ^ UINT64_C(1) << 63;
}

static double rank_of(const struct pt_profile *profile, uint32_t metric,
                      const struct pt_cell *cells)
{
    double value = pt_metric_value(profile, metric, cells);

    return isnan(value) ? -INFINITY : value;
}

void pt_rows_sort(struct pt_rows *rows, const struct pt_profile *profile, uint32_t metric,
                  bool by_total)
{
    if (rows->count < 2)
        return;

    g_autofree struct pt_row *unsorted = g_memdup2(rows->rows, rows->count * sizeof(*unsorted));
    g_autoptr(GArray) order =
        g_array_sized_new(false, false, sizeof(struct ranked_row), rows->count);
    struct ranked_row *ranked = (struct ranked_row *)g_array_set_size(order, rows->count)->data;

    /* Each sort keeps the order of equals, so the key that matters most comes last. */
    for (uint32_t i = 0; i < rows->count; i++)
        ranked[i] = (struct ranked_row){unsorted[i].id, &unsorted[i]};
    for (int pass = 0; pass < 2; pass++) {
        pt_sort_by_key(order);
        ranked = (struct ranked_row *)order->data;
        for (uint32_t i = 0; i < rows->count; i++)
            ranked[i].key = descending_key(rank_of(
                profile, metric, pass == by_total ? ranked[i].row->total : ranked[i].row->self));
    }
    pt_sort_by_key(order);
    for (uint32_t i = 0; i < rows->count; i++)
        rows->rows[i] = *g_array_index(order, struct ranked_row, i).row;
}
