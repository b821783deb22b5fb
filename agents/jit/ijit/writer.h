/* The collector's end of its log. The caller holds the collector's lock throughout. */
#pragma once

#include <sys/types.h>

#include "agents/jit/ijit/jitprofiling.h"
#include "agents/jit/ijit/log.h"

struct pt_ijit_writer {
    struct pt_ijit_header *header; /* the start of the mapping; NULL until it is opened */
    uint64_t mapped;
    uint64_t end;
    uint64_t file_size;
    int fd; /* the program may close it, and reuse the number */
    dev_t device;
    ino_t inode;
    bool failed;
};

/* Opens it at the first call. */
bool pt_ijit_writer_open(struct pt_ijit_writer *writer);

/* Lets go of a log that is the parent's. It stays open for profilers, as what the child inherited.
 */
void pt_ijit_writer_disown(struct pt_ijit_writer *writer);

bool pt_ijit_writer_is_locked(const struct pt_ijit_writer *writer, enum pt_ijit_lock lock);

/* The part for calls, or NULL. The caller unmaps it. */
struct pt_ijit_calls *pt_ijit_writer_map_calls(const struct pt_ijit_writer *writer);

/* Fills in the time and the sizes of @record. Any of the @strings may be NULL. */
bool pt_ijit_writer_add(struct pt_ijit_writer *writer, struct pt_ijit_record record,
                        const LineNumberInfo *lines, const char *const strings[PT_IJIT_STRINGS]);
