#include "src/profile/rows.h"

#include <math.h>

#include "src/profile/internal.h"
#include "src/profile/tree_builder.h"

#define NO_KEY UINT64_MAX

/* Rows under construction, each found by a key whose low half is its id. */
struct collector {
    struct pt_int_map indices; /* a key to its row's index plus one */
    GArray *keys;
    GArray *cells; /* self and then total, for each row */
    uint32_t width;
};

static struct collector collector_for(uint32_t width)
{
    return (struct collector){.keys = g_array_new(false, false, sizeof(uint64_t)),
                              .cells = g_array_new(false, true, sizeof(struct pt_cell)),
                              .width = width};
}

static uint32_t row_for(struct collector *collector, uint64_t key)
{
    uint32_t index = pt_int_map_intern(&collector->indices, key, collector->keys->len + 1) - 1;

    if (index == collector->keys->len) {
        g_array_append_val(collector->keys, key);
        g_array_set_size(collector->cells, collector->keys->len * 2 * collector->width + 1);
    }
    return index;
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
    rows->rows = g_new(struct pt_row, rows->count);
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

struct grouping {
    /* The key of the row for a node that is labelled @label, under one labelled @above. */
    uint64_t (*key)(const struct grouping *grouping, uint32_t above, uint32_t label);
    const struct pt_profile *profile;
    uint32_t function;
    uint32_t **high_halves;
};

/* Sums nodes by key. A stack that passes a key several times adds to its total once. */
static struct pt_rows *group_nodes(const struct pt_tree *tree, const struct grouping *grouping)
{
    struct collector collector = collector_for(tree->width);
    g_autofree uint32_t *row_of = g_new0(uint32_t, tree->count);

    for (uint32_t node = 1; node < tree->count; node++) {
        const struct pt_node *child = &tree->nodes[node];
        uint64_t key =
            grouping->key(grouping, tree->nodes[child->parent].function, child->function);

        row_of[node] = key == NO_KEY ? PT_NONE : row_for(&collector, key);
    }

    g_autofree bool *repeats = pt_tree_find_repeats(tree, row_of, collector.keys->len);
    for (uint32_t node = 1; node < tree->count; node++) {
        if (row_of[node] == PT_NONE)
            continue;
        pt_cells_add(self_of(&collector, row_of[node]), pt_tree_self(tree, node), tree->width);
        if (!repeats[node])
            pt_cells_add(total_of(&collector, row_of[node]), pt_tree_total(tree, node),
                         tree->width);
    }
    return finish(&collector, grouping->high_halves);
}

static uint64_t by_label(const struct grouping *grouping, uint32_t above, uint32_t label)
{
    return label == PT_FUNCTION_ROOT ? NO_KEY : label;
}

static uint64_t by_caller(const struct grouping *grouping, uint32_t above, uint32_t label)
{
    return label == grouping->function && above != PT_FUNCTION_ROOT ? above : NO_KEY;
}

static uint64_t by_callee(const struct grouping *grouping, uint32_t above, uint32_t label)
{
    return above == grouping->function ? label : NO_KEY;
}

static uint64_t by_edge(const struct grouping *grouping, uint32_t above, uint32_t label)
{
    return above == PT_FUNCTION_ROOT ? NO_KEY : pt_int_pair(above, label);
}

static uint64_t by_image(const struct grouping *grouping, uint32_t above, uint32_t label)
{
    uint32_t image = pt_profile_function(grouping->profile, label)->image;

    return image == PT_IMAGE_MARKERS ? NO_KEY : image;
}

struct pt_rows *pt_rows_of_functions(const struct pt_tree *tree)
{
    return group_nodes(tree, &(struct grouping){.key = by_label});
}

struct pt_rows *pt_rows_of_callers(const struct pt_tree *tree, uint32_t function)
{
    return group_nodes(tree, &(struct grouping){by_caller, .function = function});
}

struct pt_rows *pt_rows_of_callees(const struct pt_tree *tree, uint32_t function)
{
    return group_nodes(tree, &(struct grouping){by_callee, .function = function});
}

struct pt_rows *pt_rows_of_edges(const struct pt_tree *tree, uint32_t **callers)
{
    return group_nodes(tree, &(struct grouping){by_edge, .high_halves = callers});
}

struct pt_rows *pt_rows_of_images(const struct pt_profile *profile, const struct pt_tree *tree)
{
    return group_nodes(tree, &(struct grouping){by_image, .profile = profile});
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
        pt_cells_add_sample(self_of(&grouping->collector, row), grouping->profile, sample);
        pt_cells_add_sample(total_of(&grouping->collector, row), grouping->profile, sample);
    }
}

static struct pt_rows *rows_of_samples(const struct pt_profile *profile,
                                       const struct pt_filter *filter, bool by_datum)
{
    struct sample_grouping grouping = {collector_for(pt_profile_count(profile, PT_TABLE_METRICS)),
                                       profile, by_datum};

    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, group_samples, &grouping);
    return finish(&grouping.collector, NULL);
}

struct pt_rows *pt_rows_of_threads(const struct pt_profile *profile, const struct pt_filter *filter)
{
    return rows_of_samples(profile, filter, false);
}

struct pt_rows *pt_rows_of_data(const struct pt_profile *profile, const struct pt_filter *filter)
{
    return rows_of_samples(profile, filter, true);
}

/* Labels one function's frames by location, and each run of other frames as the root is. */
struct within_function {
    const struct pt_profile *profile;
    uint32_t function;
    bool by_line;
    struct pt_int_map line_locations;
};

static uint32_t descend_within(void *user, struct pt_tree_builder *builder, uint32_t parent,
                               uint32_t location)
{
    struct within_function *within = user;
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(within->profile, location, &frames);
    uint32_t past_match = count;

    while (past_match && frames[past_match - 1].function != within->function)
        past_match--;
    if (past_match) {
        const struct pt_frame *frame = &frames[past_match - 1];
        uint64_t line = (uintptr_t)frame->file ^ (uint64_t)frame->line << 40;

        if (within->by_line)
            location = pt_int_map_intern(&within->line_locations, line, location);
        parent = pt_tree_builder_child(builder, parent, location);
    }
    if (past_match < count && pt_tree_builder_label(builder, parent) != PT_FUNCTION_ROOT)
        parent = pt_tree_builder_child(builder, parent, PT_FUNCTION_ROOT);
    return parent;
}

static struct pt_rows *rows_within(const struct pt_profile *profile, const struct pt_filter *filter,
                                   uint32_t function, bool by_line)
{
    struct within_function within = {.profile = profile, .function = function, .by_line = by_line};
    g_autoptr(pt_tree) tree = pt_tree_build(profile, filter, descend_within, &within);

    pt_int_map_clear(&within.line_locations);
    return group_nodes(tree, &(struct grouping){.key = by_label});
}

struct pt_rows *pt_rows_of_locations(const struct pt_profile *profile,
                                     const struct pt_filter *filter, uint32_t function)
{
    return rows_within(profile, filter, function, false);
}

struct pt_rows *pt_rows_of_lines(const struct pt_profile *profile, const struct pt_filter *filter,
                                 uint32_t function)
{
    return rows_within(profile, filter, function, true);
}

struct ranked_row {
    double first;
    double second;
    struct pt_row row;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_row *a = left;
    const struct ranked_row *b = right;

    if (a->first != b->first)
        return a->first > b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second > b->second ? -1 : 1;
    return (a->row.id > b->row.id) - (a->row.id < b->row.id);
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
    if (!rows->count)
        return;

    g_autofree struct ranked_row *ranked = g_new(struct ranked_row, rows->count);
    for (uint32_t i = 0; i < rows->count; i++) {
        double self = rank_of(profile, metric, rows->rows[i].self);
        double total = rank_of(profile, metric, rows->rows[i].total);

        ranked[i] =
            (struct ranked_row){by_total ? total : self, by_total ? self : total, rows->rows[i]};
    }
    qsort(ranked, rows->count, sizeof(*ranked), compare_ranked);
    for (uint32_t i = 0; i < rows->count; i++)
        rows->rows[i] = ranked[i].row;
}
