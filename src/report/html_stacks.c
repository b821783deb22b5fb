/* The page's call tree. In one that is too large, the rarest stacks keep their outer frames and
 * their innermost function, with one marker for what lay between. Self values thus stay exact. */
#include <math.h>

#include "src/base/int_map.h"
#include "src/profile/derived.h"
#include "src/report/html.h"

#define MOST_NODES 1000000
#define RARITIES 256
#define RARITIES_PER_HALVING 8

struct page_node {
    uint32_t parent;
    uint32_t function;
    uint32_t size;     /* with all that is below it */
    uint32_t position; /* in depth-first order, by which the page knows it */
};

struct pt_html_stacks {
    const struct pt_profile *profile;
    struct pt_tree *tree;
    uint32_t *tree_nodes; /* by context */
    uint32_t *places; /* by the tree's node: its page_node, or the marker that it is folded into */
    GArray *nodes;
    struct pt_int_map added; /* (parent, function) to a page_node that the tree lacks */
    uint32_t marker;         /* the function id after the profile's last */
    uint32_t folded;         /* nodes of the tree */
};

static struct page_node *node_at(const struct pt_html_stacks *stacks, uint32_t index)
{
    return &g_array_index(stacks->nodes, struct page_node, index);
}

static uint32_t append_node(struct pt_html_stacks *stacks, uint32_t parent, uint32_t function)
{
    g_array_append_vals(stacks->nodes, &(struct page_node){parent, function, .size = 1}, 1);
    return stacks->nodes->len - 1;
}

static uint32_t intern_node(struct pt_html_stacks *stacks, uint32_t parent, uint32_t function)
{
    uint32_t index =
        pt_int_map_intern(&stacks->added, pt_int_pair(parent, function), stacks->nodes->len);

    return index < stacks->nodes->len ? index : append_node(stacks, parent, function);
}

/* By set of cells, from its largest share of any metric. No node is rarer than one below it. The
 * caller frees the array. */
static uint8_t *rate_rarity(const struct pt_tree *tree)
{
    const struct pt_cell *whole = pt_tree_total(tree, 0);
    uint8_t *rarities = g_new(uint8_t, tree->cell_sets);

    for (uint32_t set = 0; set < tree->cell_sets; set++) {
        const struct pt_cell *cells = pt_tree_cells(tree, set);
        double share = 0;

        for (uint32_t metric = 0; metric < tree->width; metric++)
            share = fmax(share, (double)cells[metric].sum / (double)MAX(whole[metric].sum, 1));
        rarities[set] = fmin(-RARITIES_PER_HALVING * log2(fmin(share, 1)), RARITIES - 1);
    }
    return rarities;
}

static unsigned least_folded_rarity(const struct pt_tree *tree, const uint8_t *rarities)
{
    uint32_t counts[RARITIES] = {0};
    unsigned rarity = 0;

    for (uint32_t node = 1; node < tree->count; node++)
        counts[rarities[tree->nodes[node].total]]++;
    for (uint32_t kept = 0; rarity < RARITIES && kept + counts[rarity] <= MOST_NODES; rarity++)
        kept += counts[rarity];
    return rarity;
}

static void place_nodes(struct pt_html_stacks *stacks)
{
    const struct pt_tree *tree = stacks->tree;
    g_autofree uint8_t *rarities = rate_rarity(tree);
    unsigned too_rare = least_folded_rarity(tree, rarities);

    stacks->places[0] = append_node(stacks, 0, PT_FUNCTION_ROOT);
    intern_node(stacks, 0, PT_FUNCTION_ROOT); /* for samples without a stack */
    for (uint32_t index = 1; index < tree->count; index++) {
        const struct pt_node *node = &tree->nodes[index];
        uint32_t above = stacks->places[node->parent];
        bool is_below_marker = node_at(stacks, above)->function == stacks->marker;

        if (!is_below_marker && rarities[node->total] < too_rare) {
            stacks->places[index] = append_node(stacks, above, node->function);
            continue;
        }
        stacks->folded++;
        stacks->places[index] =
            is_below_marker ? above : intern_node(stacks, above, stacks->marker);
        if (node->self)
            intern_node(stacks, stacks->places[index], node->function);
    }
}

static void order_depth_first(struct pt_html_stacks *stacks)
{
    uint32_t count = stacks->nodes->len;
    g_autofree uint32_t *used = g_new0(uint32_t, count); /* by the children so far */

    for (uint32_t index = count - 1; index > 0; index--)
        node_at(stacks, node_at(stacks, index)->parent)->size += node_at(stacks, index)->size;
    for (uint32_t index = 1; index < count; index++) {
        struct page_node *node = node_at(stacks, index);

        node->position = node_at(stacks, node->parent)->position + 1 + used[node->parent];
        used[node->parent] += node->size;
    }
}

struct pt_html_stacks *pt_html_stacks_create(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    struct pt_html_stacks *stacks = g_new0(struct pt_html_stacks, 1);

    stacks->profile = profile;
    stacks->marker = pt_profile_count(profile, PT_TABLE_FUNCTIONS);
    stacks->tree_nodes = g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_CONTEXTS));
    stacks->tree = pt_tree_create_placing(profile, &report->options->filter, stacks->tree_nodes);
    stacks->places = g_new(uint32_t, stacks->tree->count);
    stacks->nodes = g_array_new(false, false, sizeof(struct page_node));
    place_nodes(stacks);
    order_depth_first(stacks);
    return stacks;
}

void pt_html_stacks_destroy(struct pt_html_stacks *stacks)
{
    pt_tree_destroy(stacks->tree);
    pt_int_map_clear(&stacks->added);
    g_array_unref(stacks->nodes);
    g_free(stacks->tree_nodes);
    g_free(stacks->places);
    g_free(stacks);
}

bool pt_html_stacks_are_folded(const struct pt_html_stacks *stacks)
{
    return stacks->folded;
}

uint32_t pt_html_stacks_place(const struct pt_html_stacks *stacks, const struct pt_sample *sample,
                              bool *total_only)
{
    const struct pt_node *nodes = stacks->tree->nodes;
    uint32_t node = stacks->tree_nodes[sample->context];
    uint32_t first = pt_metric_is_of_intervals(stacks->profile, sample->metric)
                         ? stacks->tree_nodes[sample->other_context]
                         : node;

    *total_only = first != node;
    while (first != node) {
        uint32_t *later = first > node ? &first : &node;

        *later = nodes[*later].parent;
    }

    uint32_t place = stacks->places[node];
    if (!*total_only && (!node || node_at(stacks, place)->function == stacks->marker))
        place = pt_int_map_get(&stacks->added, pt_int_pair(place, nodes[node].function));
    return node_at(stacks, place)->position;
}

json_t *pt_html_stacks_describe(const struct pt_html_stacks *stacks)
{
    uint32_t count = stacks->nodes->len;
    g_autofree uint32_t *order = g_new0(uint32_t, count);
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    for (uint32_t index = 0; index < count; index++)
        order[node_at(stacks, index)->position] = index;
    for (uint32_t position = 0; position < count; position++) {
        pt_html_pack(bytes, node_at(stacks, order[position])->function);
        pt_html_pack(bytes, node_at(stacks, order[position])->size);
    }
    return json_pack("{sI sI sI so}", "count", (json_int_t)count, "folded",
                     (json_int_t)stacks->folded, "before", (json_int_t)stacks->tree->count - 1,
                     "packed", pt_html_packed(bytes));
}
