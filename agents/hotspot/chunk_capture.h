/* Has BPF copy a virtual thread's chunks at the very moment of each sample. */
#pragma once

#include "agents/hotspot/chunk_snapshot.h"
#include "agents/hotspot/jvm.h"
#include "agents/lib/bpf_reader.h"

void pt_jvm_chunk_capture_init(struct pt_bpf_reader *capture, struct pt_agent_host *host);

/* For a JVM that has begun to use virtual threads. False if BPF cannot serve it. */
bool pt_jvm_chunk_capture_add(struct pt_bpf_reader *capture, const struct pt_jvm *jvm,
                              const struct pt_agent_process *process);

/* Within step(): what was copied for this sample, or NULL. */
const struct pt_jvm_chunk_snapshot *pt_jvm_chunk_snapshot(struct pt_agent_host *host);
