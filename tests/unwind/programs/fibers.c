/* Runs work() in a way that its argument names, for a fixed CPU time. */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "steps.h"

static _Alignas(16) char stack[1 << 16];
static volatile long sum = 1;

FRAME void work(void)
{
    while (clock() < CLOCKS_PER_SEC / 8) {
        for (int i = 0; i < 1000000; i++)
            sum += i;
    }
    _exit(0);
}

FRAME void plain(void)
{
    work();
}

FRAME void realigned(void)
{
    _Alignas(128) char block[128];

    ESCAPE(block);
    ESCAPE(alloca(16 * sum));
    work();
}

static void *in_thread(void *unused)
{
    work();
    return NULL;
}

static void start_fiber(void (*first)(void), uintptr_t return_addr, uintptr_t frame_pointer)
{
    __asm__ volatile("mov %0, %%rsp; push %1; mov %2, %%rbp; jmp *%3"
                     :
                     : "a"(stack + sizeof(stack)), "c"(return_addr), "d"(frame_pointer), "S"(first)
                     : "memory");
}

/* Its unwind data leaves out what it pushes, and so takes a zero for the return address. */
void misdescribed(void);
__asm__(".text; .p2align 4; ret\n"
        ".type misdescribed, @function; misdescribed: .cfi_startproc\n"
        "push %rbp; xor %ebp, %ebp; push $0; push $0; call work; add $16, %rsp; pop %rbp; ret\n"
        ".cfi_endproc; .size misdescribed, . - misdescribed");

int main(int argc, char **argv)
{
    pthread_t thread;

    if (strcmp(argv[1], "zeros") == 0)
        start_fiber(plain, 0, 0);
    if (strcmp(argv[1], "stale-frame-pointer") == 0)
        start_fiber(plain, 0, (uintptr_t)&thread);
    if (strcmp(argv[1], "realigned") == 0)
        start_fiber(realigned, 0, 0);
    if (strcmp(argv[1], "rubbish") == 0)
        start_fiber(plain, 0x1234, 0);
    if (strcmp(argv[1], "misdescribed") == 0)
        misdescribed();
    pthread_create(&thread, NULL, in_thread, NULL);
    return pthread_join(thread, NULL);
}
