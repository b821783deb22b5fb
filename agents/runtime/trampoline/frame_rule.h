/* Where one frame keeps its return address, from .eh_frame. This is no unwinder: it takes no step
 * and restores no register. It allocates nothing, takes no lock and calls nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The canonical frame address (CFA) is the caller's stack pointer. */
struct pt_frame_rule {
    uint64_t entry; /* where the function's unwind entry begins */
    int64_t cfa_offset;
    bool from_frame_pointer; /* or else the CFA counts from the stack pointer */
    bool in_link_register;   /* or else the return address is at return_offset from the CFA */
    bool signs;              /* somewhere up to here, the function has signed its return address */
    int64_t return_offset;
};

/* The rule at @address, by the loaded .eh_frame_hdr @header, which may be NULL. False for anything
 * but an ordinary frame: no entry, an expression, a signal frame, or a thread's first. */
bool pt_frame_rule_find(const void *header, uint64_t address, struct pt_frame_rule *rule);
