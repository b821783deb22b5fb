/* Each thread's samples and waits in the order of time, for the formats that have a time axis. */
#pragma once

#include "src/profile/tree.h"
#include "src/report/writer.h"

struct pt_timed_stack {
    uint64_t begin; /* from the start of the recording */
    uint64_t end;
    uint64_t value; /* in the metric's unit; for a wait, its time */
    uint32_t node;  /* its stack in the timeline's tree; 0 if it has none */
};

enum pt_lane {
    PT_LANE_METRIC,
    PT_LANE_WAITS, /* empty if the metric is itself one of waiting */
    PT_LANES
};

/* The spans of one lane never overlap. */
struct pt_track {
    uint32_t thread;
    const char *label;
    GArray *lanes[PT_LANES];
};

struct pt_timeline {
    const struct pt_report *report;
    const struct pt_metric *metric;
    struct pt_tree *tree;
    uint32_t *nodes; /* by context */
    char **names;    /* by function id: its label, as a JSON string */
    GArray *stack;
};

typedef struct pt_timeline pt_timeline;

struct pt_timeline *pt_timeline_create(const struct pt_report *report);
void pt_timeline_destroy(struct pt_timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_timeline, pt_timeline_destroy)

/* Visits each thread that has a span. Only a few tracks are in memory at a time. */
typedef void pt_track_fn(struct pt_timeline *timeline, const struct pt_track *track, void *user);
void pt_timeline_each_track(struct pt_timeline *timeline, pt_track_fn *visit, void *user);

/* The nodes from the outermost frame to @node, or node 0 alone. They last until the next call. */
uint32_t pt_timeline_stack(struct pt_timeline *timeline, uint32_t node, const uint32_t **nodes);

/* The time between samples, or a guess at it where the metric has no rate. */
uint64_t pt_timeline_interval(const struct pt_timeline *timeline);

static inline const struct pt_timed_stack *pt_span_at(const GArray *lane, guint index)
{
    return &g_array_index(lane, struct pt_timed_stack, index);
}
