#include "src/report/edges.h"

/* A node, as one end of its call sees it. */
struct tree_call {
    uint32_t node : 31;
    uint32_t repeats : 1; /* the same call is further up its stack */
    uint32_t other_end;
};

struct edge_table {
    uint32_t *starts; /* by function, in calls */
    struct tree_call *calls;
    struct pt_rows rows;
    GArray *cells;
};

struct pt_edges {
    const struct pt_tree *tree;
    struct edge_table tables[PT_EDGE_ENDS];
    uint32_t *row_of; /* by function, plus 1; all 0 between queries */
};

struct open_frame {
    uint32_t function;
    uint32_t previous; /* the depth of the same function further up; or 0 */
};

static bool is_call(const struct pt_tree *tree, uint32_t node)
{
    return tree->nodes[node].parent && tree->nodes[node].total;
}

static bool repeats_call(const struct open_frame *path, uint32_t depth)
{
    for (uint32_t above = path[depth].previous; above; above = path[above].previous)
        if (path[above - 1].function == path[depth - 1].function)
            return true;
    return false;
}

/* Walks depth first. Each start is at first the end of its function's room, which fills backwards.
 */
static void place_calls(struct pt_edges *edges)
{
    const struct pt_node *nodes = edges->tree->nodes;
    g_autofree uint32_t *latest = g_new0(uint32_t, edges->tree->labels + 1);
    g_autoptr(GArray) steps = g_array_new(false, true, sizeof(struct open_frame));
    uint32_t depth = 0;

    for (uint32_t node = nodes->first_child; node;) {
        uint32_t function = nodes[node].function, next = nodes[node].first_child;

        if (++depth >= steps->len)
            g_array_set_size(steps, 2 * depth);

        struct open_frame *path = &g_array_index(steps, struct open_frame, 0);
        path[depth] = (struct open_frame){function, latest[function]};
        latest[function] = depth;
        if (is_call(edges->tree, node)) {
            uint32_t ends[] = {[PT_CALLERS] = function, [PT_CALLEES] = path[depth - 1].function};
            bool repeats = repeats_call(path, depth);

            for (int end = 0; end < PT_EDGE_ENDS; end++)
                edges->tables[end].calls[--edges->tables[end].starts[ends[end]]] =
                    (struct tree_call){node, repeats, ends[!end]};
        }
        for (; !next && node; node = nodes[node].parent, depth--) {
            latest[path[depth].function] = path[depth].previous;
            next = nodes[node].next_sibling;
        }
        node = next;
    }
}

struct pt_edges *pt_edges_create(const struct pt_tree *tree)
{
    struct pt_edges *edges = g_new0(struct pt_edges, 1);
    struct edge_table *tables = edges->tables;

    edges->tree = tree;
    edges->row_of = g_new0(uint32_t, tree->labels + 1);
    for (int end = 0; end < PT_EDGE_ENDS; end++)
        tables[end] =
            (struct edge_table){g_new0(uint32_t, tree->labels + 2),
                                g_new(struct tree_call, tree->count),
                                {g_new(struct pt_row, tree->labels + 1), .width = tree->width},
                                g_array_new(false, true, sizeof(struct pt_cell))};
    for (uint32_t node = 1; node < tree->count; node++) {
        if (!is_call(tree, node))
            continue;
        tables[PT_CALLERS].starts[tree->nodes[node].function]++;
        tables[PT_CALLEES].starts[tree->nodes[tree->nodes[node].parent].function]++;
    }
    for (int end = 0; end < PT_EDGE_ENDS; end++)
        for (uint32_t function = 0; function <= tree->labels; function++)
            tables[end].starts[function + 1] += tables[end].starts[function];
    place_calls(edges);
    return edges;
}

void pt_edges_destroy(struct pt_edges *edges)
{
    for (int end = 0; end < PT_EDGE_ENDS; end++) {
        g_free(edges->tables[end].starts);
        g_free(edges->tables[end].calls);
        g_free(edges->tables[end].rows.rows);
        g_array_unref(edges->tables[end].cells);
    }
    g_free(edges->row_of);
    g_free(edges);
}

struct pt_rows *pt_edges_of(struct pt_edges *edges, uint32_t function, enum pt_edge_end end)
{
    const struct pt_tree *tree = edges->tree;
    struct edge_table *table = &edges->tables[end];
    const struct tree_call *calls = table->calls + table->starts[function];
    uint32_t count = table->starts[function + 1] - table->starts[function];
    struct pt_rows *rows = &table->rows;

    g_array_set_size(table->cells, 0);
    g_array_set_size(table->cells, MIN(count, tree->labels) * 2 * tree->width);
    rows->count = 0;
    for (uint32_t at = 0; at < count; at++) {
        struct tree_call call = calls[at];
        uint32_t nearer = calls[MIN(at + PT_FETCH_AHEAD / 2, count - 1)].node;
        uint32_t row = edges->row_of[call.other_end] ?: rows->count + 1;
        struct pt_cell *self =
            &g_array_index(table->cells, struct pt_cell, (size_t)(row - 1) * 2 * tree->width);

        __builtin_prefetch(&tree->nodes[calls[MIN(at + PT_FETCH_AHEAD, count - 1)].node]);
        __builtin_prefetch(pt_tree_total(tree, nearer));
        if (row > rows->count) {
            edges->row_of[call.other_end] = row;
            rows->rows[rows->count++] = (struct pt_row){call.other_end, self, self + tree->width};
        }
        pt_cells_add(self, pt_tree_self(tree, call.node), tree->width);
        if (!call.repeats)
            pt_cells_add(self + tree->width, pt_tree_total(tree, call.node), tree->width);
    }
    for (uint32_t row = 0; row < rows->count; row++)
        edges->row_of[rows->rows[row].id] = 0;
    return rows;
}
