#include "counters/threads/stack_top.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/machine.h"
#include "src/os/procfs.h"

#define WORTH_TRIMMING 4096
#define MOST_SEARCHES 4 /* a new thread may not have told the kernel yet */
#define GLIBC_FUTEX_OFFSET (-32)
#define MOST_ARGUMENTS (1 << 20)
#define MOST_ARGUMENT_BYTES (16 << 20)

/* A C library keeps a thread's own data right above its stack, and in it the list of robust
 * mutexes, whose address the kernel knows. */
static uint64_t find_thread_data(uint32_t tid)
{
    uint64_t list = 0;
    size_t size;

    syscall(SYS_get_robust_list, tid, &list, &size);
    return list;
}

static uint64_t find_arguments(uint32_t pid)
{
    struct pt_task_stat stat;

    return pt_procfs_stat(pid, pid, &stat) ? stat.stack_start : 0;
}

/* An exec may have come between the sample and the search, so the count and the first argument's
 * address must really be there. */
static bool holds_arguments(const uint8_t *bytes, uint64_t address)
{
    uint64_t words[2];

    memcpy(words, bytes, sizeof(words));
    return words[0] - 1 < MOST_ARGUMENTS && words[1] - address < MOST_ARGUMENT_BYTES;
}

/* A thread may have registered a list of its own, which can lie amid its frames. */
static bool holds_glibc_list(const uint8_t *bytes)
{
    int64_t futex_offset;

    memcpy(&futex_offset, bytes + offsetof(struct robust_list_head, futex_offset),
           sizeof(futex_offset));
    return futex_offset == GLIBC_FUTEX_OFFSET;
}

void pt_stack_top_trim(struct pt_stack_top *top, struct pt_event *event)
{
    struct pt_sample_event *sample = &event->sample;
    bool is_main = event->tid == event->pid;

    if (sample->stack_size < WORTH_TRIMMING)
        return;
    if (!top->address && top->searches < MOST_SEARCHES) {
        top->searches++;
        top->address = is_main ? find_arguments(event->pid) : find_thread_data(event->tid);
    }

    /* Two words more, so that the root's stack pointer still lies inside. */
    uint64_t depth = top->address - sample->registers->value[PT_REGISTER_SP];
    uint64_t margin = 2 * sizeof(uint64_t);
    if (top->address && depth < sample->stack_size - margin &&
        (is_main ? holds_arguments(sample->stack + depth, top->address)
                 : holds_glibc_list(sample->stack + depth))) {
        sample->stack_size = depth + margin;
        sample->stack_reaches_top = true;
    }
}
