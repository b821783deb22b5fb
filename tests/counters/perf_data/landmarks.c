/* Prints where its code begins and ends, and the addresses of seven instructions: six in a row in
 * decide(), and one in helper(). Made-up branch records can then name real code on any CPU. */
#include <stdio.h>

#include "tests/workloads/burn.h"

extern const char code_start[] __asm__("__executable_start"), etext[];
extern const char step0[], step1[], step2[], step3[], step4[], step5[], elsewhere[];

static FRAME void helper(void)
{
    __asm__ volatile("elsewhere: nop");
}

static FRAME void decide(void)
{
    __asm__ volatile("step0: nop\nstep1: nop\nstep2: nop\nstep3: nop\nstep4: nop\nstep5: nop");
}

int main(void)
{
    decide();
    helper();
    printf("%p %p %p %p %p %p %p %p %p\n", code_start, etext, step0, step1, step2, step3, step4,
           step5, elsewhere);
    return 0;
}
