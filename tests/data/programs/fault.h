/* Makes the next access to an object fault, so that a sample of page faults reports it for sure. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

#include "../../workloads/burn.h"

#define PAGE 65536 /* no system's is larger */
#define OWN_PAGES __attribute__((aligned(PAGE)))
#define SEPARATE __attribute__((noinline))

static inline void drop(const volatile void *object)
{
    madvise((void *)object, PAGE, MADV_DONTNEED);
}

static inline void *fresh_pages(int flags)
{
    return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
}
