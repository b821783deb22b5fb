/* Runs one call chain, named by its argument, over and over. The functions are short, so that many
 * samples land in prologues and epilogues. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/unwind/chains.h"

#ifdef __x86_64__
#define SPOIL_PRESERVED()                                                                          \
    __asm__ volatile("xor %%ebx, %%ebx; xor %%ebp, %%ebp; xor %%r12d, %%r12d" ::                   \
                         : "rbx", "rbp", "r12")
#else
#define SPOIL_PRESERVED() __asm__ volatile("mov x19, #0; mov x20, #0" ::: "x19", "x20")
#endif

enum {
    ROUNDS = 1000,
    SIDE_STACK_SIZE = 64 * 1024,
    MOST_SECONDS = 300
};

/* In chains_ARCHITECTURE.S. Each calls @callee, where it takes one. */
void asm_framed(void (*callee)(void));
void asm_frameless(void);
void asm_frameless_caller(void (*callee)(void));
void asm_on_preserved(void (*callee)(void));

static volatile unsigned long counter;
static volatile size_t one = 1;
static char **arguments;

FRAME void leaf(void)
{
    SPOIL_PRESERVED();
    counter++;
}

FRAME void middle(void)
{
    SPOIL_PRESERVED();
    leaf();
    leaf();
}

FRAME void plain(void)
{
    for (int i = 0; i < ROUNDS; i++)
        middle();
}

FRAME void *thread_start(void *unused)
{
    for (;;)
        plain();
    return NULL;
}

FRAME void in_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, thread_start, NULL);
    pthread_join(thread, NULL);
}

FRAME void context_start(void)
{
    for (;;)
        plain();
}

FRAME void in_context(void)
{
    static char stack[SIDE_STACK_SIZE];
    static ucontext_t context;

    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    makecontext(&context, context_start, 0);
    setcontext(&context);
}

FRAME void handler(int number)
{
    for (int i = 0; i < 200; i++)
        plain();
}

FRAME void interrupted(void)
{
    for (;;)
        counter++;
}

FRAME void await_signals(int flags)
{
    struct itimerval often = {.it_interval.tv_usec = 4000, .it_value.tv_usec = 4000};

    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_VIRTUAL, &often, NULL);
    interrupted();
}

FRAME void with_signals(void)
{
    await_signals(0);
}

FRAME void with_altstack(void)
{
    static char stack[SIDE_STACK_SIZE];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    await_signals(SA_ONSTACK);
}

FRAME void read_clock(void)
{
    struct timespec now;

    for (int i = 0; i < ROUNDS; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME void with_alloca(void)
{
    ESCAPE(alloca(16 * one + counter % 512));
    middle();
}

/* Both at once make GCC on x86-64 describe the frame by expressions. */
FRAME void realigned(void)
{
    _Alignas(128) char block[128];

    ESCAPE(block);
    ESCAPE(alloca(16 * one));
    middle();
}

/* Its own frame depends on the frame pointer, which the callee must therefore hand back right. */
FRAME void above_realigned(void)
{
    ESCAPE(alloca(16 * one));
    for (int i = 0; i < ROUNDS; i++)
        realigned();
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
    for (;;)
        plain();
}

/* Built without alignment, so the return address is the first byte of another function. */
FRAME void ends_in_call(void)
{
    never_returns();
}

/* On AArch64 only this function's own record tells where the callee's frame ends. */
FRAME void through_framed(void)
{
    ESCAPE(__builtin_frame_address(0));
    asm_framed(plain);
}

FRAME void in_framed(void)
{
    ESCAPE(__builtin_frame_address(0));
    for (int i = 0; i < ROUNDS; i++)
        asm_framed(leaf);
}

/* The frame pointer leads to this function's record, so following it would skip this function. */
FRAME void above_frameless(void)
{
    ESCAPE(alloca(16 * one));
    asm_frameless();
}

FRAME void above_frameless_caller(void)
{
    ESCAPE(alloca(16 * one));
    asm_frameless_caller(plain);
}

FRAME void through_preserved(void)
{
    for (int i = 0; i < ROUNDS; i++)
        asm_on_preserved(middle);
}

FRAME void under_untouched(void)
{
    char untouched[24 * 1024];

    ESCAPE(untouched);
    for (;;)
        plain();
}

/* Far enough down that nothing has touched the pages before. */
FRAME void with_untouched(void)
{
    ESCAPE(alloca(one << 20));
    under_untouched();
}

FRAME void recurse(int depth)
{
    char filling[RECURSION_FRAME_SIZE];

    memset(filling, 1, sizeof(filling));
    ESCAPE(filling);
    if (depth > 1) {
        recurse(depth - 1);
        return;
    }
    while (one)
        plain();
}

FRAME void deep(void)
{
    recurse(RECURSION_DEPTH);
}

#ifndef STATIC
static void *from_openssl(const char *name)
{
    return dlsym(dlopen("libcrypto.so.3", RTLD_NOW), name);
}

FRAME void find_primes(void)
{
    void *(*new_number)(void) = from_openssl("BN_new");
    int (*generate)(void *, int, int, void *, void *, void *) =
        from_openssl("BN_generate_prime_ex");
    void *number = new_number();

    for (;;)
        generate(number, 2048, 0, NULL, NULL, NULL);
}

FRAME void digest(void)
{
    static unsigned char data[4096], sum[64];
    void *(*sha512)(const void *, size_t, void *) = from_openssl("SHA512");

    for (;;)
        sha512(data, sizeof(data), sum);
}

FRAME void swap_plugins(void)
{
    for (char **path = &arguments[2]; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*enter)(void (*)(void)) = dlsym(library, "plugin_enter");

        for (int i = 0; i < 2000; i++)
            enter(plain);
        dlclose(library);
    }
}
#endif

#define CHAIN(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }

static const struct {
    const char *name;
    void (*run)(void);
} chains[] = {
    CHAIN(plain),
    CHAIN(in_thread),
    CHAIN(in_context),
    CHAIN(with_signals),
    CHAIN(with_altstack),
    CHAIN(read_clock),
    CHAIN(with_alloca),
    CHAIN(above_realigned),
    CHAIN(ends_in_call),
    CHAIN(through_framed),
    CHAIN(in_framed),
    CHAIN(above_frameless),
    CHAIN(above_frameless_caller),
    CHAIN(through_preserved),
    CHAIN(with_untouched),
    CHAIN(deep),
#ifndef STATIC
    CHAIN(find_primes),
    CHAIN(digest),
    CHAIN(swap_plugins),
#endif
};

int main(int argc, char **argv)
{
    arguments = argv;
    alarm(MOST_SECONDS);
    for (size_t i = 0; argc > 1 && i < sizeof(chains) / sizeof(chains[0]); i++) {
        if (strcmp(chains[i].name, argv[1]) != 0)
            continue;
        for (;;)
            chains[i].run();
    }
    return 2;
}
