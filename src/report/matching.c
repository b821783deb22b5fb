/* A name alone is the key, so that a function is followed when its parameters change or its file
 * is renamed. The signature, the module and the source file join the key only where either
 * profile needs them to tell two functions apart. */
#include "src/report/matching.h"

#include <inttypes.h>
#include <string.h>

#include "src/profile/tree.h"
#include "src/report/names.h"

#define POOL_MARK "[several]"

struct matcher {
    const struct pt_diff_side *const *sides;
    GHashTable *overloaded; /* names with several signatures in one profile */
    GHashTable *scattered;  /* names in several modules of one profile */
    GHashTable *twinned;    /* names that functions of several source files share */
    GHashTable *fileless;   /* names of a function whose source file is unknown */
    const char **files[PT_SIDES];
    GHashTable *places; /* in matches, by key */
    GArray *matches;
    bool one_file_renamed; /* each side has just one that the other lacks */
};

static void find_ambiguous_names(struct matcher *matcher, int side)
{
    const struct pt_profile *profile = matcher->sides[side]->profile;
    g_autoptr(GHashTable) first_ids = g_hash_table_new(g_str_hash, g_str_equal);

    for (uint32_t id = 1; id < pt_profile_count(profile, PT_TABLE_FUNCTIONS); id++) {
        const struct pt_function *function = pt_profile_function(profile, id);
        char *name = (char *)function->name;
        uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(first_ids, name));

        if (!matcher->files[side][id])
            g_hash_table_add(matcher->fileless, name);
        if (!first) {
            g_hash_table_insert(first_ids, name, GUINT_TO_POINTER(id));
            continue;
        }
        if (strcmp(function->signature, pt_profile_function(profile, first)->signature) != 0)
            g_hash_table_add(matcher->overloaded, name);
        if (strcmp(pt_module_name(profile, id), pt_module_name(profile, first)) != 0)
            g_hash_table_add(matcher->scattered, name);
    }
}

/* Each run may have met only one of them, so both are searched together. */
static void find_twins(struct matcher *matcher)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (int side = 0; side < PT_SIDES; side++) {
        const struct pt_profile *profile = matcher->sides[side]->profile;

        for (uint32_t id = 1; id < pt_profile_count(profile, PT_TABLE_FUNCTIONS); id++) {
            const struct pt_function *function = pt_profile_function(profile, id);
            const char *file = matcher->files[side][id];

            if (!function->twin || !file)
                continue;

            char *key = g_strconcat(function->name, "\n", function->signature, NULL);
            const char *other = g_hash_table_lookup(files, key);
            if (other && !g_str_equal(other, file))
                g_hash_table_add(matcher->twinned, (char *)function->name);
            g_hash_table_insert(files, key, (char *)file);
        }
    }
}

/* What the other profile has of an image. */
struct counterpart {
    bool same_name;
    bool same_build;
    uint64_t code; /* of that build's fingerprint, if both know it */
};

static struct counterpart *find_counterparts(const struct pt_profile *profile,
                                             const struct pt_profile *other)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_IMAGES);
    struct counterpart *counterparts = g_new0(struct counterpart, count);

    for (uint32_t id = 0; id < count; id++) {
        const struct pt_image *image = pt_profile_image(profile, id);

        for (uint32_t at = 0; at < pt_profile_count(other, PT_TABLE_IMAGES); at++) {
            const struct pt_image *candidate = pt_profile_image(other, at);

            counterparts[id].same_name |= !strcmp(image->name, candidate->name);
            if (pt_images_are_one_build(image, candidate)) {
                counterparts[id].same_build = true;
                counterparts[id].code = image->fingerprint.code && candidate->fingerprint.code
                                            ? image->fingerprint.code
                                            : 0;
            }
        }
    }
    return counterparts;
}

static uint32_t count_lone_files(const struct pt_profile *profile, const struct pt_profile *other)
{
    g_autofree struct counterpart *counterparts = find_counterparts(profile, other);
    uint32_t count = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_IMAGES); id++) {
        count += pt_profile_image(profile, id)->kind == PT_MODULE_FILE &&
                 !counterparts[id].same_name && !counterparts[id].same_build;
    }
    return count;
}

/* The caller frees the key and *label. */
static char *make_key(const struct matcher *matcher, int side, uint32_t id,
                      const struct counterpart *counterparts, char **label)
{
    const struct pt_profile *profile = matcher->sides[side]->profile;
    const struct pt_function *function = pt_profile_function(profile, id);
    const struct pt_image *image = pt_profile_image(profile, function->image);
    const char *module = counterparts[function->image].same_name ? image->name : "";
    const char *name = pt_frame_name(profile, id);

    if (function->flags & PT_FUNCTION_UNNAMED) {
        const char *offset = strrchr(name, '+');

        if (offset && counterparts[function->image].same_build) {
            *label = g_strdup(name);
            return g_strdup_printf("%s %" PRIx64 "\n%s", image->build_id,
                                   counterparts[function->image].code, offset);
        }
        /* An address means nothing in another build, so such functions are compared as one. */
        *label = g_strdup("[unnamed]");
        if (!matcher->one_file_renamed || image->kind != PT_MODULE_FILE)
            module = image->name;
        return g_strconcat(module, "\n", *label, NULL);
    }

    bool by_signature = *function->signature && g_hash_table_contains(matcher->overloaded, name);
    const char *spelling = by_signature ? function->signature : name;

    if (g_hash_table_contains(matcher->twinned, name) &&
        !g_hash_table_contains(matcher->fileless, name))
        *label = g_strdup_printf("%s (%s)", spelling, matcher->files[side][id]);
    else
        *label = g_strdup(spelling);
    return g_strconcat(g_hash_table_contains(matcher->scattered, name) ? module : "", "\n", *label,
                       NULL);
}

/* The place in matches of each function of one side. The caller frees the array. */
static uint32_t *place_functions(struct matcher *matcher, int side)
{
    const struct pt_profile *profile = matcher->sides[side]->profile;
    g_autofree struct counterpart *counterparts =
        find_counterparts(profile, matcher->sides[!side]->profile);
    uint32_t count = pt_profile_count(profile, PT_TABLE_FUNCTIONS);
    uint32_t *places = g_new0(uint32_t, count);

    for (uint32_t id = 0; id < count; id++) {
        g_autofree char *label = NULL;
        g_autofree char *key = make_key(matcher, side, id, counterparts, &label);
        void *place;

        if (!g_hash_table_lookup_extended(matcher->places, key, NULL, &place)) {
            struct pt_match match = {.label = g_steal_pointer(&label)};

            place = GUINT_TO_POINTER(matcher->matches->len);
            g_hash_table_insert(matcher->places, g_steal_pointer(&key), place);
            g_array_append_val(matcher->matches, match);
        }
        places[id] = GPOINTER_TO_UINT(place);
    }
    return places;
}

/* Twins that nothing tells apart across builds share a row, whose label must say so. */
static void mark_pools(struct matcher *matcher, const struct pt_profile *profile,
                       const uint32_t *places)
{
    g_autofree uint32_t *firsts = g_new0(uint32_t, matcher->matches->len);

    for (uint32_t id = 1; id < pt_profile_count(profile, PT_TABLE_FUNCTIONS); id++) {
        const struct pt_function *function = pt_profile_function(profile, id);
        struct pt_match *match = &g_array_index(matcher->matches, struct pt_match, places[id]);

        if (!function->twin || function->flags & PT_FUNCTION_UNNAMED)
            continue;
        if (firsts[places[id]] && !g_str_has_suffix(match->label, POOL_MARK)) {
            g_autofree char *label = match->label;

            match->label = g_strconcat(label, " ", POOL_MARK, NULL);
        }
        firsts[places[id]] = id;
    }
}

struct square_scan {
    uint32_t metric;
    const uint32_t *nodes; /* by context */
    double *squares;       /* by node */
};

static void add_squares(void *user, const struct pt_sample *samples, size_t count)
{
    const struct square_scan *scan = user;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->metric == scan->metric)
            scan->squares[scan->nodes[sample->context]] +=
                (double)sample->value * (double)sample->value / MAX(sample->count, 1);
    }
}

struct pt_tree *pt_diff_side_tree(const struct pt_diff_side *side, uint32_t metric,
                                  double **squares)
{
    g_autofree uint32_t *nodes =
        g_new0(uint32_t, pt_profile_count(side->profile, PT_TABLE_CONTEXTS));
    struct pt_tree *tree = pt_tree_create_placing(side->profile, &side->filter, nodes);

    *squares = g_new0(double, tree->count);
    pt_filter_scan(&side->filter, side->profile, PT_LOG_SAMPLES, add_squares,
                   &(struct square_scan){metric, nodes, *squares});
    return tree;
}

/* Returns the side's sum over all samples. */
static struct pt_cell add_side(GArray *matches, const struct pt_diff_side *run, int side,
                               const uint32_t *places, uint32_t metric, bool by_total)
{
    const struct pt_profile *profile = run->profile;
    g_autofree double *squares = NULL;
    g_autoptr(pt_tree) tree = pt_diff_side_tree(run, metric, &squares);
    g_autofree uint32_t *place_of_node = g_new(uint32_t, tree->count);

    /* The root stands for samples without a stack, and so keeps to its own. */
    for (uint32_t node = tree->count - 1; by_total && node > 0; node--) {
        if (tree->nodes[node].parent)
            squares[tree->nodes[node].parent] += squares[node];
    }
    for (uint32_t node = 0; node < tree->count; node++)
        place_of_node[node] = places[tree->nodes[node].function];

    g_autofree bool *repeats = pt_tree_find_repeats(tree, place_of_node, matches->len);

    for (uint32_t node = 0; node < tree->count; node++) {
        struct pt_match *match = &g_array_index(matches, struct pt_match, place_of_node[node]);

        if (!match->module)
            match->module = pt_module_name(profile, tree->nodes[node].function);
        if (by_total && node && repeats[node])
            continue;
        pt_cells_add(
            &match->cells[side],
            &(by_total && node ? pt_tree_total(tree, node) : pt_tree_self(tree, node))[metric], 1);
        match->squares[side] += squares[node];
    }
    return pt_tree_total(tree, 0)[metric];
}

static void clear_match(void *match)
{
    g_free(((struct pt_match *)match)->label);
}

GArray *pt_matches_pair(const struct pt_diff_side *const sides[PT_SIDES],
                        uint32_t *places[PT_SIDES])
{
    g_autoptr(GHashTable) overloaded = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) scattered = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) twinned = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) fileless = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree const char **files_before = pt_function_files(sides[PT_BEFORE]->profile);
    g_autofree const char **files_after = pt_function_files(sides[PT_AFTER]->profile);
    struct matcher matcher = {.sides = sides,
                              .overloaded = overloaded,
                              .scattered = scattered,
                              .twinned = twinned,
                              .fileless = fileless,
                              .files = {files_before, files_after},
                              .places = keys,
                              .matches = g_array_new(false, false, sizeof(struct pt_match)),
                              .one_file_renamed = true};

    g_array_set_clear_func(matcher.matches, clear_match);
    for (int side = 0; side < PT_SIDES; side++) {
        find_ambiguous_names(&matcher, side);
        matcher.one_file_renamed &=
            count_lone_files(sides[side]->profile, sides[!side]->profile) == 1;
    }
    find_twins(&matcher);
    for (int side = PT_AFTER; side >= PT_BEFORE; side--) {
        places[side] = place_functions(&matcher, side);
        mark_pools(&matcher, sides[side]->profile, places[side]);
    }
    return matcher.matches;
}

GArray *pt_matches_create(const struct pt_diff_side *const sides[PT_SIDES],
                          const uint32_t metrics[PT_SIDES], bool by_total,
                          struct pt_cell wholes[PT_SIDES])
{
    uint32_t *places[PT_SIDES];
    GArray *matches = pt_matches_pair(sides, places);

    for (int side = PT_AFTER; side >= PT_BEFORE; side--) {
        wholes[side] = add_side(matches, sides[side], side, places[side], metrics[side], by_total);
        g_free(places[side]);
    }
    return matches;
}
