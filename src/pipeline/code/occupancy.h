/* Which method holds each address of a process, at one moment. For this folder only. */
#pragma once

#include "src/pipeline/code/method.h"

/* A dead method keeps its addresses until others take them, which shows that they were once used.
 */
struct pt_occupancy {
    GTree *pieces;     /* disjoint */
    GHashTable *keyed; /* a key to a GQueue of the live methods that have it, latest first */
    uint64_t serials;
};

void pt_occupancy_init(struct pt_occupancy *ranges);
void pt_occupancy_deinit(struct pt_occupancy *ranges);

/* Dead or alive; NULL for an address that none ever held. */
struct pt_method *pt_occupancy_find(const struct pt_occupancy *ranges, uint64_t address);
bool pt_occupancy_is_vacant(const struct pt_occupancy *ranges, const struct pt_method *method);
bool pt_occupancy_is_whole(const struct pt_occupancy *ranges, const struct pt_method *method);

/* Gives @method its addresses, and takes references to it. */
void pt_occupancy_place(struct pt_occupancy *ranges, struct pt_method *method);

/* From now on its key finds the placed @method. */
void pt_occupancy_index(struct pt_occupancy *ranges, struct pt_method *method);
struct pt_method *pt_occupancy_latest(const struct pt_occupancy *ranges,
                                      uint64_t key); /* or NULL */

void pt_occupancy_kill(struct pt_occupancy *ranges, struct pt_method *method);

/* For a GTree whose keys are addresses. */
int pt_address_compare(const void *left, const void *right, void *unused);
