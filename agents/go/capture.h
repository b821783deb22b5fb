/* Gets a snapshot for each sample: from BPF at that very moment, or else by a late read. */
#pragma once

#include "agents/go/snapshot.h"
#include "src/base/agent.h"

struct pt_go_capture *pt_go_capture_create(struct pt_agent_host *host);
void pt_go_capture_destroy(struct pt_go_capture *capture);

/* The user is told if the stacks of @process will be approximate or cut. */
void pt_go_capture_add(struct pt_go_capture *capture, const struct pt_agent_process *process,
                       const struct pt_go_layout *layout, bool is_readable);
void pt_go_capture_remove(struct pt_go_capture *capture, const struct pt_agent_process *process);

/* Call these from the agent's hooks. The second ignores messages that the first has not posted. */
void pt_go_capture_glance(struct pt_go_capture *capture, const struct pt_agent_glance *sample,
                          struct pt_agent_outbox *outbox);
void pt_go_capture_message(struct pt_go_capture *capture, uint32_t tid,
                           const struct pt_agent_message *message);
void pt_go_capture_thread_end(struct pt_go_capture *capture, uint32_t tid);

/* Within step(), before the walk has left the sample's stack: the snapshot, which lasts for the
 * walk and may be put in @room; or NULL. @g is what may be the thread's goroutine, or 0. */
const struct pt_go_snapshot *pt_go_capture_snapshot(struct pt_go_capture *capture,
                                                    const struct pt_agent_walk *walk, uint64_t g,
                                                    struct pt_go_snapshot *room, bool *is_late);
