/* Real samples of a program, each with the address space that it was taken in. */
#pragma once

#include "src/base/error.h"
#include "src/process/space.h"

struct captured_sample {
    const struct pt_sample_event *sample;
    const struct pt_space *space;
};

struct capture {
    struct pt_module_set *modules;
    GArray *samples;   /* of struct captured_sample, in time order */
    GPtrArray *events; /* own what the samples point to */
    GPtrArray *spaces;
};

/* Runs @argv, and samples it on @event until it ends or has given @wanted samples. *capture is
 * the caller's, also after an error. */
struct pt_error *capture_create(const char *const *argv, const char *event, unsigned wanted,
                                struct capture **capture);
void capture_destroy(struct capture *capture);
