/* Takes one thread's samples. */
#pragma once

#include "agents/runtime/signal/counters.h"
#include "agents/runtime/signal/pages.h"

#define PT_FOREIGN_STACK_WORDS 8192

/* It lies in fresh memory from the kernel, most of which is never touched. */
struct pt_sampled_thread {
    /* Roomy: those of the program's handlers that ask for an alternate stack get it too. */
    _Alignas(16) char handler_stack[(size_t)1 << 20];

    struct pt_thread_counters counters;
    volatile sig_atomic_t busy;
    uint64_t serial;
    uint32_t trust; /* how many more samples may go no further than the trampoline's mark */
    char name[16];  /* as prof-top was last told before a sample */
    struct pt_sent_pages pages;
    uint64_t foreign_stack[PT_FOREIGN_STACK_WORDS];
};

/* For the signal handler, with every signal blocked. It leaves errno as it was. */
void pt_sampling_interrupt(ucontext_t *context);

/* For another library in the target, which finds it with dlsym(): has @hook called in the signal
 * handler before each sample is sent, with the time that the sample carries. There is one hook. */
PT_EXPORTED void prof_top_on_sample(void (*hook)(uint64_t time));
