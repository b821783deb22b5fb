/* Writes a live profile to a recording as it grows, from a thread of its own. */
#pragma once

#include "src/profile/samples.h"

struct pt_recorder;
typedef struct pt_recorder pt_recorder;

struct pt_recorder_status {
    uint64_t bytes;
    uint64_t samples; /* of events; waits and other agents' rows are not counted */
    /* Rows from here on are still needed: pt_profile_fold's keep_position. UINT64_MAX once the
     * recorder has failed or finished. */
    uint64_t positions[PT_LOGS];
    const struct pt_error *error; /* what stopped the writing, or NULL; the recorder's own */
};

/* Makes sure that @path can be written, and leaves what is there alone. Like any writer, it waits
 * for a named pipe's reader. No descriptor is passed on to a launched program. */
struct pt_error *pt_recorder_create(const char *path, struct pt_recorder **ret);

/* Moves a regular file at the path to PATH.old, and starts to write: all that @profile holds, then
 * what is new, twice a second. Call it once, without the profile's lock. @profile must last until
 * the recorder is finished or destroyed. */
struct pt_error *pt_recorder_start(struct pt_recorder *recorder, struct pt_profile *profile);

/* From any thread, with or without the profile's lock. Never waits for the disk. */
struct pt_recorder_status pt_recorder_status(struct pt_recorder *recorder);

/* Whether to give up on a pipe that has stalled. It is called on the recorder's thread. */
typedef bool pt_hurry_fn(void);

/* Writes the rest and the end mark. Call it once, after the start, without the profile's lock.
 * Returns the first write error, however early it came. The status stays readable. Without an
 * error, all is in the file, even if that was deleted or changed meanwhile. @is_hurried may be
 * NULL. */
struct pt_error *pt_recorder_finish(struct pt_recorder *recorder, pt_hurry_fn *is_hurried);

/* Once finished: where the recording is, which need not be where it began. */
const char *pt_recorder_final_path(const struct pt_recorder *recorder);

/* Finishes if need be. A recorder that never started leaves no trace. NULL is fine. */
void pt_recorder_destroy(struct pt_recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_recorder, pt_recorder_destroy)
