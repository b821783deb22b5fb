/* The modules and BPF programs that the running kernel holds. They come and go, and take one
 * another's addresses. */
#pragma once

#include <stdbool.h>

#include "src/process/ranges.h"

struct pt_kernel_code {
    struct pt_address_range range; /* a module's may reach past its code */
    uint32_t id;                   /* a program's own, or a hash of a module's name */
    bool is_bpf;
    char name[64];    /* of a module */
    uint64_t inode;   /* of its folder in sysfs, which is new for each load */
    uint64_t seen_at; /* when it was last known to be loaded */
    bool gone;
    _Atomic int hold; /* a program's descriptor plus 1; 0 before it is held, and -1 after */
};

/* A sorted array of these, which the caller owns. Only root may list BPF programs. */
GArray *pt_kernel_code_list(void);

/* The element of such an array that holds @address; or NULL. */
struct pt_kernel_code *pt_kernel_code_at(GArray *list, uint64_t address);

/* Whether @address now belongs to other code than it did when @list was made. */
bool pt_kernel_code_is_replaced(GArray *list, uint64_t address);

/* Whether the code that @list has at @address may have been unloaded by @time. It asks the kernel
 * only if @time is later than the last answer. Calls on one list come from one thread.
 * A BPF program that it finds stays loaded until the call below, so that its name can be read. */
bool pt_kernel_code_is_gone(GArray *list, uint64_t address, uint64_t time);

/* Any thread may call this. @list may be NULL. */
void pt_kernel_code_release(GArray *list);
