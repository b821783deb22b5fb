/* Makes reading a mapped file safe when someone truncates it: the lost pages read as zeros
 * instead of raising SIGBUS. Threads that read such memory must leave SIGBUS unblocked. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

/* Guards a page-aligned range. *@damaged, which must outlive the guard, is set on a fault. */
void pt_sigbus_guard_add(void *start, size_t size, atomic_bool *damaged);

/* Ends every guard that was added with @damaged, and unmaps its range. */
void pt_sigbus_guard_unmap_all(const atomic_bool *damaged);
