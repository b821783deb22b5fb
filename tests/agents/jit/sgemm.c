/* Multiplies matrices in code that oneDNN generates, three times as long from heavy() as from
 * light(). The library is loaded by name, so that building needs nothing of it. */
#include <dlfcn.h>
#include <stdint.h>

#include "tests/workloads/burn.h"

/* Above 84, its AVX-512 kernel runs on a stack in the heap, where no caller can be seen. */
#define SIDE 64

static int (*sgemm)(char, char, int64_t, int64_t, int64_t, float, const float *, int64_t,
                    const float *, int64_t, float, float *, int64_t);

static inline void multiply(double milliseconds)
{
    static float a[SIDE * SIDE], b[SIDE * SIDE], product[SIDE * SIDE];

    for (double end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        sgemm('N', 'N', SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, product, SIDE);
}

FRAME static void heavy(void)
{
    multiply(300);
    NO_TAIL_CALL();
}

FRAME static void light(void)
{
    multiply(100);
    NO_TAIL_CALL();
}

/* The kernel's copy ends at an untouched page, and oneDNN leaves parts of its frames unused. */
FRAME static void touch_stack(void)
{
    volatile char pages[1 << 17];

    for (size_t i = 0; i < sizeof(pages); i += 1024)
        pages[i] = 0;
}

int main(void)
{
    void *library = dlopen("libdnnl.so.2", RTLD_NOW);

    if (!library)
        return 77;
    sgemm = dlsym(library, "dnnl_sgemm");
    touch_stack();
    multiply(1);
    heavy();
    light();
    return 0;
}
