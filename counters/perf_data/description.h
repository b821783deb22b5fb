/* What perf says about a run: its events, its machine and its binaries. A plain file has this in
 * its header and its closing sections, and a piped one in records of perf's own. */
#pragma once

#include <glib.h>

#include "counters/records/decoder.h"
#include "src/base/event.h"

struct pt_recorded_event {
    struct perf_event_attr attr;
    GArray *ids; /* of uint64_t */
    char *name;  /* or NULL */
    /* What it was bound to; neither, if the file does not say. */
    bool on_thread;
    bool on_cpu;
};

struct pt_description {
    GPtrArray *events;     /* of struct pt_recorded_event */
    GHashTable *by_id;     /* the same, by each of their ids */
    GHashTable *facts;     /* the keys and values of PT_EVENT_FACT */
    GHashTable *build_ids; /* by path */
};

void pt_description_init(struct pt_description *description);
void pt_description_deinit(struct pt_description *description);

/* These three return false on damage, and keep what came before it. */
bool pt_description_add_event(struct pt_description *description, struct pt_bytes attr,
                              struct pt_bytes ids);
bool pt_description_add_feature(struct pt_description *description, uint64_t feature,
                                struct pt_bytes body);
/* Takes any of perf's own records, and ignores those that describe nothing. */
bool pt_description_add_record(struct pt_description *description,
                               const struct perf_event_header *record);

/* An ELF EM_ number: EM_NONE for a machine that we do not unwind. */
uint16_t pt_description_machine(const struct pt_description *description);

/* Gives @mapping the build id that perf found for its path, unless it has one. */
void pt_description_identify(const struct pt_description *description,
                             struct pt_mapping_event *mapping);
