/* Has BPF copy a virtual thread's chunks at the very moment of each sample. */
#pragma once

#include "agents/hotspot/chunk_snapshot.h"
#include "agents/hotspot/jvm.h"

struct pt_jvm_chunk_capture;

struct pt_jvm_chunk_capture *pt_jvm_chunk_capture_create(struct pt_agent_host *host);
void pt_jvm_chunk_capture_destroy(struct pt_jvm_chunk_capture *capture);

/* For a JVM that has begun to use virtual threads. False if BPF cannot serve it. */
bool pt_jvm_chunk_capture_add(struct pt_jvm_chunk_capture *capture, const struct pt_jvm *jvm,
                              const struct pt_agent_process *process);
void pt_jvm_chunk_capture_remove(struct pt_jvm_chunk_capture *capture,
                                 const struct pt_agent_process *process);

/* Within step(): what was copied for this sample, or NULL. */
const struct pt_jvm_chunk_snapshot *pt_jvm_chunk_snapshot(struct pt_agent_host *host);
