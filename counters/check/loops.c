#include "counters/check/loops.h"

/* A linear congruential generator has a full period if its multiplier is 1 modulo 4, and its
 * increment is odd. */
#define MULTIPLIER UINT64_C(0x5851f42d4c957f2d)
#define INCREMENT UINT64_C(0x14057b7ef767814f)
#define LINE_SIZE 64

#ifdef __x86_64__
#define ADD(to) "add %[steps], %[" #to "]\n"
#define MULTIPLY "imul %[multiplier], %[value]\n"
#define ADVANCE MULTIPLY "add %[increment], %[value]\n"
#define TEST_AND_SKIP "test %[mask], %[value]\n jz 2f\n"
#define JUMP "jmp 3f\n"
#define CHASE                                                                                      \
    ADVANCE "and %[mask], %[value]\n add (%[memory], %[value]), %[value]\n"                        \
            "mov (%[slots]), %[spare]\n mov %[spare], 8(%[slots])\n"
#define REPEAT "dec %[steps]\n jnz 1b\n"
#else
#define ADD(to) "add %[" #to "], %[" #to "], %[steps]\n"
#define MULTIPLY "mul %[value], %[value], %[multiplier]\n"
#define MULTIPLY_ADD "madd %[value], %[value], %[multiplier], %[increment]\n"
#define ADVANCE MULTIPLY "add %[value], %[value], %[increment]\n"
#define TEST_AND_SKIP "tst %[value], %[mask]\n b.eq 2f\n"
#define JUMP "b 3f\n"
#define CHASE                                                                                      \
    MULTIPLY_ADD "and %[value], %[value], %[mask]\n ldr %[spare], [%[memory], %[value]]\n"         \
                 "add %[value], %[value], %[spare]\n"                                              \
                 "ldr %[spare], [%[slots]]\n str %[spare], [%[slots], 8]\n"
#define REPEAT "subs %[steps], %[steps], 1\n b.ne 1b\n"
#endif

#define START ".p2align 6\n 1:\n"
#define SEVEN_ADDITIONS ADD(a) ADD(b) ADD(c) ADD(d) ADD(e) ADD(f) ADD(g)

void pt_loop_add(struct pt_loop_state *state, uint64_t steps)
{
    uint64_t sums[7] = {0};

    __asm__ volatile(START SEVEN_ADDITIONS SEVEN_ADDITIONS REPEAT
                     : [steps] "+r"(steps), [a] "+r"(sums[0]), [b] "+r"(sums[1]), [c] "+r"(sums[2]),
                       [d] "+r"(sums[3]), [e] "+r"(sums[4]), [f] "+r"(sums[5]), [g] "+r"(sums[6])
                     :
                     : "cc");
}

void pt_loop_multiply(struct pt_loop_state *state, uint64_t steps)
{
    uint64_t value = state->value | 1;

    __asm__ volatile(START ".rept 14\n" MULTIPLY ".endr\n" REPEAT
                     : [steps] "+&r"(steps), [value] "+&r"(value)
                     : [multiplier] "r"(MULTIPLIER)
                     : "cc");
    state->value = value;
}

/* Both ways take a jump, so that they have as many instructions and branches. */
void pt_loop_branch(struct pt_loop_state *state, uint64_t steps)
{
    uint64_t value = state->value;

    __asm__ volatile(
        START ADVANCE TEST_AND_SKIP JUMP ".p2align 5\n 2:\n" JUMP ".p2align 4\n 3:\n" REPEAT
        : [steps] "+&r"(steps), [value] "+&r"(value)
        : [multiplier] "r"(MULTIPLIER), [increment] "r"(INCREMENT), [mask] "r"(state->mask)
        : "cc");
    state->value = value;
}

void pt_loop_chase(struct pt_loop_state *state, uint64_t steps)
{
    uint64_t value = state->value, spare, slots[2] = {0};

    __asm__ volatile(START CHASE REPEAT
                     : [steps] "+&r"(steps), [value] "+&r"(value), [spare] "=&r"(spare)
                     : [multiplier] "r"(MULTIPLIER), [increment] "r"(INCREMENT * LINE_SIZE),
                       [mask] "r"(state->mask), [memory] "r"(state->memory), [slots] "r"(slots)
                     : "cc", "memory");
    state->value = value;
}
