/* What the trampoline needs to know of a CPU. One arch_NAME.c is built. */
#pragma once

#include "agents/runtime/trampoline/frame_rule.h"

bool pt_cpu_has_shadow_stack(void);
bool pt_cpu_has_wide_registers(void);
bool pt_cpu_authenticates_returns(void);

/* These read the code of @caller's function, from its entry up to @return_addr. */
bool pt_code_ends_in_call(const struct pt_frame_rule *caller, uint64_t return_addr);
/* libgcc starts an unwinding by handing its own return address to a function, which then goes by
 * its own. Neither has a name to know it by in a stripped program. */
bool pt_code_starts_unwinding(const struct pt_frame_rule *caller, uint64_t return_addr);

/* Whether @pc is at a jump through a table, as in a PLT. */
bool pt_code_is_veneer(uint64_t pc);
