/* One process's address space at the moment that the pipeline has reached. */
#pragma once

#include "src/process/module.h"

struct pt_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t bias;            /* runtime address minus the module's own */
    struct pt_module *module; /* borrowed from its set */
    bool executable;
    uint64_t shared;      /* odd, and equal in all processes that map it; 0 if it is private */
    uint64_t shared_bias; /* runtime address minus the offset in that memory */
};

static inline bool pt_mapping_has_file(const struct pt_mapping *mapping)
{
    return mapping->module->kind == PT_MODULE_FILE && !mapping->module->unreadable;
}

struct pt_space {
    struct pt_mapping *mappings; /* sorted and disjoint */
    size_t count, capacity;
    /* Spaces with one layout agree on what code lies at each address mapped in both, so this
     * keys caches of mapped addresses. Never 0. */
    uint32_t layout;

    /* The latest code of files that memory without a file has replaced, oldest first. */
    struct pt_mapping *displaced;
    size_t displaced_count;
    bool displaced_sought; /* among what the process had mapped before we came */
};

void pt_space_init(struct pt_space *space);
void pt_space_init_copy(struct pt_space *space, const struct pt_space *parent);
void pt_space_deinit(struct pt_space *space);

/* Adds @mapping in place of whatever it overlaps. */
void pt_space_map(struct pt_space *space, const struct pt_mapping *mapping);

/* Adds to the displaced code, as pt_space_map does by itself. */
void pt_space_note_displaced(struct pt_space *space, const struct pt_mapping *mapping);

/* Whether @mapping would replace other code, with a file on either side. */
bool pt_space_conflicts(const struct pt_space *space, const struct pt_mapping *mapping);

/* Forgets the whole of each mapping that overlaps the range. */
void pt_space_forget(struct pt_space *space, uint64_t start, uint64_t end);

/* Forgets half of the mappings or more: all data, and if that is too little the lowest code. */
void pt_space_make_room(struct pt_space *space);

/* NULL for an unmapped address. The result lasts until the space changes. */
const struct pt_mapping *pt_space_find(const struct pt_space *space, uint64_t runtime_addr);
