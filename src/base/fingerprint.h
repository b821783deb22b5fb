/* Tells apart files that have the same path, and the same build id or none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Recordings store these hashes, so the way that they are made must not change. */
struct pt_fingerprint {
    uint64_t code;  /* of what is loaded, which stripping leaves alone; 0 if unknown */
    uint64_t names; /* of its symbols and debug information; 0 if it has none */
};

/* Whether they show that two files are neither the same, nor one a stripped copy of the other. */
static inline bool pt_fingerprints_conflict(struct pt_fingerprint a, struct pt_fingerprint b)
{
    return a.code && b.code && (a.code != b.code || (a.names && b.names && a.names != b.names));
}
