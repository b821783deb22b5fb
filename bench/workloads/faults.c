/* Has a page fault at the end of each of 8,000 stacks, which lead through 1,024 functions. Every
 * run has the same stacks, so a sample at each fault makes a fixed input. */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define STACKS 8000
#define DEPTH 24
#define FUNCTION_BITS 10

static void descend(uint64_t route, int depth);

#define FOUR(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define SIXTEEN(each, n) FOUR(each, n##0) FOUR(each, n##1) FOUR(each, n##2) FOUR(each, n##3)
#define SIXTY_FOUR(each, n)                                                                        \
    SIXTEEN(each, n##0) SIXTEEN(each, n##1) SIXTEEN(each, n##2) SIXTEEN(each, n##3)
#define QUARTER(each, n)                                                                           \
    SIXTY_FOUR(each, n##0) SIXTY_FOUR(each, n##1) SIXTY_FOUR(each, n##2) SIXTY_FOUR(each, n##3)
#define ALL(each) QUARTER(each, 1) QUARTER(each, 2) QUARTER(each, 3) QUARTER(each, 4)

#define DEFINE(n)                                                                                  \
    FRAME static void step_##n(uint64_t route, int depth)                                          \
    {                                                                                              \
        descend(route *UINT64_C(6364136223846793005) + (n), depth - 1);                            \
        NO_TAIL_CALL();                                                                            \
    }
#define LIST(n) step_##n,

ALL(DEFINE)

static volatile char *next_page;

static void descend(uint64_t route, int depth)
{
    static void (*const steps[1 << FUNCTION_BITS])(uint64_t, int) = {ALL(LIST)};

    if (depth > 0)
        steps[route >> (64 - FUNCTION_BITS)](route, depth);
    else
        *next_page = 1;
}

int main(void)
{
    size_t page = getpagesize();
    char *pages =
        mmap(NULL, STACKS * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return 1;
    madvise(pages, STACKS * page, MADV_NOHUGEPAGE);
    for (uint64_t stack = 0; stack < STACKS; stack++) {
        next_page = pages + stack * page;
        descend(stack, DEPTH);
    }
    return 0;
}
