#include "agents/runtime/channel_stack.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agents/runtime/thread_local.h"

#define SMALLEST_PAGE UINT64_C(4096)
#define FOREIGN_LIMIT (UINT32_C(64) << 10)

/* What a thread has learnt of its own stack. pthread_getattr_np() would know, but it allocates. */
static PT_THREAD_LOCAL struct {
    uint64_t top;
    uint64_t readable_from; /* up to the top */
    uint64_t hole;          /* the stack lies wholly above this */
} known;

static pthread_t first_thread;

/* The ids alone cannot tell: a thread that forks becomes its child's leader, on the same stack. */
__attribute__((constructor(101))) static void remember_first_thread(void)
{
    if (gettid() == getpid())
        first_thread = pthread_self();
}

#if defined(__x86_64__)
void pt_registers_from_context(const ucontext_t *context, struct pt_registers *registers)
{
#define SAME(name)                                                                                 \
    {                                                                                              \
        PERF_REG_X86_##name, REG_##name                                                            \
    }
#define WIDE(name)                                                                                 \
    {                                                                                              \
        PERF_REG_X86_##name, REG_R##name                                                           \
    }
    static const struct {
        uint8_t ours;
        uint8_t saved;
    } places[] = {WIDE(AX),  WIDE(BX),  WIDE(CX),  WIDE(DX),  WIDE(SI), WIDE(DI),
                  WIDE(BP),  WIDE(SP),  WIDE(IP),  SAME(R8),  SAME(R9), SAME(R10),
                  SAME(R11), SAME(R12), SAME(R13), SAME(R14), SAME(R15)};

    registers->valid = 0;
    for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
        registers->value[places[i].ours] = context->uc_mcontext.gregs[places[i].saved];
        registers->valid |= UINT64_C(1) << places[i].ours;
    }
}
#elif defined(__aarch64__)
void pt_registers_from_context(const ucontext_t *context, struct pt_registers *registers)
{
    memcpy(registers->value, context->uc_mcontext.regs, sizeof(context->uc_mcontext.regs));
    registers->value[PT_REGISTER_SP] = context->uc_mcontext.sp;
    registers->value[PT_REGISTER_PC] = context->uc_mcontext.pc;
    registers->valid = (UINT64_C(2) << PT_REGISTER_PC) - 1;
}
#endif

/* The kernel puts random bytes just above the first thread's frames, and glibc puts another
 * thread's descriptor and variables just above its. */
static uint64_t find_top(void)
{
    uint64_t descriptor = (uint64_t)pthread_self();
    uint64_t variables = (uint64_t)&known;

    if (first_thread ? pthread_equal(first_thread, pthread_self()) : gettid() == getpid())
        return getauxval(AT_RANDOM);
    return variables < descriptor ? variables : descriptor;
}

/* The kernel reads the new mask before it refuses the request, and no sandbox forbids this call. */
static bool is_readable(uint64_t page)
{
    int saved_errno = errno;
    bool readable =
        syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) && errno == EINVAL;

    errno = saved_errno;
    return readable;
}

/* A guard page or a gap parts a thread's own stack from any other. */
static bool is_on_own_stack(uint64_t sp)
{
    uint64_t first_page = sp & -SMALLEST_PAGE;

    if (!known.top) {
        known.readable_from = find_top();
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        known.top = known.readable_from;
    }
    if (sp >= known.top || first_page <= known.hole)
        return false;
    for (uint64_t page = first_page; page < known.readable_from; page += SMALLEST_PAGE) {
        if (!is_readable(page)) {
            known.hole = page;
            return false;
        }
    }
    if (first_page < known.readable_from)
        known.readable_from = first_page;
    return true;
}

struct pt_stack_extent pt_stack_measure(uint64_t sp, uint32_t limit)
{
    bool own = is_on_own_stack(sp);
    uint64_t size = own ? known.top - sp : FOREIGN_LIMIT;

    return (struct pt_stack_extent){sp, size < limit ? size : limit, own};
}

bool pt_stack_has_probed(uint64_t start, uint64_t size)
{
    return known.top &&
           ((start < known.top && start + size > known.readable_from) || known.hole - start < size);
}

void pt_stack_forget(void)
{
    known.top = 0;
    known.hole = 0;
}

/* Not memcpy(): in a program built with a sanitizer, that aborts at the gaps between variables. */
static void copy_unchecked(volatile uint8_t *to, const uint8_t *from, size_t size)
{
    typedef uint8_t block __attribute__((vector_size(16), aligned(1), may_alias));
    size_t done = 0;

    for (; done + sizeof(block) <= size; done += sizeof(block))
        *(volatile block *)(to + done) = *(const block *)(from + done);
    for (; done < size; done++)
        to[done] = from[done];
}

uint32_t pt_stack_copy(const struct pt_stack_extent *extent, void *copy)
{
    if (extent->own) {
        copy_unchecked(copy, (const uint8_t *)extent->start, extent->size);
        return extent->size;
    }

    /* What lies above may be unmapped at any moment, so the kernel does the reading. */
    int saved_errno = errno;
    ssize_t size = process_vm_readv(gettid(), &(struct iovec){copy, extent->size}, 1,
                                    &(struct iovec){(void *)extent->start, extent->size}, 1, 0);
    errno = saved_errno;
    return size < 0 ? 0 : size;
}
