/* Recovers when code that we cannot vouch for raises SIGSEGV, SIGILL or SIGFPE.
 * Any other fault goes to the handler that was there before. */
#pragma once

#include <setjmp.h>
#include <stdint.h>

/* Lives on the caller's stack. After pt_recovery_enter(), set the point with sigsetjmp(point, 0).
 */
struct pt_recovery {
    sigjmp_buf point;
    uintptr_t code_start; /* only a fault in this code is recovered from */
    uintptr_t code_end;
    struct pt_recovery *outer;
};

/* Call it again and again, to get back in front of handlers that were installed since. */
void pt_faults_catch(void);

/* For the handler of another signal, with its arguments. Returns unless the fault can be recovered
 * from. */
void pt_faults_recover(int number, const void *context);

/* They nest, and only the innermost counts. Leave also after a recovery. */
void pt_recovery_enter(struct pt_recovery *recovery, uintptr_t code_start, uintptr_t code_end);
void pt_recovery_leave(const struct pt_recovery *recovery);
