#include "agents/lib/late_read.h"

#include <pthread.h>
#include <sys/uio.h>

#include "agents/lib/memory_snapshot.h"
#include "src/base/clock.h"
#include "src/os/procfs.h"

#define LATEST_READ (100 * PT_MILLISECOND) /* a later one says too little about the sample */
#define HINTS 1021
#define MOST_SNAPSHOTS 4 /* for one stack */

struct cached_hint {
    uint32_t pid;
    uint32_t tid;
    struct pt_thread_hint hint;

    /* For scattered frames. */
    uint32_t own_tid;
    bool was_changing; /* at its latest read */
    struct pt_snapshot_plan plan;
};

struct known_fork {
    uint32_t pid;
    uint32_t ancestor; /* that has a VM, or 0 */
};

struct pt_late_reader {
    const struct pt_interpreter *interpreter;
    pthread_mutex_t lock; /* guards vms */
    GHashTable *vms;      /* of struct pt_vm_record, by pid */
    struct cached_hint hints[HINTS];
    struct known_fork forks[HINTS];
    struct pt_reader_buffers buffers;
    struct pt_raw_stack stack;
    struct pt_raw_stack second_stack;
    struct pt_memory_snapshot *snapshot; /* once one is needed */
};

/* In one system call, so that the stack tears as little as can be. */
__u64 pt_copy_windows(const struct pt_stack_reader *reader, __u64 head)
{
    struct pt_window *frames = &reader->buffers->frames;
    struct pt_window *values = &reader->buffers->values;
    __u64 word;
    struct iovec ours[] = {
        {&word, sizeof word}, {frames->words, frames->size}, {values->words, values->size}};
    struct iovec theirs[] = {{(void *)head, sizeof word},
                             {(void *)frames->start, frames->size},
                             {(void *)values->start, values->size}};
    ssize_t size = process_vm_readv((pid_t)reader->pid, ours, 3, theirs, 3, 0);

    return size == (ssize_t)(sizeof word + frames->size + values->size) ? word : 0;
}

struct pt_late_reader *pt_late_reader_create(const struct pt_interpreter *interpreter)
{
    struct pt_late_reader *late = g_new0(struct pt_late_reader, 1);

    late->interpreter = interpreter;
    pthread_mutex_init(&late->lock, NULL);
    late->vms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return late;
}

void pt_late_reader_destroy(struct pt_late_reader *late)
{
    g_hash_table_unref(late->vms);
    pthread_mutex_destroy(&late->lock);
    pt_memory_snapshot_destroy(late->snapshot);
    g_free(late);
}

void pt_late_reader_set(struct pt_late_reader *late, uint32_t pid, const struct pt_vm_record *vm)
{
    pthread_mutex_lock(&late->lock);
    if (vm)
        g_hash_table_insert(late->vms, GUINT_TO_POINTER(pid), g_memdup2(vm, sizeof(*vm)));
    else
        g_hash_table_remove(late->vms, GUINT_TO_POINTER(pid));
    pthread_mutex_unlock(&late->lock);
}

static bool find_vm(struct pt_late_reader *late, uint32_t pid, struct pt_vm_record *vm)
{
    pthread_mutex_lock(&late->lock);
    const struct pt_vm_record *known = g_hash_table_lookup(late->vms, GUINT_TO_POINTER(pid));
    if (known)
        *vm = *known;
    pthread_mutex_unlock(&late->lock);
    return known;
}

/* An exec would have moved the stack. */
static uint32_t forked_from(uint32_t pid)
{
    struct pt_task_stat child, parent;

    return pt_procfs_stat(pid, pid, &child) && child.stack_start &&
                   pt_procfs_stat(child.parent_pid, child.parent_pid, &parent) &&
                   child.stack_start == parent.stack_start
               ? child.parent_pid
               : 0;
}

/* The host hears of a fork only after its first samples, and perhaps after its end. */
static bool find_inherited_vm(struct pt_late_reader *late, uint32_t pid, struct pt_vm_record *vm)
{
    struct known_fork *known = &late->forks[pid % HINTS];

    if (known->pid == pid)
        return known->ancestor && find_vm(late, known->ancestor, vm);
    *known = (struct known_fork){pid, 0};
    for (int i = 0; i < PT_FORK_GENERATIONS && (pid = forked_from(pid)); i++) {
        if (find_vm(late, pid, vm)) {
            known->ancestor = pid;
            return true;
        }
    }
    return false;
}

void pt_stamp_stack(const struct pt_interpreter *interpreter, const struct pt_stack_reader *reader)
{
    for (uint32_t i = 0; i < reader->stack->count; i++) {
        struct pt_raw_frame *frame = &reader->stack->frames[i];
        __u32 *stamp = pt_stamp_for(reader, frame);

        frame->stamp = *stamp = *stamp ?: interpreter->stamp_frame(reader, frame);
    }
}

static bool read_into(const struct pt_interpreter *interpreter, struct pt_stack_reader reader,
                      struct pt_raw_stack *stack)
{
    memset(stack, 0, PT_RAW_STACK_SIZE(0));
    stack->tag = PT_RAW_STACK_TAG;
    reader.stack = stack;
    return interpreter->read_stack(&reader);
}

/* The innermost frame may move on within its code. */
static bool is_same_in_second_copy(struct pt_late_reader *late, struct pt_stack_reader reader)
{
    pt_memory_snapshot_use_second_copy(late->snapshot);
    if (!read_into(late->interpreter, reader, &late->second_stack))
        return false;
    late->second_stack.frames->pc = late->stack.frames->pc;
    return !memcmp(&late->stack, &late->second_stack, PT_RAW_STACK_SIZE(late->stack.count)) &&
           !pt_memory_snapshot_lacked(late->snapshot);
}

/* Two copies of a thread that makes tiny calls can be torn alike, by chance. So a stack counts as
 * steady only if the one before it was not caught changing either. */
static bool read_by_snapshot(struct pt_late_reader *late, struct pt_stack_reader reader,
                             struct cached_hint *cached)
{
    bool was_torn = false;

    late->snapshot = late->snapshot ?: pt_memory_snapshot_create();
    for (int i = 0; i < MOST_SNAPSHOTS; i++) {
        struct pt_memory memory =
            pt_memory_snapshot_take(late->snapshot, reader.pid, &cached->plan);

        reader.memory = &memory;
        if (!read_into(late->interpreter, reader, &late->stack)) {
            cached->plan.count = 0;
            return false;
        }
        if (!i && pt_memory_snapshot_lacked(late->snapshot))
            continue;
        if (late->stack.flags & PT_STACK_TORN) {
            was_torn = cached->was_changing = true;
            /* What stays so is only cut, or was caught amid a change as its thread lost the CPU. */
            if (i == MOST_SNAPSHOTS - 1)
                return is_same_in_second_copy(late, reader);
            continue;
        }

        bool is_same = !was_torn && is_same_in_second_copy(late, reader);
        late->stack.flags |= is_same && !cached->was_changing ? PT_STACK_STEADY : 0;
        cached->was_changing = !is_same;
        return true;
    }
    return false;
}

static struct cached_hint *hint_for(struct pt_late_reader *late, uint32_t pid, uint32_t tid)
{
    struct cached_hint *cached = &late->hints[tid % HINTS];
    struct pt_task_status status;

    if (cached->pid == pid && cached->tid == tid)
        return cached;
    *cached = (struct cached_hint){pid, tid, .own_tid = tid};
    if (late->interpreter->has_scattered_frames && pt_procfs_status(pid, tid, &status))
        cached->own_tid = status.own_tid;
    return cached;
}

const struct pt_raw_stack *pt_late_read_now(struct pt_late_reader *late,
                                            const struct pt_vm_record *vm,
                                            const struct pt_agent_glance *thread)
{
    struct cached_hint *cached = hint_for(late, thread->pid, thread->tid);
    struct pt_memory memory = pt_memory_of_process(thread->pid);
    struct pt_stack_reader reader = {vm->layout,    vm->address,    thread->sp,   thread->time,
                                     &cached->hint, &late->buffers, &late->stack, thread->pid,
                                     &memory,       cached->own_tid};

    if (late->interpreter->has_scattered_frames
            ? !read_by_snapshot(late, reader, cached)
            : !read_into(late->interpreter, reader, &late->stack))
        return NULL;
    pt_stamp_stack(late->interpreter, &reader);
    return &late->stack;
}

void pt_late_read(struct pt_late_reader *late, const struct pt_agent_glance *sample,
                  struct pt_agent_outbox *outbox)
{
    struct pt_vm_record vm;

    if (pt_now() > sample->time + LATEST_READ ||
        (!find_vm(late, sample->pid, &vm) && !find_inherited_vm(late, sample->pid, &vm)))
        return;

    const struct pt_raw_stack *stack = pt_late_read_now(late, &vm, sample);
    if (stack)
        outbox->post(outbox,
                     &(struct pt_agent_message){sample->time, sample->pid, sample->tid, stack,
                                                .size = PT_RAW_STACK_SIZE(stack->count)});
}
