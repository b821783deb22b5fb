/* Names the intrinsics and other routines, of which one blob holds many. */
#pragma once

#include "agents/hotspot/layout.h"

/* Zero it at first. */
struct pt_jvm_stub_list {
    GArray *stubs;
    uint64_t newest; /* of the JVM's own list, when all of that could be read */
};

void pt_jvm_stub_list_clear(struct pt_jvm_stub_list *list);

/* Where the routine that has @pc starts, by the list that the JVM keeps; or 0. */
uint64_t pt_jvm_stub_start(struct pt_jvm_stub_list *list, const struct pt_memory *memory,
                           const struct pt_jvm_layout *layout, uint64_t pc);

/* False if the routine at @entry has no name. */
bool pt_jvm_stub_name(const struct pt_jvm_stub_list *list, const struct pt_memory *memory,
                      const struct pt_jvm_layout *layout, uint64_t entry,
                      struct pt_memory_text *name);
