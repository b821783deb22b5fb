/* Results in every kind of register, and samples that land on the stub itself. */
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/agents/runtime/programs/scenes.h"

static volatile int seed = 3;

/* A function that returns @bytes of doubles in one register, and a caller that prints them. */
#define VECTOR_RESULT(name, bytes, ...)                                                            \
    typedef double name##_type __attribute__((vector_size(bytes)));                                \
    static FRAME __VA_ARGS__ name##_type name(void)                                                \
    {                                                                                              \
        name##_type result = {0};                                                                  \
                                                                                                   \
        sample();                                                                                  \
        for (int i = 0; i < (bytes) / 8; i++)                                                      \
            result[i] = (i + 1.0) / seed;                                                          \
        return result;                                                                             \
    }                                                                                              \
    static FRAME __VA_ARGS__ void print_##name(void)                                               \
    {                                                                                              \
        name##_type result = name();                                                               \
                                                                                                   \
        for (int i = 0; i < (bytes) / 8; i++)                                                      \
            printf("%a ", result[i]);                                                              \
        puts(#name);                                                                               \
    }

VECTOR_RESULT(narrow_vector, 16, )

#if defined(__x86_64__)
VECTOR_RESULT(ymm_vector, 32, __attribute__((target("avx"))))
VECTOR_RESULT(zmm_vector, 64, __attribute__((target("avx512f"))))

static void print_wide_vectors(void)
{
    if (__builtin_cpu_supports("avx"))
        print_ymm_vector();
    if (__builtin_cpu_supports("avx512f"))
        print_zmm_vector();
}
#elif defined(__aarch64__)
static FRAME void sve_vector(void)
{
    sample();
    __asm__ volatile(".arch_extension sve\nindex z0.d, 1, 3\nptrue p0.d, vl3" ::: "v0");
}

static void print_wide_vectors(void)
{
    uint64_t lanes[32] = {0};

    if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
        return;
    sve_vector();
    __asm__ volatile(".arch_extension sve\nst1d z0.d, p0, [%0]" : : "r"(lanes) : "memory");
    printf("%ju %ju %ju sve_vector\n", lanes[1], lanes[2], lanes[3]);
}
#endif

static FRAME long double complex x87_pair(void)
{
    sample();
    return CMPLXL(1.0L / seed, 2.0L / seed);
}

static FRAME unsigned __int128 integer_pair(void)
{
    sample();
    errno = EDOM;
    return ~(unsigned __int128)0 / (seed + 4);
}

void scene_results(void)
{
    fesetround(FE_UPWARD);
    print_narrow_vector();
    print_wide_vectors();

    long double complex pair = x87_pair();
    printf("%La %La x87_pair\n", creall(pair), cimagl(pair));

    unsigned __int128 wide = integer_pair();
    printf("%jx %jx %d integer_pair\n", (uintmax_t)(wide >> 64), (uintmax_t)wide, errno);
    printf("rounding %d, exceptions %d\n", fegetround(), fetestexcept(FE_ALL_EXCEPT));
    fesetround(FE_TONEAREST);
}

static void *page_of(const void *address)
{
    return (void *)((uintptr_t)address & -(uintptr_t)getpagesize());
}

static FRAME int fault_at_return(void)
{
    sample();

    /* A compiler may have read the return address before it was replaced. */
    void *volatile *record = __builtin_frame_address(0);
    madvise(page_of(record[1]), 1, MADV_DONTNEED);
    return seed;
}

/* The stub's frame is then the first to touch the pages below. */
static FRAME int fault_in_stub(char *stack_pointer)
{
    sample();
    madvise((char *)page_of(stack_pointer) - getpagesize(), 1, MADV_DONTNEED);
    return seed + 1;
}

static FRAME int call_near_page_start(void)
{
    char *above = __builtin_alloca(16);
    char *room = __builtin_alloca(above - (char *)page_of(above) + getpagesize() - 256);
    int result = fault_in_stub(room);

    NO_TAIL_CALL();
    return result;
}

void scene_landings(void)
{
    for (int i = 0; i < 10; i++)
        printf("%d %d\n", fault_at_return(), call_near_page_start());
}

#if defined(__x86_64__)
#define TRAP_FLAG 0x100

static volatile int step_stride;

/* A sample counts only if its event came with the stack pointer that its signal finds. */
static void sample_at(uint64_t stack_pointer)
{
    static _Alignas(4096) char page[4096];

    madvise(page, sizeof(page), MADV_DONTNEED);
    __asm__ volatile("xchg %0, %%rsp; movb $1, (%1); xchg %0, %%rsp"
                     : "+&r"(stack_pointer)
                     : "r"(page)
                     : "memory");
}

/* With every other signal blocked here, the sample arrives at the instruction that is next. */
static void after_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    static int steps;
    int saved_errno = errno;

    /* A trap must not be blocked. The trampoline gives the flag back as it leaves. */
    if (!step_stride || (registers[REG_RAX] == SYS_rt_sigprocmask &&
                         !memcmp((const void *)registers[REG_RIP], "\x0f\x05", 2)))
        registers[REG_EFL] &= ~TRAP_FLAG;
    else if (++steps % step_stride == 0)
        sample_at((uint64_t)registers[REG_RSP]);
    errno = saved_errno;
}

void step_with_samples(int stride)
{
    struct sigaction action = {.sa_sigaction = after_step, .sa_flags = SA_SIGINFO};

    step_stride = stride;
    sigfillset(&action.sa_mask);
    sigaction(SIGTRAP, &action, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
}
#else
void step_with_samples(int stride)
{
}
#endif
