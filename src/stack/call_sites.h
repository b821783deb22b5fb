/* Answers two questions about native code, which a precise sample needs to find its callers. */
#pragma once

#include "src/process/space.h"

struct pt_call_sites;

/* It must be destroyed before the modules that it saw. */
struct pt_call_sites *pt_call_sites_create(void);
void pt_call_sites_destroy(struct pt_call_sites *sites);

/* Whether a symbol or an unwind entry gives the extent of the function at @runtime_addr. */
bool pt_call_sites_know(struct pt_call_sites *sites, const struct pt_space *space,
                        uint64_t runtime_addr);

/* Whether the function at the runtime address @one also holds @other. */
bool pt_call_sites_same_function(struct pt_call_sites *sites, const struct pt_space *space,
                                 uint64_t one, uint64_t other);

/* Whether the function at @caller has a direct x86-64 call to the one at @callee. */
bool pt_call_sites_has_call(struct pt_call_sites *sites, const struct pt_space *space,
                            uint64_t caller, uint64_t callee);
