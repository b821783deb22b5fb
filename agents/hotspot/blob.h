/* One piece of the code cache: a compiled method, the interpreter, or stubs. */
#pragma once

#include "agents/hotspot/layout.h"
#include "src/unwind/x86_emulator.h"

#define PT_JVM_MAX_INLINING 512

enum pt_jvm_blob_kind {
    PT_JVM_STUBS,
    PT_JVM_ADAPTERS, /* between interpreted and compiled code */
    PT_JVM_DEOPTIMISER,
    PT_JVM_INTERPRETER,
    PT_JVM_COMPILED,
    PT_JVM_WRAPPER, /* around a native method */
};

/* Tells a blob from those that have its address earlier or later. */
struct pt_jvm_blob_identity {
    uint64_t name, size, compile_id, in_use;
};

struct pt_jvm_bytes {
    uint8_t *data;
    size_t size;
};

/* Addresses are the JVM's. */
struct pt_jvm_blob {
    enum pt_jvm_blob_kind kind;
    struct pt_jvm_blob_identity identity;
    struct pt_memory_text name;
    uint64_t start, code, code_end;
    uint64_t frame_size;     /* in bytes, with the return address; 0 if it has no fixed one */
    uint64_t frame_complete; /* where the prologue ends; 0 if that is unknown */

    struct pt_jvm_bytes text; /* the code of the interpreter or a compiled method */

    /* Of methods only. */
    uint64_t method;
    uint64_t stubs; /* where the method's own code ends */
    uint64_t deopt_handlers[2];
    uint64_t original_pc_offset; /* in a frame that is to be deoptimised */
    struct pt_jvm_bytes metadata, scopes, points;

    /* For the blob's users. */
    uint64_t checked;                /* when it was last seen to be there */
    uint64_t epoch;                  /* in which it has run, or 0 */
    uint64_t doubtful_until;         /* before this, other code may have run at its address */
    struct pt_x86_code instructions; /* x86-64 only */
    struct pt_int_map chains;        /* scope to 1 + an index in the next */
    GArray *frames;                  /* NULL at first */
    struct pt_int_map places;        /* offset in the code to 1 + an index in the next */
    GArray *positions;               /* NULL at first */
    struct pt_int_map settled; /* the interpreter's return addresses at which its frame is in use */
};

/* One level of inlining. */
struct pt_jvm_scope {
    uint64_t method;
    uint32_t index;  /* of the bytecode */
    uint32_t caller; /* its scope, or 0 */
};

bool pt_jvm_blob_identify(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                          uint64_t start, struct pt_jvm_blob_identity *identity);

/* Whether it is a stub that deoptimises or throws. This reads only its name. */
bool pt_jvm_blob_never_returns(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                               uint64_t start);

/* NULL if there is no sound blob at @start. */
struct pt_jvm_blob *pt_jvm_blob_read(const struct pt_memory *memory,
                                     const struct pt_jvm_layout *layout, uint64_t start);
void pt_jvm_blob_destroy(struct pt_jvm_blob *blob);

static inline bool pt_jvm_blob_has_code(const struct pt_jvm_blob *blob, uint64_t address)
{
    return address >= blob->code && address < blob->code_end;
}

/* The innermost scope of the compiler's record for @pc, or 0. */
uint32_t pt_jvm_blob_scope_at(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                              uint64_t pc);

/* The address of a record, or 0. With a @distance of 0 it is the first after @pc, with 1 the next,
 * and with -1 the last at or before it. */
uint64_t pt_jvm_blob_record_near(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                                 uint64_t pc, int distance);

/* False if the record is damaged. A caller's scope is always the smaller number. */
bool pt_jvm_blob_read_scope(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                            uint32_t scope, struct pt_jvm_scope *result);

/* The frames of @scope and its callers, ending with 0, if they have been pushed before; or NULL. */
const uint32_t *pt_jvm_known_chain(const struct pt_jvm_blob *blob, uint32_t scope);
