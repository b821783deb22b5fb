/* One running JVM as one worker knows it, and the steps from a frame of it to names. */
#pragma once

#include "agents/hotspot/code_cache.h"
#include "agents/hotspot/methods.h"
#include "agents/hotspot/stub_names.h"
#include "src/base/agent.h"

struct pt_jvm {
    struct pt_agent_host *host;
    struct pt_memory memory;        /* within the host's calls */
    struct pt_memory shared_memory; /* the same, for any thread */
    struct pt_jvm_layout layout;
    uint64_t low_bound, high_bound; /* of the code cache */
    uint64_t call_stub_return;      /* where Java returns to native code; 0 until it is known */
    uint64_t return_barrier;        /* where the rest of a virtual thread is on the heap; or 0 */
    uint64_t entry_return;          /* where a virtual thread returns to its carrier; or 0 */
    struct pt_jvm_unloading *unloading; /* borrowed, and shared by all workers */
    struct pt_jvm_epoch code_epoch;
    struct pt_jvm_code_cache *code_cache;
    struct pt_jvm_methods *methods;
    struct pt_int_map routines; /* a stub's entry to its frame */
    struct pt_jvm_stub_list stubs;
    struct pt_jvm_call_site *call_sites; /* NULL at first */
    struct pt_jvm_blob *assembly;        /* in libjvm.so; may be NULL */
    pt_agent_frame_id unknown_method, unknown_inlined, collector_marker;

    /* Of the present walk. */
    bool walks_from_anchor; /* it starts where a thread left Java */
    bool is_yielding;       /* its virtual thread is, so the chunks may have its whole stack */
    bool has_collector_marker;
    bool lacks_knowledge; /* of some code or method */
};

struct pt_jvm_caller {
    uint64_t pc, sp, frame_pointer;
};

/* The Java methods that one physical frame stands for. */
struct pt_jvm_position {
    uint32_t scope;     /* of a compiled method, for the outer ones; or 0 */
    uint64_t method;    /* one more within those; or 0 */
    uint32_t index;     /* of its bytecode */
    bool may_be_deeper; /* the code may be that of methods inlined into it */
};

/* What is known of one physical frame. With neither scope nor method, it is the blob's own. */
struct pt_jvm_frame {
    struct pt_jvm_blob *blob;
    struct pt_jvm_position at;
    struct pt_jvm_caller caller;
};

enum pt_jvm_finding {
    PT_JVM_DOUBTFUL,    /* the frame may not be what it seems */
    PT_JVM_NO_CALLER,   /* the frame is certain, but not its caller */
    PT_JVM_WITH_CALLER, /* both are certain */
};

/* Where the call that returns to @pc went, or 0 if its instructions do not say. */
uint64_t pt_jvm_call_target(const struct pt_jvm *jvm, uint64_t pc);

/* Fills in @frame, whose blob must be set. */
enum pt_jvm_finding pt_jvm_find_frame(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                                      struct pt_jvm_frame *frame);

/* For a walk that is in a compiled method's own code, but not at a recorded call. */
struct pt_jvm_position pt_jvm_find_position(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                            const struct pt_agent_walk *walk);

/* Pushes the logical frames that @frame stands for. */
void pt_jvm_push_frames(struct pt_jvm *jvm, const struct pt_jvm_frame *frame,
                        const struct pt_agent_walk *walk);
void pt_jvm_push_unknown(struct pt_jvm *jvm);
