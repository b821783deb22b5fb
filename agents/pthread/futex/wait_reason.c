#include "agents/pthread/futex/wait_reason.h"

#include <glib.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "agents/pthread/call_reason.h"
#include "agents/pthread/mutex.h"
#include "agents/pthread/sync_libraries.h"

#define TID_LIMIT (1 << 22)
#define RWLOCK_FUTEXES_OFFSET 8

/* Parts of symbols, so that aliases, clones and both Rust manglings match. The first counts. */
static const struct primitive {
    const char *symbol;
    struct pt_futex_reason reason;
} primitives[] = {
    {"pthread_mutex_", {.wait = PT_WAIT_LOCK, .layout = PT_FUTEX_MUTEX}},
    {"pthread_rwlock_", {.wait = PT_WAIT_LOCK, .layout = PT_FUTEX_RWLOCK}},
    {"lll_lock_wait_private", {.wait = PT_WAIT_LOCK}},
    {"pthread_cond_", {.wait = PT_WAIT_CONDITION}},
    {"pthread_barrier_", {.wait = PT_WAIT_BARRIER}},
    {"pthread_join", {.wait = PT_WAIT_JOIN}},
    {"pthread_clockjoin", {.wait = PT_WAIT_JOIN}},
    {"pthread_once", {.wait = PT_WAIT_FUTEX}},
    {"sem_wait", {.wait = PT_WAIT_SEMAPHORE}},
    {"sem_timedwait", {.wait = PT_WAIT_SEMAPHORE}},
    {"sem_clockwait", {.wait = PT_WAIT_SEMAPHORE}},
    /* libstdc++ */
    {"__atomic_futex_unsigned", {.wait = PT_WAIT_CONDITION}},
    {"__tree_barrier", {.wait = PT_WAIT_BARRIER}},
    {"__atomic_wait", {.wait = PT_WAIT_FUTEX}},
    {"__platform_wait", {.wait = PT_WAIT_FUTEX}},
    /* Rust */
    {"5Mutex14lock_contended", {.wait = PT_WAIT_LOCK}},
    {"6RwLock14read_contended", {.wait = PT_WAIT_LOCK}},
    {"6RwLock15write_contended", {.wait = PT_WAIT_LOCK}},
    {"7Barrier4wait", {.wait = PT_WAIT_BARRIER}},
    {"7Condvar", {.wait = PT_WAIT_CONDITION}},
    {"6thread4park", {.wait = PT_WAIT_CONDITION}},
};

static struct pt_futex_reason just(enum pt_wait_reason wait)
{
    return (struct pt_futex_reason){.wait = wait};
}

static const struct pt_futex_reason *primitive_of(const struct pt_agent_native_frame *frame)
{
    for (size_t i = 0; frame->symbol && i < G_N_ELEMENTS(primitives); i++) {
        if (strstr(frame->symbol, primitives[i].symbol))
            return &primitives[i].reason;
    }
    return NULL;
}

/* As opposed to a call that glibc only passes on. */
static bool is_made_by_glibc(const struct pt_agent_native_frame *frame)
{
    return (g_str_has_prefix(frame->module, "libc.so") ||
            g_str_has_prefix(frame->module, "libc-") ||
            g_str_has_prefix(frame->module, "libpthread")) &&
           g_strcmp0(frame->symbol, "syscall") != 0;
}

/* Without debug information, the parts of glibc that wait have no names, and several are reached
 * by a jump. Their arguments still differ. */
static struct pt_futex_reason reason_in_glibc(const struct pt_futex_call *call)
{
    bool shared = !(call->operation & FUTEX_PRIVATE_FLAG);
    bool plain = (call->operation & FUTEX_CMD_MASK) == FUTEX_WAIT;

    if (call->value & FUTEX_WAITERS)
        return (struct pt_futex_reason){.wait = PT_WAIT_LOCK, .layout = PT_FUTEX_MUTEX};
    if (!plain && shared && call->value && call->value < TID_LIMIT)
        return just(PT_WAIT_JOIN);
    if (call->value == PT_MUTEX_CONTENDED)
        return (struct pt_futex_reason){.wait = PT_WAIT_LOCK,
                                        .layout = plain ? PT_FUTEX_PLAIN : PT_FUTEX_MUTEX};
    return just(!plain && !call->value ? PT_WAIT_SEMAPHORE : PT_WAIT_FUTEX);
}

/* Barriers are built on conditions, and a condition ends by taking its mutex back. A signal
 * may wait too, on an odd count of earlier waiters, which is no lock. */
static struct pt_futex_reason reason_in_condition(const struct pt_futex_call *call,
                                                  const struct pt_agent_native_frame *frames,
                                                  size_t count)
{
    if (is_made_by_glibc(frames) && (call->operation & FUTEX_CMD_MASK) == FUTEX_WAIT &&
        (call->value == PT_MUTEX_CONTENDED || call->value & FUTEX_WAITERS))
        return (struct pt_futex_reason){.wait = PT_WAIT_LOCK, .layout = PT_FUTEX_MUTEX};
    for (size_t i = 0; i < count; i++) {
        const struct pt_futex_reason *outer = primitive_of(&frames[i]);

        if ((outer && outer->wait == PT_WAIT_BARRIER) ||
            pt_sync_libraries_is_openmp(frames[i].module))
            return just(PT_WAIT_BARRIER);
    }
    return just(PT_WAIT_CONDITION);
}

struct pt_futex_reason pt_futex_reason_of(const struct pt_futex_call *call,
                                          const struct pt_agent_native_frame *frames, size_t count)
{
    uint32_t command = call->operation & FUTEX_CMD_MASK;

    if (call->number != SYS_futex)
        return just(pt_call_reason(call->number, pt_descriptor_reason_of_mode(call->mode)));
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
        return (struct pt_futex_reason){.wait = PT_WAIT_LOCK, .layout = PT_FUTEX_MUTEX};

    for (size_t i = 0; i < count; i++) {
        const struct pt_futex_reason *named = primitive_of(&frames[i]);

        if (named)
            return named->wait == PT_WAIT_CONDITION ? reason_in_condition(call, frames, count)
                                                    : *named;
    }
    if (count && is_made_by_glibc(frames))
        return reason_in_glibc(call);
    /* libgomp's locks wait on -1, and its barriers on a count. */
    if (count && (pt_sync_libraries_is_openmp(frames->module) ||
                  (count > 1 && pt_sync_libraries_is_openmp(frames[1].module))))
        return just(call->value == UINT32_MAX ? PT_WAIT_LOCK : PT_WAIT_BARRIER);
    if (call->value == PT_MUTEX_CONTENDED)
        return (struct pt_futex_reason){.wait = PT_WAIT_LOCK, .guessed = true};
    return just(PT_WAIT_FUTEX);
}

uint64_t pt_futex_lock_address(enum pt_futex_layout layout, uint64_t address)
{
    return layout == PT_FUTEX_RWLOCK ? (address & ~UINT64_C(7)) - RWLOCK_FUTEXES_OFFSET : address;
}
