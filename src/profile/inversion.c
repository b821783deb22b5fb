/* Each node owns a run of one array of stacks. Unfolding a node follows its stacks one frame up,
 * and sorts its run into those of its children. */
#include "src/profile/inversion.h"

#include "src/profile/tree_builder.h"

struct run {
    uint32_t first;
    uint32_t count;
    uint32_t depth;
    bool has_callers;
};

struct pt_inversion {
    const struct pt_tree *top_down;
    struct pt_tree_builder builder;
    GArray *stacks;
    GArray *runs;           /* by node */
    uint32_t *latest_nodes; /* by function: the last node that was added for it, or 0 */
};

static struct run *run_of(const struct pt_inversion *inversion, uint32_t node)
{
    return &g_array_index(inversion->runs, struct run, node);
}

struct pt_inversion *pt_inversion_create(const struct pt_tree *top_down)
{
    struct pt_inversion *inversion = g_new(struct pt_inversion, 1);
    struct pt_inverted_stack *stacks;
    uint32_t count = 0;

    *inversion = (struct pt_inversion){
        .top_down = top_down,
        .stacks = g_array_new(false, false, sizeof(*stacks)),
        .runs = g_array_new(false, true, sizeof(struct run)),
        .latest_nodes = g_new0(uint32_t, top_down->labels),
    };
    stacks = (void *)g_array_set_size(inversion->stacks, top_down->cell_sets)->data;
    for (uint32_t node = 1; node < top_down->count; node++) {
        stacks[count] = (struct pt_inverted_stack){node, node};
        count += top_down->nodes[node].self != 0;
    }
    g_array_append_vals(inversion->runs, &(struct run){.count = count, .has_callers = count}, 1);
    pt_tree_builder_begin(&inversion->builder, top_down->width);

    struct pt_tree *tree = inversion->builder.tree;
    pt_cells_add(pt_tree_own_cells(tree, &tree->nodes[0].self), pt_tree_self(top_down, 0),
                 tree->width);
    pt_cells_add(pt_tree_own_cells(tree, &tree->nodes[0].total), pt_tree_total(top_down, 0),
                 tree->width);
    return inversion;
}

void pt_inversion_destroy(struct pt_inversion *inversion)
{
    if (!inversion)
        return;
    pt_tree_destroy(inversion->builder.tree);
    g_array_unref(inversion->stacks);
    g_array_unref(inversion->runs);
    g_free(inversion->latest_nodes);
    g_free(inversion);
}

static uint32_t child_for(struct pt_inversion *inversion, uint32_t parent, uint32_t function)
{
    uint32_t *latest = &inversion->latest_nodes[function];

    if (!*latest || inversion->builder.tree->nodes[*latest].parent != parent) {
        struct run run = {.depth = run_of(inversion, parent)->depth + 1};

        *latest = pt_tree_builder_add(&inversion->builder, parent, function);
        g_array_append_val(inversion->runs, run);
    }
    return *latest;
}

/* Counts @stack, which has a frame left, for the child of @parent that it goes to. */
static uint32_t follow(struct pt_inversion *inversion, uint32_t parent,
                       struct pt_inverted_stack *stack)
{
    const struct pt_node *frame = &inversion->top_down->nodes[stack->reached];
    const struct pt_cell *cells = pt_tree_self(inversion->top_down, stack->leaf);
    struct pt_tree *tree = inversion->builder.tree;
    uint32_t child = child_for(inversion, parent, frame->function);

    stack->reached = frame->parent;
    run_of(inversion, child)->count++;
    pt_cells_add(pt_tree_own_cells(tree, &tree->nodes[child].total), cells, tree->width);
    if (stack->reached)
        run_of(inversion, child)->has_callers = true;
    else
        pt_cells_add(pt_tree_own_cells(tree, &tree->nodes[child].self), cells, tree->width);
    return child;
}

static void add_children(struct pt_inversion *inversion, uint32_t node)
{
    struct run run = *run_of(inversion, node);
    struct pt_inverted_stack *stacks = (struct pt_inverted_stack *)inversion->stacks->data;
    g_autofree struct pt_inverted_stack *moved =
        g_memdup2(&stacks[run.first], run.count * sizeof(*stacks));
    g_autofree uint32_t *children = g_new(uint32_t, run.count);
    uint32_t first_child = inversion->runs->len, end = run.first;

    for (uint32_t i = 0; i < run.count; i++) {
        const struct pt_inverted_stack *soon = &moved[MIN(i + PT_FETCH_AHEAD, run.count - 1)];

        __builtin_prefetch(&inversion->top_down->nodes[soon->reached]);
        __builtin_prefetch(&inversion->top_down->nodes[soon->leaf].self);
        children[i] = moved[i].reached ? follow(inversion, node, &moved[i]) : 0;
    }

    /* Each run is filled from its end. The stacks that ended at @node come after them all. */
    for (uint32_t child = first_child; child < inversion->runs->len; child++)
        run_of(inversion, child)->first = end += run_of(inversion, child)->count;
    for (uint32_t i = 0; i < run.count; i++)
        stacks[children[i] ? --run_of(inversion, children[i])->first : end++] = moved[i];
}

uint32_t pt_inversion_unfold(struct pt_inversion *inversion, uint32_t node)
{
    const struct pt_tree *tree = inversion->builder.tree;

    if (pt_inversion_can_unfold(inversion, node) && !tree->nodes[node].first_child)
        add_children(inversion, node);
    return tree->nodes[node].first_child;
}

const struct pt_tree *pt_inversion_tree(const struct pt_inversion *inversion)
{
    return inversion->builder.tree;
}

bool pt_inversion_can_unfold(const struct pt_inversion *inversion, uint32_t node)
{
    return run_of(inversion, node)->has_callers;
}

uint32_t pt_inversion_depth(const struct pt_inversion *inversion, uint32_t node)
{
    return run_of(inversion, node)->depth;
}

uint32_t pt_inversion_stacks(const struct pt_inversion *inversion, uint32_t node,
                             const struct pt_inverted_stack **stacks)
{
    const struct run *run = run_of(inversion, node);

    *stacks = &g_array_index(inversion->stacks, struct pt_inverted_stack, run->first);
    return run->count;
}
