/* Looks up what lies at an address, on the caller's thread. The first look-up in a module may take
 * a while. Never uses the network. */
#pragma once

#include <glib.h>

#include "src/process/symbolizer.h"

enum pt_detail {
    PT_DETAIL_SYMBOLS, /* one frame, without file or line */
    PT_DETAIL_SOURCE,  /* lines and inlined frames too, where there is debug information */
};

/* Serves one thread at a time, and goes before the set of the modules that it was asked about. */
struct pt_resolver;

struct pt_resolver *pt_resolver_create(enum pt_detail detail);
void pt_resolver_destroy(struct pt_resolver *resolver); /* NULL is fine */

/* The physical function, then those inlined into it; *@count is at least 1. Each frame's line is
 * where it calls the next, and the last one's is that of the instruction. The array lasts until
 * the next call, and its strings as long as the resolver. */
const struct pt_source_frame *pt_resolver_frames(struct pt_resolver *resolver,
                                                 struct pt_module *module, uint64_t elf_addr,
                                                 uint32_t *count);

/* Whether @module has debug information that can be read. */
bool pt_resolver_has_source(struct pt_resolver *resolver, struct pt_module *module);
