/* What is kept of a thread's stack from one sample to the next. */
#pragma once

#include "src/stack/deep_copy.h"
#include "src/stack/last_stack.h"
#include "src/target/tasks.h"

struct pt_thread_stack {
    /* Its previous frames with their contexts, from the root down. The next stack mostly shares a
     * part, which is good while the space's layout and the walker's era stay the same. */
    GArray *path;
    uint32_t layout;
    uint32_t era;
    bool needed_steps;              /* so the next walk starts with them */
    struct pt_deep_copy *deep_copy; /* NULL unless it has been deep */
    struct pt_last_stack *last;     /* NULL unless it has had the return trampoline */
};

static inline struct pt_thread_stack *pt_thread_stack_of(struct pt_task *task)
{
    return task->stack ?: (task->stack = g_new0(struct pt_thread_stack, 1));
}

static inline void pt_thread_stack_destroy(struct pt_thread_stack *stack) /* NULL is fine */
{
    if (!stack)
        return;
    g_clear_pointer(&stack->path, g_array_unref);
    pt_deep_copy_destroy(stack->deep_copy);
    pt_last_stack_destroy(stack->last);
    g_free(stack);
}
