/* One process's generated code over time. Declarations may run ahead of the samples, and then wait
 * for their moment; or lag behind, and then rename what they cover. */
#pragma once

#include "src/base/agent.h"
#include "src/target/mappings.h"
#include "src/unwind/generated_code.h"

struct pt_code_table;

/* Borrows @profile and @locations. Its functions take the profile's lock themselves. @live_pid is
 * the process in which missing bytes are looked for, or 0. */
struct pt_code_table *pt_code_table_create(struct pt_profile *profile,
                                           struct pt_locations *locations, uint32_t live_pid);
void pt_code_table_destroy(struct pt_code_table *table); /* NULL is fine */

/* The table of @process, which is made at the first call. */
struct pt_code_table *pt_code_table_of(const struct pt_target *target,
                                       struct pt_task_process *process);

uint32_t pt_code_table_live_pid(const struct pt_code_table *table);

/* As the services of these names in agent.h. */
void pt_code_table_declare(struct pt_code_table *table, const struct pt_agent_code *code);
void pt_code_table_retire(struct pt_code_table *table, uint64_t key, uint64_t time);
void pt_code_table_move(struct pt_code_table *table, uint64_t from, uint64_t to, uint64_t time);
void pt_code_table_patch(struct pt_code_table *table, uint64_t start, const void *bytes,
                         uint64_t size, uint64_t time);
void pt_code_table_expect_late(struct pt_code_table *table);

/* Applies what happened up to @time, which the last three functions are then about. */
void pt_code_table_advance(struct pt_code_table *table, uint64_t time);

/* Whether an advance to @time would change nothing. */
bool pt_code_table_is_settled(const struct pt_code_table *table, uint64_t time);

/* While it is, the next two functions change nothing, so several threads may call them. */
bool pt_code_table_is_empty(const struct pt_code_table *table);

/* NULL unless declared code is at @address. It lasts until the next call of a function above. */
struct pt_generated *pt_code_table_find(struct pt_code_table *table, const struct pt_space *space,
                                        uint64_t address);

/* Whether a frame at @address is the table's to name, and not a mapped file's. */
bool pt_code_table_covers(struct pt_code_table *table, const struct pt_space *space,
                          uint64_t address);

/* The location of a frame at @address; 0 unless the table covers it. */
uint32_t pt_code_table_locate(struct pt_code_table *table, const struct pt_space *space,
                              uint64_t address);
