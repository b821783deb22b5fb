/* PAPI's portable names, such as PAPI_TOT_CYC. PAPI says what they mean, and counts nothing. */
#pragma once

#include "counters/events/family.h"

struct pt_preset {
    char **events; /* the events behind it */
    char *postfix; /* PAPI's formula over them, such as "N0|N1|+|"; NULL when it is events[0] */
    const char *why_generic; /* if events[0] is only the kernel's nearest event; static */
};

typedef struct pt_preset pt_preset;

/* *preset starts zeroed, and stays so when @name is no preset. */
struct pt_error *pt_preset_find(const struct pt_machine *machine, const char *name,
                                struct pt_preset *preset);
void pt_preset_clear(struct pt_preset *preset);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_preset, pt_preset_clear)

/* @postfix in the syntax of --derive, with Ni standing for the metric @operands[i]. NULL if it
 * needs anything else, as PAPI's rates per second do. The caller frees it. */
char *pt_preset_formula(const char *postfix, char *const *operands);

void pt_preset_list(struct pt_name_visitor *visitor);
