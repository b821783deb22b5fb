/* The return addresses in compiled methods that have been met in this epoch, each with all that a
 * step needs. Most frames of most stacks are found here, without their blobs. */
#pragma once

#include "agents/hotspot/jvm.h"

/* For a frame whose caller was found, and whose chain of frames has been pushed. */
void pt_jvm_note_call_site(struct pt_jvm *jvm, const struct pt_jvm_frame *frame,
                           const struct pt_agent_walk *walk);
bool pt_jvm_call_site_is_known(struct pt_jvm *jvm, uint64_t pc, uint64_t time);

/* Steps through all frames in a row that are known and return to a known one. False if none is. */
bool pt_jvm_step_call_sites(struct pt_jvm *jvm, const struct pt_agent_walk *walk);
