/* The profile's insides, for this folder only. */
#pragma once

#include <pthread.h>

#include "src/base/int_map.h"
#include "src/profile/formula.h"
#include "src/profile/log.h"
#include "src/profile/query.h"

struct pt_profile_table {
    GArray *rows;
    GArray *revisions;     /* of uint64_t, as long as needed for the last row that changed */
    struct pt_int_map ids; /* a key to its row's id plus one */
};

struct pt_profile {
    pthread_mutex_t lock;
    struct pt_profile_table tables[PT_TABLES];
    uint64_t revision;
    GHashTable *strings;
    GStringChunk *string_memory;

    GArray *pending_frames;         /* of struct pt_frame: each image's "module+?" */
    GByteArray *truncated_contexts; /* 1 for each context below [truncated] */
    struct pt_formula *formulas[PT_MAX_METRICS];
    uint32_t samples_metric; /* or PT_NONE */

    struct pt_row_log logs[PT_LOGS];
    uint64_t start;
    uint64_t end;
};

#define PT_ROW(profile, table, type, id) (&g_array_index((profile)->tables[table].rows, type, id))

/* The profile's own printable copy. Equal strings get equal pointers. */
const char *pt_profile_string(struct pt_profile *profile, const char *text);

/* Both compare rows as bytes, so padding must be zero and strings the profile's own. */
uint32_t pt_table_put(struct pt_profile *profile, enum pt_table table, uint32_t id,
                      const void *row);
uint32_t pt_table_intern(struct pt_profile *profile, enum pt_table table, const void *row,
                         size_t key_size);

void pt_table_mark_changed(struct pt_profile *profile, enum pt_table table, uint32_t id);

void pt_stacks_init(struct pt_profile *profile);
void pt_stacks_deinit(struct pt_profile *profile);
