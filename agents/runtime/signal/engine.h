/* The state that the parts of the signal engine share, inside the target. */
#pragma once

#include <dlfcn.h>
#include <signal.h>

#include "agents/runtime/channel.h"
#include "agents/runtime/thread_local.h"
#include "src/base/signal_protocol.h"

#define PT_EXPORTED __attribute__((visibility("default")))

/* The definition of @name that ours hides. Its first use is not async-signal-safe. */
#define PT_NEXT(name)                                                                              \
    ({                                                                                             \
        static void *_Atomic next_;                                                                \
        if (!next_)                                                                                \
            next_ = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(name) *)(void *)next_;                                                         \
    })

struct pt_signal_engine {
    struct pt_channel channel;
    struct pt_signal_settings settings;
    uint32_t pid; /* 0 while the engine is off. A child of vfork() or _Fork() has another */
};

extern struct pt_signal_engine pt_signal_engine;

/* NULL in a thread that is not sampled. */
extern PT_THREAD_LOCAL struct pt_sampled_thread *pt_sampled_thread;

/* All that follows is async-signal-safe. */

/* Sends a record about the calling thread, with the present time. */
bool pt_signal_send(const void *record, size_t size);

/* Tells the user, once for each process. */
void pt_signal_complain(enum pt_signal_problem problem, int os_errno);

/* Whether @address is in this library's code. */
bool pt_signal_is_own_code(uint64_t address);

/* Who the calling thread is, without a system call. Set by pt_signal_identify(). */
extern PT_THREAD_LOCAL uint32_t pt_signal_tid;
void pt_signal_identify(void);

/* These reach the signals that libc keeps to itself, so not even a
 * cancellation comes in between. The mask changes within this library's code, where a sample that
 * was held up is known for what it is. */
uint64_t pt_signals_block_all(void);
void pt_signals_set_mask(uint64_t mask);
