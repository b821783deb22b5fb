/* The functions of libjvm.so beneath which all is the garbage collector's work. */
#pragma once

#include "agents/hotspot/jvm.h"

#define PT_JVM_MAX_COLLECTOR_ENTRIES 16

/* Zero it at first. */
struct pt_jvm_collector {
    struct pt_jvm_collector_entry {
        uint64_t start, size;
        bool idles; /* it is a thread's loop, which also waits for work */
    } entries[PT_JVM_MAX_COLLECTOR_ENTRIES];
    uint32_t count;
};

void pt_jvm_collector_find(struct pt_jvm_collector *collector, const struct pt_jvm *jvm,
                           const struct pt_agent_module *library);
void pt_jvm_collector_claim(const struct pt_jvm_collector *collector, struct pt_agent_host *host,
                            struct pt_agent_process *process);

/* PT_AGENT_DECLINED for a frame that is none of these. */
enum pt_agent_step pt_jvm_collector_step(const struct pt_jvm_collector *collector,
                                         struct pt_jvm *jvm, const struct pt_agent_walk *walk);
