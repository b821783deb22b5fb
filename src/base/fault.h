/* Lands a thread on its feet when code that we cannot vouch for raises SIGSEGV, SIGILL or SIGFPE.
 * Any other fault goes to the handler that was there before. */
#pragma once

#include <setjmp.h>
#include <stdint.h>

/* Lives on the caller's stack. After pt_landing_enter(), set the point with sigsetjmp(point, 0). */
struct pt_landing {
    sigjmp_buf point;
    uintptr_t code_start; /* only a fault in this code lands here */
    uintptr_t code_end;
    struct pt_landing *outer;
};

/* Call it again and again, to get back in front of handlers that were installed since. */
void pt_faults_catch(void);

/* For the handler of another signal, with its arguments. Returns unless the fault may land. */
void pt_faults_land(int number, const void *context);

/* They nest, and only the innermost counts. Leave also after a landing. */
void pt_landing_enter(struct pt_landing *landing, uintptr_t code_start, uintptr_t code_end);
void pt_landing_leave(const struct pt_landing *landing);
