/* How reports spell functions, threads and values. */
#pragma once

#include "src/base/text.h"
#include "src/profile/tree.h"

const char *pt_frame_name(const struct pt_profile *profile, uint32_t function);
const char *pt_module_name(const struct pt_profile *profile, uint32_t function);

/* What graphs colour a function by. */
enum pt_code_kind {
    PT_CODE_OTHER,
    PT_CODE_PROGRAM,
    PT_CODE_LIBRARY,
    PT_CODE_KERNEL,
    PT_CODE_KINDS
};

enum pt_code_kind pt_code_kind_of(const struct pt_profile *profile, uint32_t function);

/* The command, or else something to call the profile. */
const char *pt_profile_title(const struct pt_profile *profile);

/* For each function id, the name of a file that some of its code is from, or NULL. The caller frees
 * the array alone. */
const char **pt_function_files(const struct pt_profile *profile);

/* For each function id, a text that is unique in its module: the name, else the signature, else
 * that with the source file or a number. The caller frees it with g_strfreev. */
char **pt_labels_create(const struct pt_profile *profile);

/* Marks the functions whose name, signature or label is @wanted, or all if it is NULL. Where there
 * is none, the error suggests near ones. The caller frees *chosen. */
struct pt_error *pt_functions_choose(const struct pt_profile *profile, char *const *labels,
                                     const char *wanted, bool **chosen);

/* Marks the nodes whose stack passes through a @chosen function. The caller frees the result. */
bool *pt_nodes_choose(const struct pt_tree *tree, const bool *chosen);

/* "worker [4121]", after its rank where it has one. The caller frees it. */
char *pt_thread_label(const struct pt_profile *profile, uint32_t thread);

/* Both are blank for NAN, which a share of nothing is. */
struct pt_short_text pt_value_text(enum pt_unit unit, double value);
struct pt_short_text pt_share_text(double part, double whole);

/* From the first of two sums to the second: "+12%", "new" or "gone". */
struct pt_short_text pt_change_text(const struct pt_cell *cells);

/* Adds @item to a list with commas. */
void pt_list_append(GString *list, const char *item);

static inline bool pt_is_derived(const struct pt_profile *profile, uint32_t metric)
{
    return pt_profile_metric(profile, metric)->kind == PT_METRIC_DERIVED;
}
