#include "tests/agents/runtime/programs/here.h"

#include <sys/mman.h>

#include "tests/workloads/burn.h"

#define LARGEST_PAGE 65536

FRAME void sample(void)
{
    static _Alignas(LARGEST_PAGE) volatile char page[LARGEST_PAGE];

    madvise((void *)page, sizeof(page), MADV_DONTNEED);
    page[0] = 1;
}
