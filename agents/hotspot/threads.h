/* A running JVM's Java threads, as it keeps them itself. */
#pragma once

#include "agents/hotspot/layout.h"
#include "src/base/agent.h"
#include "src/base/machine.h"

#define PT_JVM_MAX_STACK_COPY (256 << 10)

struct pt_jvm_thread {
    uint64_t address, os_thread, stack_base, stack_size;
    uint64_t platform_object, object; /* handles. The second may be of a virtual thread */
    uint64_t owner_id;                /* from JDK 25 */
    uint64_t pending_monitor, waiting_monitor;
    struct {
        uint64_t sp, pc, frame_pointer;
    } anchor; /* its innermost Java frame. sp is 0 while it runs Java code */
};

struct pt_jvm_stack_copy {
    uint64_t registers[PT_REGISTER_PC + 1];
    uint8_t bytes[PT_JVM_MAX_STACK_COPY];
};

/* Replaces the contents of @threads, an array of uint64_t, with their addresses, oldest first. */
void pt_jvm_list_threads(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                         GArray *threads);
struct pt_jvm_thread pt_jvm_read_thread(const struct pt_memory *memory,
                                        const struct pt_jvm_layout *layout, uint64_t address);

/* As the JVM's own PID namespace has it, or 0. */
uint32_t pt_jvm_own_tid(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                        uint64_t os_thread);

static inline bool pt_jvm_is_on_stack(const struct pt_jvm_thread *thread, uint64_t address)
{
    return address < thread->stack_base && thread->stack_base - address <= thread->stack_size;
}

/* Whether @object is among those that the thread has locked without a monitor. */
bool pt_jvm_has_light_lock(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                           const struct pt_jvm_thread *thread, uint64_t object);

/* Gives @message the Java frames of @thread, in @copy, unless it is running them or has moved on.
 */
void pt_jvm_copy_stack(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                       const struct pt_jvm_thread *thread, struct pt_jvm_stack_copy *copy,
                       struct pt_agent_message *message);
