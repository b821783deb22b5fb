/* Finds the blob at an address, and keeps blobs for as long as the JVM does. */
#pragma once

#include "agents/hotspot/blob.h"
#include "agents/hotspot/unloading.h"

struct pt_jvm_code_cache;

/* The arguments must outlive the result. */
struct pt_jvm_code_cache *pt_jvm_code_cache_create(const struct pt_memory *memory,
                                                   const struct pt_jvm_layout *layout,
                                                   struct pt_jvm_unloading *unloading);
void pt_jvm_code_cache_destroy(struct pt_jvm_code_cache *cache); /* NULL is fine */

/* For a cache that sees only some of the samples, and so cannot tell that code has been replaced:
 * it finds nothing that it has read outside the sample's epoch, and sets *@missed instead. */
void pt_jvm_code_cache_want_certainty(struct pt_jvm_code_cache *cache, bool *missed);

/* The blob whose code had @address at @time, as far as can be told now, or NULL. */
struct pt_jvm_blob *pt_jvm_code_cache_find(struct pt_jvm_code_cache *cache, uint64_t address,
                                           uint64_t time);

/* Whether a call to @address deoptimises or throws. */
bool pt_jvm_code_cache_never_returns(struct pt_jvm_code_cache *cache, uint64_t address);

/* Frees what is no longer needed. Until this call, all blobs that were found stay valid. */
void pt_jvm_code_cache_tidy(struct pt_jvm_code_cache *cache);
