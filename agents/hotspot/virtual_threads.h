/* When a virtual thread runs again, only its innermost frames return to its carrier's stack. They
 * return to a barrier, and the rest stay on the heap, in chunks. Those change with each yield, so
 * BPF copies them with the sample. Without it they are read just after, and used only if the thread
 * is still in the same call. */
#pragma once

#include "agents/hotspot/chunk_capture.h"

struct pt_jvm_carriers;

/* The arguments must outlive the result. */
struct pt_jvm_carriers *pt_jvm_carriers_create(struct pt_jvm *jvm,
                                               const struct pt_agent_process *process,
                                               struct pt_bpf_reader *capture);
void pt_jvm_carriers_destroy(struct pt_jvm_carriers *carriers); /* NULL is fine */

/* Within glance(), and within message(). The second is false for a message that is not of these. */
void pt_jvm_carriers_glance(struct pt_jvm_carriers *carriers, const struct pt_agent_glance *sample,
                            struct pt_agent_outbox *outbox);
bool pt_jvm_carriers_message(struct pt_jvm_carriers *carriers,
                             const struct pt_agent_message *message);

/* Before each batch: finds out whether the JVM has begun to use virtual threads. */
void pt_jvm_carriers_look(struct pt_jvm_carriers *carriers);

/* Within step(), for each @frame. */
void pt_jvm_note_yield(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                       const struct pt_jvm_frame *frame);

/* Within step(), for a @frame that has been pushed and returns to the barrier: pushes the frames
 * from the heap, and gives it the caller that lies beyond them. False if they are unknown. */
bool pt_jvm_pass_barrier(struct pt_jvm_carriers *carriers, struct pt_jvm *jvm,
                         const struct pt_agent_walk *walk, struct pt_jvm_frame *frame);
