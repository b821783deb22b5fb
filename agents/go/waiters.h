/* Finds the goroutines that wait for a sync.Mutex or a sync.RWMutex. They are on no thread, but in
 * the runtime's table of semaphores. */
#pragma once

#include "agents/go/program.h"
#include "agents/lib/memory.h"

#define PT_GO_MOST_WAITERS 16384 /* with those that wait for other semaphores */

struct pt_go_waiter {
    uint64_t lock;
    bool is_rw_mutex;
    uint64_t goroutine;
    uint64_t pc; /* within the call that parked it */
    uint64_t sp;
    const uint8_t *stack;
    uint32_t stack_size;
};

typedef void pt_go_waiter_visitor(void *user, const struct pt_go_waiter *waiter);

enum pt_go_search {
    PT_GO_ALL_FOUND,
    PT_GO_TOO_MANY,
    PT_GO_UNREADABLE,
};

enum pt_go_search pt_go_visit_waiters(const struct pt_go_program *program, uint64_t bias,
                                      const struct pt_memory *memory, pt_go_waiter_visitor *visit,
                                      void *user);
