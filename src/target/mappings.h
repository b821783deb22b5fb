/* Keeps each process's address space up to date. */
#pragma once

#include "src/target/target.h"

/* Whether only a declaration can name the code in @mapping. */
static inline bool pt_mapping_is_generated(const struct pt_mapping *mapping)
{
    return mapping->executable && (mapping->module->kind == PT_MODULE_ANONYMOUS ||
                                   (mapping->module->kind == PT_MODULE_FILE &&
                                    mapping->module->unreadable && !*mapping->module->build_id));
}

enum pt_mapping_effect {
    PT_MAPPING_FORGOTTEN, /* the event only made its range unknown */
    PT_MAPPING_ADDED,
    PT_MAPPING_GENERATED, /* added, and it may hold generated code */
};

/* Applies a PT_EVENT_MAPPING. */
enum pt_mapping_effect pt_mappings_apply(const struct pt_target *target,
                                         const struct pt_event *event);
