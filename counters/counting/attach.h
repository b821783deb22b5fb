/* Gives every thread of running processes exactly one copy of some inherited events. A thread that
 * is born meanwhile has all of them, none or a few, and the kernel does not say which. */
#pragma once

#include "counters/counting/process_tree.h"
#include "src/base/source.h"

struct pt_attach_client {
    /* Returns 0 or an errno. After a failure nothing of this thread's stays open. */
    int (*open)(void *context, struct pt_thread_id thread);

    /* That also takes the events from the threads that have inherited them. */
    void (*close)(void *context, uint32_t tid);

    void *context;
};

/* Returns 0, or the errno of an open that cannot be done without. Warns through @sink of what may
 * have been missed. */
int pt_attach(struct pt_process_tree *tree, const struct pt_attach_client *client,
              struct pt_sink *sink);
