/* Steps through the functions with which Go's runtime goes from one stack to another. */
#pragma once

#include "agents/go/capture.h"
#include "agents/go/program.h"

/* One walk. All but the first three members start as zeros. */
struct pt_go_walk {
    struct pt_agent_host *host;
    struct pt_go_capture *capture;
    struct pt_go_snapshot *room; /* for one that is read during the walk */

    bool in_scheduler;   /* the caller sets it */
    bool is_approximate; /* it has gone on in a stack that was read late */

    bool has_asked;
    bool is_late;
    const struct pt_go_snapshot *snapshot; /* or NULL */
    uint64_t system_sp;                    /* as it was when the present frame was made */
    uint64_t calling_c_at; /* the frame that must have called the C code being walked; or 0 */
};

/* A frame whose function has a role. */
struct pt_go_special_frame {
    const struct pt_agent_walk *at;
    const struct pt_go_program *program;
    uint64_t bias;
    const struct pt_go_special *special;
};

/* Moves to the caller of @frame, and pushes nothing. */
enum pt_agent_step pt_go_step(struct pt_go_walk *walk, const struct pt_go_special_frame *frame);

/* The same for the trampoline that a signal's handler returns to. */
enum pt_agent_step pt_go_step_out_of_signal(struct pt_go_walk *walk,
                                            const struct pt_agent_walk *at);
