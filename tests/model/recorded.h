/* Records alternate.c, and reads what the user is shown. Results belong to the current test. */
#pragma once

#include <jansson.h>

#include "tests/model/rig.h"

#define BRIEFLY 20 /* milliseconds: enough for some samples of each event on each kind of core */

struct recipe {
    const char *cpu;              /* or NULL for the real prof-top on the real CPU */
    const char *events;           /* or NULL for the default */
    const char *const *arguments; /* further ones for record; or NULL */
    double milliseconds;          /* of CPU time; or 0 for BRIEFLY */
    struct model_options model;
    const char *const *command; /* in place of alternate and its milliseconds; or NULL */
};

struct recorded {
    const char *title; /* the recipe in words, for a failed check */
    const char *path;
    json_t *report;
    const char *notes; /* a line each, as "LEVEL: TEXT" */
};

/* Runs `record`, whatever comes of it. */
struct child *try_to_record(struct recipe recipe);

/* Ends the test unless it succeeds. */
struct recorded record(struct recipe recipe);

/* The entries of the report's metrics that are of @kind, such as "event" or "derived". */
json_t *metrics_of_kind(const struct recorded *run, const char *kind);

/* NULL if there is no such metric. */
json_t *find_metric(const struct recorded *run, const char *name);

/* A number or a boolean in a metric's entry. Ends the test if there is no such metric. */
double figure(const struct recorded *run, const char *metric, const char *key);

static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

#define CHECK_NOTED(run, part)                                                                     \
    CHECK_THAT(strstr((run)->notes, part), "%s: no \"%s\" in:\n%s", (run)->title, part,            \
               (run)->notes)
#define CHECK_NOT_NOTED(run, part)                                                                 \
    CHECK_THAT(!strstr((run)->notes, part), "%s: \"%s\" in:\n%s", (run)->title, part, (run)->notes)
#define CHECK_SAMPLED(run, metric)                                                                 \
    CHECK_THAT(figure(run, metric, "samples") > 0, "%s: %s has no samples", (run)->title, metric)
