#include "agents/lib/late_read.h"

#include <pthread.h>
#include <sys/uio.h>

#include "src/base/clock.h"

#define LATEST_READ (100 * PT_MILLISECOND) /* a later one says too little about the sample */
#define HINTS 1021

struct cached_hint {
    uint32_t tid;
    struct pt_thread_hint hint;
};

struct pt_late_reader {
    const struct pt_interpreter *interpreter;
    pthread_mutex_t lock; /* guards vms */
    GHashTable *vms;      /* of struct pt_vm_record, by pid */
    struct cached_hint hints[HINTS];
    struct pt_reader_buffers buffers;
    struct pt_raw_stack stack;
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

void pt_stamp_stack(const struct pt_interpreter *interpreter, const struct pt_stack_reader *reader)
{
    for (uint32_t i = 0; i < reader->stack->count; i++) {
        struct pt_raw_frame *frame = &reader->stack->frames[i];
        __u32 *stamp = pt_stamp_for(reader, frame);

        frame->stamp = *stamp = *stamp ?: interpreter->stamp_frame(reader, frame);
    }
}

void pt_late_read(struct pt_late_reader *late, const struct pt_agent_glance *sample,
                  struct pt_agent_outbox *outbox)
{
    struct cached_hint *cached = &late->hints[sample->tid % HINTS];
    struct pt_vm_record vm;

    if (!find_vm(late, sample->pid, &vm) || pt_now() > sample->time + LATEST_READ)
        return;
    if (cached->tid != sample->tid)
        *cached = (struct cached_hint){.tid = sample->tid};

    struct pt_memory memory = pt_memory_of_process(sample->pid);
    struct pt_stack_reader reader = {vm.layout,    vm.address,    sample->sp,
                                     sample->time, &cached->hint, &late->buffers,
                                     &late->stack, sample->pid,   &memory};
    memset(&late->stack, 0, PT_RAW_STACK_SIZE(0));
    late->stack.tag = PT_RAW_STACK_TAG;
    if (!late->interpreter->read_stack(&reader))
        return;
    pt_stamp_stack(late->interpreter, &reader);
    outbox->post(outbox,
                 &(struct pt_agent_message){sample->time, sample->pid, sample->tid, &late->stack,
                                            .size = PT_RAW_STACK_SIZE(late->stack.count)});
}
