/* The frames that a virtual thread keeps on the heap. */
#pragma once

#include "agents/hotspot/jvm.h"
#include "agents/hotspot/objects.h"

/* Set the first, and leave the rest zero. */
struct pt_jvm_chunk_reader {
    struct pt_jvm_objects objects;
    struct pt_jvm_field continuation, tail;
    struct pt_jvm_field parent, size, sp, bottom, arguments; /* of a chunk */
    uint64_t first_word;                                     /* its offset there */
    uint64_t thread_class;                                   /* once one has been seen */
    uint64_t copied, copied_sp;                              /* the innermost chunk, last time */
};

/* That of the virtual thread behind @handle, or 0 if it is another kind of thread. */
uint64_t pt_jvm_continuation_of(struct pt_jvm_chunk_reader *reader, uint64_t handle);

/* Appends each chunk that has frames, the innermost first, as a count and so many words. */
bool pt_jvm_copy_chunks(struct pt_jvm_chunk_reader *reader, uint64_t continuation,
                        GByteArray *copy);
/* Whether no frame has come or gone since then. */
bool pt_jvm_chunks_are_unchanged(const struct pt_jvm_chunk_reader *reader, uint64_t continuation);

/* Within step(): pushes the frames of such a copy. False if not all of them are known. */
bool pt_jvm_push_chunks(struct pt_jvm *jvm, const struct pt_agent_walk *walk, const uint64_t *words,
                        size_t count);
