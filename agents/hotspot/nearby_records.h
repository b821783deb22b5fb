/* The compiler records its inlining only at calls, polls and checks. These functions follow the
 * code from an instruction to the records that a thread can meet last before it, and first after.
 */
#pragma once

#include "agents/hotspot/jvm.h"

#define PT_JVM_MAX_NEIGHBOURS 8

struct pt_jvm_record {
    uint32_t scope; /* 0 for the method's entry, or its return */
    bool is_call;   /* on the way itself, so that its bytecode is no inlined call */
};

struct pt_jvm_neighbours {
    struct pt_jvm_record records[PT_JVM_MAX_NEIGHBOURS];
    uint32_t count;
};

/* Both give some of the records, and none if the code leads nowhere. */
struct pt_jvm_neighbours pt_jvm_records_before(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                               uint64_t pc);
struct pt_jvm_neighbours pt_jvm_records_after(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                              uint64_t pc);
