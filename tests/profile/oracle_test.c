/* Holds the queries against the plainest way to answer them: going through each sample's whole
 * stack. The profile is random, with recursion, inlined frames, glue and late names. */
#include "src/profile/inversion.h"
#include "src/profile/pruning.h"
#include "src/profile/rows.h"
#include "src/profile/summary.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define FUNCTIONS 9
#define LOCATIONS 40
#define THREADS 5
#define METRICS 3
#define SAMPLES 5000 /* more than a block of the log */
#define DEEPEST 12
#define MOST_FRAMES (3 * DEEPEST)

struct frame {
    uint32_t function;
    uint32_t location;
};

struct stack {
    struct pt_sample sample;
    struct frame frames[MOST_FRAMES]; /* from the outermost */
    int depth;
};

static struct pt_profile *profile;
static GRand *dice;
static struct pt_sample samples[SAMPLES];
static uint32_t images[2], functions[FUNCTIONS], locations[LOCATIONS];

static uint32_t roll(uint32_t sides)
{
    return g_rand_int(dice) % sides;
}

static void name_location(uint32_t location)
{
    struct pt_frame frames[3];
    uint32_t count = roll(2) ? 1 : 1 + roll(3);

    for (uint32_t i = 0; i < count; i++)
        frames[i] = (struct pt_frame){functions[roll(FUNCTIONS)], 1 + roll(3), "file.c"};
    pt_profile_name_location(profile, location, frames, count);
}

static void add_code(void)
{
    for (int i = 0; i < 2; i++)
        images[i] = pt_profile_intern_image(
            profile, &(struct pt_image){PT_MODULE_FILE, .name = text("image%d", i)});
    for (int i = 0; i < FUNCTIONS; i++)
        functions[i] = pt_profile_intern_function(
            profile, &(struct pt_function){images[i % 2], i % 4 ? 0 : PT_FUNCTION_GLUE,
                                           .name = text("f%d", i)});
    locations[0] = PT_LOCATION_TRUNCATED;
    for (int i = 1; i < LOCATIONS; i++) {
        locations[i] = pt_profile_intern_location(profile, images[i % 2], i, 0);
        if (i % 4)
            name_location(locations[i]);
    }
}

/* Some contexts get no sample, and some samples no stack. */
static uint32_t random_context(void)
{
    uint32_t context = PT_CONTEXT_ROOT;

    for (uint32_t depth = 0, end = roll(DEEPEST); depth < end; depth++)
        context =
            pt_profile_intern_context(profile, context, locations[roll(depth < 4 ? 4 : LOCATIONS)]);
    pt_profile_intern_context(profile, context, locations[roll(LOCATIONS)]);
    return context;
}

static void build(void)
{
    profile = check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    dice = check_defer((GDestroyNotify)g_rand_free, g_rand_new_with_seed(1));
    for (int i = 0; i < METRICS; i++)
        REQUIRE_OK(
            pt_profile_put_metric(profile, &(struct pt_metric){.name = text("m%d", i)}, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 1});
    for (uint32_t i = 0; i < THREADS; i++)
        pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 1 + i});
    add_code();
    for (int i = 0; i < SAMPLES; i++) {
        samples[i] = (struct pt_sample){.time = (1 + i) * PT_MILLISECOND, .count = 1 + !roll(50)};
        samples[i].value = (uint64_t)g_rand_int(dice) << roll(4);
        samples[i].metric = roll(METRICS);
        samples[i].thread = roll(THREADS);
        samples[i].context = i && roll(2) ? samples[roll(i)].context : random_context();
        pt_profile_append(profile, PT_LOG_SAMPLES, &samples[i]);
    }
    for (int i = 1; i < LOCATIONS; i += 3)
        name_location(locations[i]);
}

static uint32_t innermost_function(uint32_t context)
{
    const struct pt_frame *frames;
    uint32_t count =
        pt_profile_frames(profile, pt_profile_context(profile, context)->location, &frames);

    return frames[count - 1].function;
}

static uint32_t image_of(uint32_t function)
{
    return pt_profile_function(profile, function)->image;
}

static bool picks(const struct pt_filter *filter, const struct pt_sample *sample)
{
    uint32_t image = image_of(innermost_function(sample->context));

    return sample->time >= filter->from && sample->time < filter->to &&
           (filter->thread == PT_NONE || filter->thread == sample->thread) &&
           (filter->image == PT_NONE || filter->image == image);
}

static struct stack stack_of(const struct pt_sample *sample, bool hide_glue)
{
    struct stack stack = {.sample = *sample};

    for (uint32_t id = sample->context; id; id = pt_profile_context(profile, id)->parent) {
        uint32_t location = pt_profile_context(profile, id)->location;
        const struct pt_frame *frames;

        for (uint32_t i = pt_profile_frames(profile, location, &frames); i--;) {
            if (hide_glue &&
                pt_profile_function(profile, frames[i].function)->flags & PT_FUNCTION_GLUE)
                continue;
            memmove(&stack.frames[1], stack.frames, stack.depth++ * sizeof(struct frame));
            stack.frames[0] = (struct frame){frames[i].function, location};
        }
    }
    return stack;
}

/* Runs @check on the stacks of each of several filters. */
static void with_each_filter(void (*check)(const struct pt_filter *filter, const GArray *stacks))
{
    struct pt_filter filters[] = {PT_FILTER_ALL, PT_FILTER_ALL, PT_FILTER_ALL, PT_FILTER_ALL,
                                  PT_FILTER_ALL};

    build();
    filters[1].thread = 2;
    filters[2].hide_glue = true;
    filters[3].image = images[1];
    filters[4].from = 4090 * PT_MILLISECOND; /* across two blocks */
    filters[4].to = 4100 * PT_MILLISECOND;
    for (size_t f = 0; f < G_N_ELEMENTS(filters); f++) {
        g_autoptr(GArray) stacks = g_array_new(false, false, sizeof(struct stack));

        for (int i = 0; i < SAMPLES; i++) {
            struct stack stack = stack_of(&samples[i], filters[f].hide_glue);

            if (picks(&filters[f], &samples[i]))
                g_array_append_val(stacks, stack);
        }
        REQUIRE(stacks->len);
        check(&filters[f], stacks);
    }
}

/* Declares "stack". */
#define EACH_STACK(stacks)                                                                         \
    for (const struct stack *stack = (void *)(stacks)->data;                                       \
         stack < (struct stack *)(stacks)->data + (stacks)->len; stack++)

struct sums {
    struct pt_cell self[METRICS];
    struct pt_cell total[METRICS];
};

static void count(struct pt_cell *cells, const struct stack *stack)
{
    cells[stack->sample.metric].sum += stack->sample.value;
    cells[stack->sample.metric].samples += stack->sample.count;
}

static bool same_sums(const struct sums *sums, const struct pt_cell *self,
                      const struct pt_cell *total)
{
    return memcmp(sums->self, self, sizeof(sums->self)) == 0 &&
           memcmp(sums->total, total, sizeof(sums->total)) == 0;
}

/* The row of the frame at @at, for the function @subject; or 0. */
typedef uint32_t row_fn(const struct stack *stack, int at, uint32_t subject);

static uint32_t function_at(const struct stack *stack, int at, uint32_t subject)
{
    return stack->frames[at].function;
}

static uint32_t image_at(const struct stack *stack, int at, uint32_t subject)
{
    return image_of(stack->frames[at].function);
}

static uint32_t caller_at(const struct stack *stack, int at, uint32_t subject)
{
    return at && stack->frames[at].function == subject ? stack->frames[at - 1].function : 0;
}

static uint32_t callee_at(const struct stack *stack, int at, uint32_t subject)
{
    return at && stack->frames[at - 1].function == subject ? stack->frames[at].function : 0;
}

static uint32_t location_at(const struct stack *stack, int at, uint32_t subject)
{
    return stack->frames[at].function == subject ? stack->frames[at].location : 0;
}

/* Of a function that is inlined into itself, the innermost line counts. */
static uint32_t line_of(uint32_t location, uint32_t subject)
{
    const struct pt_frame *frames;
    uint32_t own = pt_profile_frames(profile, location, &frames) - 1;

    while (frames[own].function != subject)
        own--;
    return frames[own].line;
}

static uint32_t line_at(const struct stack *stack, int at, uint32_t subject)
{
    return location_at(stack, at, subject) ? line_of(stack->frames[at].location, subject) : 0;
}

/* Destroys @rows. */
static void check_rows(struct pt_rows *rows, const GArray *stacks, row_fn *row_at, uint32_t subject)
{
    struct sums expected[2 * LOCATIONS] = {0};
    uint32_t expected_count = 0;

    EACH_STACK(stacks)
    {
        bool counted[G_N_ELEMENTS(expected)] = {[0] = true};

        for (int at = 0; at < stack->depth; at++) {
            uint32_t row = row_at(stack, at, subject);

            if (!counted[row]) {
                expected_count += pt_cells_empty(expected[row].total, METRICS);
                count(expected[row].total, stack);
            }
            counted[row] = true;
            if (at == stack->depth - 1)
                count(expected[row].self, stack);
        }
    }
    CHECK_EQUAL(rows->count, expected_count);
    for (const struct pt_row *row = rows->rows; row < rows->rows + rows->count; row++)
        CHECK(same_sums(&expected[row_at == line_at ? line_of(row->id, subject) : row->id],
                        row->self, row->total));
    pt_rows_destroy(rows);
}

static void check_tables(const struct pt_filter *filter, const GArray *stacks)
{
    g_autoptr(pt_tree) tree = pt_tree_create(profile, filter);

    check_rows(pt_rows_of_functions(tree), stacks, function_at, 0);
    check_rows(pt_rows_of_images(profile, tree), stacks, image_at, 0);
    for (const uint32_t *subject = functions; subject < functions + FUNCTIONS; subject++) {
        g_autoptr(pt_tree) within = pt_tree_create_within(profile, filter, *subject);

        check_rows(pt_rows_of_callers(tree, *subject), stacks, caller_at, *subject);
        check_rows(pt_rows_of_callees(tree, *subject), stacks, callee_at, *subject);
        check_rows(pt_rows_of_functions(within), stacks, location_at, *subject);
        check_rows(pt_rows_of_lines(profile, within, *subject), stacks, line_at, *subject);
    }
}

TEST(tables_are_the_sums_of_the_stacks)
{
    with_each_filter(check_tables);
}

/* Follows each stack through @tree. With an @inversion, from its end, unfolding on the way. */
static void check_nodes(const struct pt_tree *tree, struct pt_inversion *inversion,
                        const GArray *stacks)
{
    g_autofree struct sums *expected = g_new0(struct sums, (size_t)stacks->len * MOST_FRAMES);

    EACH_STACK(stacks)
    {
        uint32_t node = 0;

        count(expected[0].total, stack);
        for (int step = 0; step < stack->depth; step++) {
            uint32_t function = stack->frames[inversion ? stack->depth - 1 - step : step].function;

            node = inversion ? pt_inversion_unfold(inversion, node) : tree->nodes[node].first_child;
            while (node && tree->nodes[node].function != function)
                node = tree->nodes[node].next_sibling;
            REQUIRE(node);
            count(expected[node].total, stack);
        }
        count(expected[node].self, stack);
    }
    for (uint32_t node = 0; node < tree->count; node++) {
        REQUIRE(!pt_cells_empty(expected[node].total, METRICS));
        REQUIRE(same_sums(&expected[node], pt_tree_self(tree, node), pt_tree_total(tree, node)));
    }
}

/* Even once all is unfolded, each node still knows its own stacks. */
static void check_stacks_of_nodes(const struct pt_inversion *inversion,
                                  const struct pt_tree *top_down)
{
    const struct pt_tree *tree = pt_inversion_tree(inversion);

    for (uint32_t node = 1; node < tree->count; node++) {
        const struct pt_inverted_stack *stacks;
        struct pt_cell total[METRICS] = {0};

        for (uint32_t i = pt_inversion_stacks(inversion, node, &stacks); i--;)
            pt_cells_add(total, pt_tree_self(top_down, stacks[i].leaf), METRICS);
        REQUIRE(memcmp(total, pt_tree_total(tree, node), sizeof(total)) == 0);
        REQUIRE(pt_inversion_can_unfold(inversion, node) == (tree->nodes[node].first_child != 0));
        REQUIRE(pt_inversion_depth(inversion, node) ==
                pt_inversion_depth(inversion, tree->nodes[node].parent) + 1);
    }
}

static void check_trees(const struct pt_filter *filter, const GArray *stacks)
{
    g_autoptr(pt_tree) tree = pt_tree_create(profile, filter);
    g_autoptr(pt_inversion) inversion = pt_inversion_create(tree);

    check_nodes(tree, NULL, stacks);
    check_nodes(pt_inversion_tree(inversion), inversion, stacks);
    check_stacks_of_nodes(inversion, tree);
}

TEST(both_trees_are_the_sums_of_the_stacks)
{
    with_each_filter(check_trees);
}

static void check_pruned(const struct pt_filter *filter, const GArray *stacks)
{
    if (!filter->hide_glue)
        return;

    g_autoptr(pt_tree) whole = pt_tree_create(profile, &PT_FILTER_ALL);
    g_autoptr(pt_tree) pruned = NULL;
    struct pt_pruning *pruning = pt_pruning_create(profile, whole);
    g_autofree uint64_t *trends =
        pt_trend_measure(profile, filter, PT_TREND_OF_FUNCTIONS, 0, functions, FUNCTIONS, 1);

    while (!pruned)
        pruned = pt_pruning_step(pruning);
    pt_pruning_destroy(pruning);
    CHECK(pruned->count < whole->count);
    check_nodes(pruned, NULL, stacks);
    for (int i = 0; i < FUNCTIONS; i++) {
        uint64_t self = 0;

        for (uint32_t node = 0; node < pruned->count; node++)
            self +=
                pruned->nodes[node].function == functions[i] ? pt_tree_self(pruned, node)->sum : 0;
        CHECK_EQUAL(trends[i], self);
    }
}

TEST(pruning_a_tree_and_trends_give_the_samples_of_glue_to_its_callers)
{
    with_each_filter(check_pruned);
}

static void check_top_functions(const struct pt_filter *filter, const GArray *stacks)
{
    g_autofree struct pt_thread_usage *usage = pt_thread_usage_measure(profile, filter, 1);
    uint64_t sums[THREADS][2 * FUNCTIONS] = {0};

    EACH_STACK(stacks)
    {
        const struct pt_sample *sample = &stack->sample;

        if (sample->metric == 1 && stack->depth)
            sums[sample->thread][stack->frames[stack->depth - 1].function] += sample->value;
    }
    for (int thread = 0; thread < THREADS; thread++) {
        uint32_t top = 0;

        for (uint32_t function = 0; function < G_N_ELEMENTS(sums[0]); function++)
            top = sums[thread][function] > sums[thread][top] ? function : top;
        CHECK_EQUAL(usage[thread].top_function, top ? top : PT_NONE);
    }
}

TEST(a_top_function_has_the_most_of_its_thread)
{
    with_each_filter(check_top_functions);
    /* With this many, only the pairs of threads and functions that occur have a sum. */
    for (int i = 0; i < 4 * SAMPLES; i++)
        pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){0});

    g_autoptr(GArray) stacks = g_array_new(false, true, sizeof(struct stack));
    for (int i = 0; i < SAMPLES; i++)
        g_array_append_vals(stacks, (struct stack[]){stack_of(&samples[i], false)}, 1);
    check_top_functions(&PT_FILTER_ALL, stacks);
}
