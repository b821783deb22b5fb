/* One process's generated code over time. Declarations may run ahead of the samples, and then wait
 * for their moment; or lag behind, and then rename what they cover. */
#pragma once

#include "src/base/agent.h"
#include "src/target/locations.h"
#include "src/unwind/generated_code.h"

struct pt_code_table;

/* Borrows @profile and @naming. Its functions take the profile's lock themselves. @live_pid is the
 * process in which missing bytes are looked for, or 0. */
struct pt_code_table *pt_code_table_create(struct pt_profile *profile, struct pt_locations *naming,
                                           uint32_t live_pid);
void pt_code_table_destroy(struct pt_code_table *table); /* NULL is fine */

uint32_t pt_code_table_live_pid(const struct pt_code_table *table);

/* Whether only a declaration can name the code in @mapping. */
static inline bool pt_mapping_is_generated(const struct pt_mapping *mapping)
{
    return mapping->executable && (mapping->module->kind == PT_MODULE_ANONYMOUS ||
                                   (mapping->module->kind == PT_MODULE_FILE &&
                                    mapping->module->unreadable && !*mapping->module->build_id));
}

/* As the services of these names in agent.h. */
void pt_code_table_declare(struct pt_code_table *table, const struct pt_agent_code *code);
void pt_code_table_retire(struct pt_code_table *table, uint64_t key, uint64_t time);
void pt_code_table_move(struct pt_code_table *table, uint64_t from, uint64_t to, uint64_t time);
void pt_code_table_patch(struct pt_code_table *table, uint64_t start, const void *bytes,
                         uint64_t size, uint64_t time);
void pt_code_table_expect_late(struct pt_code_table *table);

/* Applies what happened up to @time, which the next two functions are then about. */
void pt_code_table_advance(struct pt_code_table *table, uint64_t time);

/* NULL unless declared code is at @address. It lasts until the next call of a function above. */
struct pt_generated *pt_code_table_find(struct pt_code_table *table, const struct pt_space *space,
                                        uint64_t address);

/* The location of a frame at @address; 0 if it is for the mapped file to name. */
uint32_t pt_code_table_locate(struct pt_code_table *table, const struct pt_space *space,
                              uint64_t address);
