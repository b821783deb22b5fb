/* Ruby's threads, read from outside on any of prof-top's threads. */
#pragma once

#include "agents/ruby/heap.h"

struct pt_ruby_thread {
    uint64_t address;
    uint64_t ractor;
    uint64_t fiber;        /* its current one */
    uint64_t native;       /* where its id is kept, for pt_ruby_own_tid() */
    uint64_t name;         /* a String, or else it has none */
    uint64_t wanted_mutex; /* or 0 */
    bool wants_gvl;
    bool shares_native; /* an M:N thread, which has a native one only while it runs */
};

/* False if there is no thread at @address, as when that has just ended. */
bool pt_ruby_read_thread(const struct pt_ruby_heap *heap, uint64_t address,
                         struct pt_ruby_thread *thread);

/* Visits those of every ractor, and returns how many there were. */
uint32_t pt_ruby_each_thread(const struct pt_ruby_heap *heap,
                             void (*visit)(void *user, const struct pt_ruby_thread *thread),
                             void *user);

/* As the process's PID namespace has it, or 0. After a fork, the main thread may keep the id that
 * it had in the parent. */
uint32_t pt_ruby_own_tid(const struct pt_ruby_heap *heap, const struct pt_ruby_thread *thread);
bool pt_ruby_is_main_thread(const struct pt_ruby_heap *heap, const struct pt_ruby_thread *thread);
