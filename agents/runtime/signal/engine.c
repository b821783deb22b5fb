#include "agents/runtime/signal/engine.h"

#include <sys/syscall.h>
#include <unistd.h>

struct pt_signal_engine pt_signal_engine;
PT_THREAD_LOCAL uint32_t pt_signal_tid;
PT_THREAD_LOCAL struct pt_sampled_thread *pt_sampled_thread;

static atomic_uint told_problems;

void pt_signal_identify(void)
{
    pt_signal_engine.pid = getpid();
    pt_signal_tid = gettid();
}

bool pt_signal_send(const void *record, size_t size)
{
    struct pt_channel_message message = {
        .pid = pt_signal_engine.pid, .tid = pt_signal_tid, .bytes = record, .size = size};

    return pt_channel_send(&pt_signal_engine.channel, &message);
}

void pt_signal_complain(enum pt_signal_problem problem, int os_errno)
{
    struct pt_signal_trouble record = {PT_SIGNAL_TROUBLE, problem, os_errno};

    if (!(told_problems >> problem & 1) && pt_signal_send(&record, sizeof(record)))
        told_problems |= 1U << problem;
}

bool pt_signal_is_own_code(uint64_t address)
{
    struct dl_find_object own;

    return !_dl_find_object(&told_problems, &own) && address >= (uint64_t)own.dlfo_map_start &&
           address < (uint64_t)own.dlfo_map_end;
}

static uint64_t exchange_mask(uint64_t mask)
{
    uint64_t previous = 0;

#if defined(__x86_64__)
    register long size __asm__("r10") = sizeof(mask);
    long number = SYS_rt_sigprocmask;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(SIG_SETMASK), "S"(&mask), "d"(&previous), "r"(size)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long how __asm__("x0") = SIG_SETMASK;
    register uint64_t *wanted __asm__("x1") = &mask;
    register uint64_t *old __asm__("x2") = &previous;
    register long size __asm__("x3") = sizeof(mask);
    register long number __asm__("x8") = SYS_rt_sigprocmask;

    __asm__ volatile("svc 0"
                     : "+r"(how)
                     : "r"(wanted), "r"(old), "r"(size), "r"(number)
                     : "memory");
#endif
    return previous;
}

uint64_t pt_signals_block_all(void)
{
    return exchange_mask(UINT64_MAX);
}

void pt_signals_set_mask(uint64_t mask)
{
    exchange_mask(mask);
}
