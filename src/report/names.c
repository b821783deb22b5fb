#include "src/report/names.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_SUGGESTIONS 5
#define MAX_COMPARED 128 /* bytes of a name, which bounds the cost of a suggestion */

const char *pt_frame_name(const struct pt_profile *profile, uint32_t function)
{
    if (function == PT_FUNCTION_ROOT)
        return PT_NO_STACK;
    return pt_profile_function(profile, function)->name;
}

const char *pt_module_name(const struct pt_profile *profile, uint32_t function)
{
    return pt_profile_image(profile, pt_profile_function(profile, function)->image)->name;
}

enum pt_code_kind pt_code_kind_of(const struct pt_profile *profile, uint32_t function)
{
    const struct pt_image *image =
        pt_profile_image(profile, pt_profile_function(profile, function)->image);

    if (image->kind == PT_MODULE_MARKER)
        return PT_CODE_OTHER;
    if (image->kind == PT_MODULE_KERNEL || image->kind == PT_MODULE_VDSO)
        return PT_CODE_KERNEL;
    return strstr(image->name, ".so") ? PT_CODE_LIBRARY : PT_CODE_PROGRAM;
}

const char *pt_profile_title(const struct pt_profile *profile)
{
    const char *command = pt_profile_find_fact(profile, "command");

    return *command ? command : "Profile";
}

bool *pt_nodes_choose(const struct pt_tree *tree, const bool *chosen)
{
    bool *marks = g_new(bool, tree->count);

    /* The root's function stands for the samples without a stack, and passes nothing down. */
    for (uint32_t id = 0; id < tree->count; id++) {
        const struct pt_node *node = &tree->nodes[id];

        marks[id] = chosen[node->function] || (id && node->parent && marks[node->parent]);
    }
    return marks;
}

/* For each function, its place from 1 among those that share its module and label; 0 if alone. */
static uint32_t *number_clashes(const struct pt_profile *profile, char *const *labels,
                                uint32_t count)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint32_t *places = g_new0(uint32_t, count);

    for (uint32_t id = 0; id < count; id++) {
        char *key = g_strconcat(pt_module_name(profile, id), "\n", labels[id], NULL);
        uint32_t *previous = g_hash_table_lookup(latest, key);

        if (previous) {
            *previous = MAX(*previous, 1);
            places[id] = *previous + 1;
        }
        g_hash_table_insert(latest, key, &places[id]);
    }
    return places;
}

const char **pt_function_files(const struct pt_profile *profile)
{
    const char **files = g_new0(const char *, pt_profile_count(profile, PT_TABLE_FUNCTIONS));

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_LOCATIONS); id++) {
        const struct pt_frame *frames;

        for (uint32_t depth = pt_profile_frames(profile, id, &frames); depth--;)
            if (*frames[depth].file)
                files[frames[depth].function] = basename(frames[depth].file);
    }
    return files;
}

char **pt_labels_create(const struct pt_profile *profile)
{
    enum {
        BY_SIGNATURE,
        BY_FILE,
        BY_NUMBER,
        STEPS
    };
    uint32_t count = pt_profile_count(profile, PT_TABLE_FUNCTIONS);
    g_autofree const char **files = pt_function_files(profile);
    char **labels = g_new0(char *, count + 1);
    bool clash = true;

    for (uint32_t id = 0; id < count; id++)
        labels[id] = g_strdup(pt_frame_name(profile, id));
    for (int step = 0; step < STEPS && clash; step++) {
        g_autofree uint32_t *places = number_clashes(profile, labels, count);

        clash = false;
        for (uint32_t id = 0; id < count; id++) {
            const char *signature = pt_profile_function(profile, id)->signature;
            char *old = labels[id];

            if (!places[id])
                continue;
            clash = true;
            if (step == BY_SIGNATURE && *signature)
                labels[id] = g_strdup(signature);
            else if (step == BY_FILE && files[id])
                labels[id] = g_strdup_printf("%s (%s)", old, files[id]);
            else if (step == BY_NUMBER)
                labels[id] = g_strdup_printf("%s #%u", old, places[id]);
            if (labels[id] != old)
                g_free(old);
        }
    }
    return labels;
}

/* The fewest edits that turn @wanted into some part of @name, in any letter case. */
static size_t edits_to_part(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, MAX_COMPARED);
    size_t edits[MAX_COMPARED + 1];
    size_t fewest = length;

    for (size_t at = 0; at <= length; at++)
        edits[at] = at;
    for (size_t read = 0; read < MAX_COMPARED && name[read]; read++) {
        size_t diagonal = 0;

        for (size_t at = 1; at <= length; at++) {
            size_t swap =
                diagonal + (g_ascii_tolower(wanted[at - 1]) != g_ascii_tolower(name[read]));

            diagonal = edits[at];
            edits[at] = MIN(swap, MIN(edits[at], edits[at - 1]) + 1);
        }
        fewest = MIN(fewest, edits[length]);
    }
    return fewest;
}

struct name_candidate {
    const char *name;
    size_t edits;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct name_candidate *a = left, *b = right;

    if (a->edits != b->edits)
        return a->edits < b->edits ? -1 : 1;
    if (strlen(a->name) != strlen(b->name))
        return strlen(a->name) < strlen(b->name) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static struct pt_error *refuse_function(const struct pt_profile *profile, const char *wanted)
{
    g_autoptr(GArray) near = g_array_new(false, false, sizeof(struct name_candidate));
    g_autoptr(GString) list = g_string_new(NULL);
    g_autofree char *shown = pt_text_printable(wanted);
    struct pt_error *error = pt_error_create("the profile has no function named '%s'", shown);

    for (uint32_t id = 1; id < pt_profile_count(profile, PT_TABLE_FUNCTIONS); id++) {
        const char *name = pt_frame_name(profile, id);
        struct name_candidate candidate = {name, edits_to_part(wanted, name)};

        if (candidate.edits <= (strnlen(wanted, MAX_COMPARED) + 1) / 3 &&
            !g_str_has_suffix(name, "+?"))
            g_array_append_val(near, candidate);
    }
    g_array_sort(near, compare_candidates);
    for (guint at = 0, listed = 0; at < near->len && listed < MAX_SUGGESTIONS; at++) {
        const struct name_candidate *candidate = &g_array_index(near, struct name_candidate, at);

        if (at == 0 || compare_candidates(candidate - 1, candidate)) {
            pt_list_append(list, candidate->name);
            listed++;
        }
    }
    if (list->len)
        return pt_error_advise(error, "did you mean %s?", list->str);
    return pt_error_advise(error, "the flat report lists the functions that were sampled");
}

struct pt_error *pt_functions_choose(const struct pt_profile *profile, char *const *labels,
                                     const char *wanted, bool **chosen)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_FUNCTIONS);
    g_autofree bool *marks = g_new(bool, count);
    bool found = false;

    for (uint32_t id = 0; id < count; id++) {
        marks[id] = !wanted || !strcmp(wanted, labels[id]) ||
                    !strcmp(wanted, pt_frame_name(profile, id)) ||
                    (*wanted && !strcmp(wanted, pt_profile_function(profile, id)->signature));
        found |= marks[id];
    }
    if (wanted && !found)
        return refuse_function(profile, wanted);
    *chosen = g_steal_pointer(&marks);
    return NULL;
}

char *pt_thread_label(const struct pt_profile *profile, uint32_t thread)
{
    const struct pt_thread *row = pt_profile_thread(profile, thread);
    const struct pt_process *process = pt_profile_process(profile, row->process);
    GString *label = g_string_new(NULL);

    if (process->rank != PT_NONE)
        g_string_printf(label, "rank %u ", process->rank);
    if (row->tid)
        g_string_append_printf(label, "%s [%u]", *row->name ? row->name : "thread", row->tid);
    else if (!process->pid)
        g_string_append(label, row->name);
    else
        g_string_append_printf(label, "%s [other threads of %u]", process->name, process->pid);
    return g_string_free(label, false);
}

struct pt_short_text pt_value_text(enum pt_unit unit, double value)
{
    struct pt_short_text result = {""};

    if (!isfinite(value))
        return result;
    if (unit == PT_UNIT_NANOSECONDS && value != 0)
        return pt_text_duration(value);
    if (unit == PT_UNIT_PERCENT)
        snprintf(result.text, sizeof(result.text), "%.1f%%", 100 * value);
    else if (unit == PT_UNIT_RATIO && value != 0 && fabs(value) < 0.01)
        snprintf(result.text, sizeof(result.text), "%.2g", value);
    else if (unit == PT_UNIT_RATIO && fabs(value) < 100)
        snprintf(result.text, sizeof(result.text), "%.2f", value);
    else
        return pt_text_count(value);
    return result;
}

struct pt_short_text pt_share_text(double part, double whole)
{
    return pt_value_text(PT_UNIT_PERCENT, whole > 0 ? part / whole : NAN);
}

struct pt_short_text pt_change_text(const struct pt_cell *cells)
{
    double before = (double)cells[0].sum, after = (double)cells[1].sum;
    struct pt_short_text result = {"new"};

    if (cells[0].sum && !cells[1].sum)
        return (struct pt_short_text){"gone"};
    if (cells[0].sum || !cells[1].sum)
        snprintf(result.text, sizeof(result.text), "%+.0f%%",
                 100 * (after - before) / MAX(before, 1));
    return result;
}

void pt_list_append(GString *list, const char *item)
{
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}
