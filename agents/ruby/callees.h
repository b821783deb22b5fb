/* Names the methods that Ruby's probes tell of. A probe says the same for Work#build as for
 * Work.build, so the class is looked up in the process. */
#pragma once

#include "agents/ruby/vm.h"

struct pt_ruby_callee {
    const char *class_path;
    const char *method;
    const char *file; /* empty for a C method */
    uint32_t line;
};

struct pt_ruby_callees *pt_ruby_callees_create(const struct pt_ruby_vm *vm);
void pt_ruby_callees_destroy(struct pt_ruby_callees *callees);

/* The frame is named "Work#build or Work.build" where the process does not tell. */
pt_agent_frame_id pt_ruby_callees_frame(struct pt_ruby_callees *callees,
                                        const struct pt_ruby_callee *callee);
