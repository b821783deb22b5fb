/* Functions that differ can share a name, so the call tree is first merged by the text of its
 * frames. Lines are then spelt one at a time, which keeps memory far below the output's size. */
#include <inttypes.h>
#include <string.h>

#include "src/base/int_map.h"
#include "src/report/listing.h"
#include "src/report/names.h"

/* Step 0 is the empty path. Being nobody's child, 0 also ends each list. */
struct folded_step {
    uint32_t word;
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
    uint64_t value;
};

struct paths {
    GPtrArray *words;
    GHashTable *word_ids;
    uint32_t *function_words; /* each one's word plus 1, once it is known */
    GArray *steps;
    struct pt_int_map step_ids; /* by parent and word */
};

static struct folded_step *step_at(const struct paths *paths, uint32_t id)
{
    return &g_array_index(paths->steps, struct folded_step, id);
}

static const char *word_at(const struct paths *paths, uint32_t step)
{
    return paths->words->pdata[step_at(paths, step)->word];
}

static uint32_t intern_word(struct paths *paths, const char *name)
{
    g_autofree char *word = g_strdelimit(g_strdup(name), ";", ':');
    void *word_id;

    if (!g_hash_table_lookup_extended(paths->word_ids, word, NULL, &word_id)) {
        word_id = GUINT_TO_POINTER(paths->words->len);
        g_hash_table_insert(paths->word_ids, word, word_id);
        g_ptr_array_add(paths->words, g_steal_pointer(&word));
    }
    return GPOINTER_TO_UINT(word_id);
}

static uint32_t word_of(struct paths *paths, const struct pt_profile *profile, uint32_t function)
{
    uint32_t *known = &paths->function_words[function];

    if (!*known)
        *known = intern_word(paths, pt_frame_name(profile, function)) + 1;
    return *known - 1;
}

/* Functions of one name that have one caller would share a line, and so go by their labels. */
static void tell_siblings_apart(struct paths *paths, const struct pt_report *report,
                                const struct pt_tree *tree)
{
    const struct pt_profile *profile = report->profile;
    struct pt_int_map siblings = {0}; /* by parent and name: the first such node */

    for (uint32_t id = 1; id < tree->count; id++) {
        uint32_t function = tree->nodes[id].function;
        const char *name = pt_frame_name(profile, function);

        if (g_str_equal(name, report->labels[function]))
            continue;

        uint64_t key = pt_int_pair(tree->nodes[id].parent, intern_word(paths, name));
        uint32_t first = tree->nodes[pt_int_map_intern(&siblings, key, id)].function;
        if (first != function) {
            paths->function_words[first] = intern_word(paths, report->labels[first]) + 1;
            paths->function_words[function] = intern_word(paths, report->labels[function]) + 1;
        }
    }
    pt_int_map_clear(&siblings);
}

/* Most steps are made right after their parent, and those need no entry in the map. */
static uint32_t extend(struct paths *paths, uint32_t parent, uint32_t word)
{
    struct folded_step step = {.word = word, .parent = parent};
    uint32_t fresh = paths->steps->len;
    uint32_t id = parent + 1;

    if (id != fresh && (step_at(paths, id)->parent != parent || step_at(paths, id)->word != word))
        id = pt_int_map_intern(&paths->step_ids, pt_int_pair(parent, word), fresh);
    if (id == fresh)
        g_array_append_val(paths->steps, step);
    return id;
}

/* What each node has beyond its children, which is more than its self value where an interval began
 * in one callee and ended in another. The caller frees the array. */
static uint64_t *measure_remainders(const struct pt_tree *tree, uint32_t metric)
{
    uint64_t *remainders = g_new(uint64_t, tree->count);

    for (uint32_t id = 0; id < tree->count && tree->width; id++) {
        remainders[id] = pt_tree_total(tree, id)[metric].sum;
        if (id)
            remainders[tree->nodes[id].parent] -= remainders[id];
    }
    return remainders;
}

static void add_part(const struct pt_report *report, const struct pt_filter *filter,
                     const struct pt_row *thread, void *user)
{
    struct paths *paths = user;
    g_autoptr(pt_tree) tree = pt_tree_create(report->profile, filter);
    g_autofree uint32_t *steps = g_new0(uint32_t, tree->count);
    g_autofree bool *chosen = pt_nodes_choose(tree, report->chosen);
    g_autofree uint64_t *values = measure_remainders(tree, report->options->metric);
    g_autofree char *label = thread ? pt_part_label(report, thread) : NULL;
    uint32_t base = label ? extend(paths, 0, intern_word(paths, label)) : 0;

    tell_siblings_apart(paths, report, tree);
    for (uint32_t id = 0; id < tree->count && tree->width; id++) {
        const struct pt_node *node = &tree->nodes[id];
        bool nested = id && node->parent;

        steps[id] = extend(paths, nested ? steps[node->parent] : base,
                           word_of(paths, report->profile, node->function));
        if (chosen[id])
            step_at(paths, steps[id])->value += values[id];
    }
}

static int compare_steps(const void *left, const void *right, void *paths)
{
    return strcmp(word_at(paths, *(const uint32_t *)left),
                  word_at(paths, *(const uint32_t *)right));
}

static void prepend_child(struct paths *paths, uint32_t id)
{
    struct folded_step *parent = step_at(paths, step_at(paths, id)->parent);

    step_at(paths, id)->next_sibling = parent->first_child;
    parent->first_child = id;
}

static void link_in_order(struct paths *paths)
{
    g_autofree uint32_t *children = g_new(uint32_t, paths->steps->len);

    for (uint32_t id = 1; id < paths->steps->len; id++)
        prepend_child(paths, id);
    for (uint32_t id = 0; id < paths->steps->len; id++) {
        struct folded_step *parent = step_at(paths, id);
        uint32_t count = 0;

        for (uint32_t at = parent->first_child; at; at = step_at(paths, at)->next_sibling)
            children[count++] = at;
        if (count < 2)
            continue;
        qsort_r(children, count, sizeof(*children), compare_steps, paths);
        for (parent->first_child = 0; count--;)
            prepend_child(paths, children[count]);
    }
}

static void write_lines(const struct paths *paths, FILE *out)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (uint32_t id = step_at(paths, 0)->first_child; id && !ferror(out);) {
        uint32_t next = step_at(paths, id)->first_child;

        g_string_append(g_string_append_c(line, ';'), word_at(paths, id));
        if (step_at(paths, id)->value)
            fprintf(out, "%s %" PRIu64 "\n", line->str + 1, step_at(paths, id)->value);
        for (; !next && id; id = step_at(paths, id)->parent) {
            g_string_truncate(line, line->len - strlen(word_at(paths, id)) - 1);
            next = step_at(paths, id)->next_sibling;
        }
        id = next;
    }
}

struct pt_error *pt_write_folded(const struct pt_report *report)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) word_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) steps = g_array_new(false, true, sizeof(struct folded_step));
    g_autofree uint32_t *function_words =
        g_new0(uint32_t, pt_profile_count(report->profile, PT_TABLE_FUNCTIONS));
    struct paths paths = {words, word_ids, function_words, .steps = steps};

    g_array_set_size(steps, 1);
    pt_report_each_part(report, add_part, &paths);
    pt_int_map_clear(&paths.step_ids);
    link_in_order(&paths);
    write_lines(&paths, report->out);
    return NULL;
}
