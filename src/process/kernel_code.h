/* The modules and BPF programs that the running kernel holds. They come and go, and take one
 * another's addresses. */
#pragma once

#include <stdbool.h>

#include "src/process/ranges.h"

struct pt_kernel_code {
    struct pt_address_range range; /* a module's may reach past its code */
    uint32_t id;                   /* a program's own, or a hash of a module's name */
    bool is_bpf;
};

/* A sorted array of these, which the caller owns. Only root may list BPF programs. */
GArray *pt_kernel_code_list(void);

/* The element of such an array that holds @address; or NULL. */
const struct pt_kernel_code *pt_kernel_code_at(GArray *list, uint64_t address);

/* Whether @address now belongs to other code than it did when @list was made. */
bool pt_kernel_code_is_replaced(GArray *list, uint64_t address);
