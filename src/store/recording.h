/* Saving, loading and merging whole profiles. See docs/reference/recording-format.md.
 * The caller must not hold a profile's lock, nor share a profile that is being added to. */
#pragma once

#include <stdio.h>

#include "src/profile/profile.h"

/* Whether a file that starts with these bytes, however few, may be a recording. */
bool pt_recording_recognise(const void *head, size_t size);

/* Adds a recording to @profile, which may hold others: loading several files merges them. Damage
 * after the first chunk is no error, but a warning among the profile's notes. After an error,
 * @profile is valid but may hold a part of the file. */
struct pt_error *pt_recording_load(struct pt_profile *profile, const char *path);

/* The same from @stream, which need not be seekable and stays the caller's. @head holds the bytes
 * that the caller has already taken from it, if any. @name is for messages. */
struct pt_error *pt_recording_read(struct pt_profile *profile, FILE *stream, const void *head,
                                   size_t head_size, const char *name);

/* Adds @other to @profile, just as if it had been saved and then loaded. */
struct pt_error *pt_recording_merge(struct pt_profile *profile, struct pt_profile *other,
                                    const char *name);

/* Writes all of @profile, with mode 0600. Only once that has succeeded does a regular file at
 * @path move to PATH.old. */
struct pt_error *pt_recording_save(struct pt_profile *profile, const char *path);
