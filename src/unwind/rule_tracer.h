/* Works out the rule for code that has no unwind data, from its instructions. One
 * rule_tracer_NAME.c is built. */
#pragma once

#include "src/process/module.h"
#include "src/unwind/rule.h"

/* Remembers what it has decoded of one module. */
struct pt_rule_tracer;

struct pt_rule_tracer *pt_rule_tracer_create(struct pt_module *module);
void pt_rule_tracer_destroy(struct pt_rule_tracer *tracer); /* NULL is fine */

/* Makes @rule, which says nothing yet, a simple one for a frame at @elf_addr; or leaves it alone.
 * With @after_call the frame is waiting for a call to return there. */
void pt_rule_tracer_derive(struct pt_rule_tracer *tracer, uint64_t elf_addr, bool after_call,
                           struct pt_rule *rule);

/* False if the call that ends at @return_addr is sure not to lead to a frame at @elf_addr, which
 * may lie outside the module. */
bool pt_rule_tracer_call_may_reach(struct pt_rule_tracer *tracer, uint64_t return_addr,
                                   uint64_t elf_addr);
