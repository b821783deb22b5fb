/* Which method holds each address of a process, at one moment. For this folder only. */
#pragma once

#include "src/jitcode/method.h"

/* A dead method keeps its addresses until others take them, which shows that they were once used.
 */
struct pt_code_ranges {
    GTree *pieces;     /* disjoint */
    GHashTable *keyed; /* a key to a GQueue of the live methods that have it, latest first */
    uint64_t serials;
};

void pt_code_ranges_init(struct pt_code_ranges *ranges);
void pt_code_ranges_deinit(struct pt_code_ranges *ranges);

/* Dead or alive; NULL for an address that none ever held. */
struct pt_method *pt_code_ranges_find(const struct pt_code_ranges *ranges, uint64_t address);
bool pt_code_ranges_is_vacant(const struct pt_code_ranges *ranges, const struct pt_method *method);
bool pt_code_ranges_is_whole(const struct pt_code_ranges *ranges, const struct pt_method *method);

/* Gives @method its addresses, and takes references to it. */
void pt_code_ranges_place(struct pt_code_ranges *ranges, struct pt_method *method);

/* From now on its key finds the placed @method. */
void pt_code_ranges_index(struct pt_code_ranges *ranges, struct pt_method *method);
struct pt_method *pt_code_ranges_latest(const struct pt_code_ranges *ranges,
                                        uint64_t key); /* or NULL */

void pt_code_ranges_kill(struct pt_code_ranges *ranges, struct pt_method *method);

/* For a GTree whose keys are addresses. */
int pt_address_compare(const void *left, const void *right, void *unused);
