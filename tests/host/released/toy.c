/* An interpreter with one built-in program, to which toy_agent.c gives logical frames.
 * Usage: toy [ROUNDS] */
#include "toy.h"

#include <stdlib.h>

enum {
    SCRIPT,
    RENDER,
    SAVE,
    CRUNCH
};

const struct toy_function toy_program[] = {
    [SCRIPT] = {"script", 1, {{TOY_CALL, RENDER}, {TOY_CALL, SAVE}}},
    [RENDER] = {"render", 10, {{TOY_CALL, CRUNCH}, {TOY_CALL, CRUNCH}, {TOY_CALL, CRUNCH}}},
    [SAVE] = {"save", 20, {{TOY_CALL, CRUNCH}}},
    [CRUNCH] = {"crunch", 30, {{TOY_COUNT, 5}}},
};

__attribute__((noipa)) static void count(uint32_t millions)
{
    for (uint64_t i = 0; i < millions * UINT64_C(1000000); i++)
        __asm__ volatile("");
}

__attribute__((noipa)) static void toy_evaluate(uint32_t function)
{
    const struct toy_statement *body = toy_program[function].body;
    volatile struct toy_activation activation;

    /* A sample can come between any two instructions, so the mark is set last. */
    activation.function = function;
    activation.statement = 0;
    activation.mark = TOY_MARK;
    for (uint32_t i = 0; body[i].operation != TOY_RETURN; i++) {
        activation.statement = i;
        if (body[i].operation == TOY_CALL)
            toy_evaluate(body[i].operand);
        else
            count(body[i].operand);
    }
    activation.mark = 0;
    (void)activation;
}

int main(int argc, char **argv)
{
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000; rounds > 0; rounds--)
        toy_evaluate(SCRIPT);
    return 0;
}
