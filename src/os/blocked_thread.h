/* What /proc/PID/task/TID/syscall tells of a thread that is blocked. It takes the right to trace.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PT_BLOCKED_STACK_SIZE (64 << 10) /* as much as a sample has */

struct pt_blocked_call {
    long number; /* -1 if it is blocked outside any, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp;
    uint64_t pc;
};

/* False for "running", and for anything else that is no such line. */
bool pt_blocked_call_parse(const char *text, struct pt_blocked_call *call);

/* False unless the thread is blocked now. */
bool pt_blocked_call_read(uint32_t pid, uint32_t tid, struct pt_blocked_call *call);

/* Sets those of @registers that @call tells, indexed as in <asm/perf_regs.h>, and returns their
 * bits.
 */
uint64_t pt_blocked_call_registers(const struct pt_blocked_call *call, uint64_t *registers);

/* Like pt_blocked_call_read(), and copies up to @size bytes from the stack pointer upwards, and
 * returns how many. That is 0 unless the thread was in the same call before and after. */
size_t pt_blocked_stack_read(uint32_t pid, uint32_t tid, struct pt_blocked_call *call, void *stack,
                             size_t size);

/* Whether two calls were made from one place, on one object. */
static inline bool pt_is_same_block(const struct pt_blocked_call *a,
                                    const struct pt_blocked_call *b)
{
    return a->number == b->number && a->arguments[0] == b->arguments[0] && a->sp == b->sp &&
           a->pc == b->pc;
}
