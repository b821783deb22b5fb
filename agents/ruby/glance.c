#include "agents/ruby/glance.h"

#include <glib.h>
#include <sys/uio.h>

#include "agents/ruby/walk.h"
#include "src/base/clock.h"

#define LATEST_GLANCE (100 * PT_MILLISECOND) /* a later one says too little about the sample */
#define HINTS 1021
#define STAMPS 4093
#define STAMP_LIFETIME (10 * PT_MILLISECOND)
#define FRAME_SLACK 2048 /* for frames that are pushed while we read */
#define VALUE_SLACK 1024
#define WINDOW_SIZE (128 << 10)

/* A copy of a stretch of the target. */
struct window {
    uint64_t start;
    size_t size;
    uint8_t bytes[WINDOW_SIZE];
};

struct pt_ruby_source {
    pid_t pid;
    struct window frames;
    struct window values;
    struct pt_ruby_seen seen;
};

struct target {
    const struct pt_ruby_layout *layout;
    uint64_t vm;
};

struct stamped {
    uint64_t iseq;
    uint64_t entry;
    uint64_t time;
    pid_t pid;
    uint32_t stamp;
};

struct pt_ruby_glancer {
    GMutex lock;         /* guards targets */
    GHashTable *targets; /* by pid */
    struct {
        uint32_t tid;
        struct pt_ruby_hint hint;
    } hints[HINTS];
    struct stamped stamps[STAMPS];
    struct pt_ruby_source source;
    struct pt_ruby_stack stack;
};

static bool copy_from(const struct window *window, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address - window->start;

    if (offset >= window->size || size > window->size - offset)
        return false;
    memcpy(bytes, window->bytes + offset, size);
    return true;
}

PT_RUBY_STEP bool pt_ruby_fetch(struct pt_ruby_source *source, __u64 address, void *bytes,
                                __u32 size)
{
    return copy_from(&source->frames, address, bytes, size) ||
           copy_from(&source->values, address, bytes, size) ||
           process_vm_readv(source->pid, &(struct iovec){bytes, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == size;
}

struct pt_ruby_glancer *pt_ruby_glancer_create(void)
{
    struct pt_ruby_glancer *glancer = g_new0(struct pt_ruby_glancer, 1);

    g_mutex_init(&glancer->lock);
    glancer->targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return glancer;
}

void pt_ruby_glancer_destroy(struct pt_ruby_glancer *glancer)
{
    g_hash_table_unref(glancer->targets);
    g_mutex_clear(&glancer->lock);
    g_free(glancer);
}

void pt_ruby_glancer_add(struct pt_ruby_glancer *glancer, uint32_t pid,
                         const struct pt_ruby_layout *layout, uint64_t vm)
{
    g_mutex_lock(&glancer->lock);
    g_hash_table_insert(glancer->targets, GUINT_TO_POINTER(pid),
                        g_memdup2(&(struct target){layout, vm}, sizeof(struct target)));
    g_mutex_unlock(&glancer->lock);
}

void pt_ruby_glancer_remove(struct pt_ruby_glancer *glancer, uint32_t pid)
{
    g_mutex_lock(&glancer->lock);
    g_hash_table_remove(glancer->targets, GUINT_TO_POINTER(pid));
    g_mutex_unlock(&glancer->lock);
}

static struct target find_target(struct pt_ruby_glancer *glancer, uint32_t pid)
{
    g_mutex_lock(&glancer->lock);
    const struct target *known = g_hash_table_lookup(glancer->targets, GUINT_TO_POINTER(pid));
    struct target target = known ? *known : (struct target){0};
    g_mutex_unlock(&glancer->lock);
    return target;
}

static uint64_t search_thread(struct pt_ruby_source *source, const struct target *target,
                              uint64_t sp)
{
    uint64_t ractors = target->vm + target->layout->vm_ractors;
    struct pt_ruby_search search = {ractors, ractors};

    for (int i = 0; i < PT_RUBY_MAX_THREADS && search.ractor_link; i++) {
        uint64_t thread = pt_ruby_next_thread(source, target->layout, target->vm, &search);

        if (thread && pt_ruby_fiber_at(source, target->layout, thread, sp))
            return thread;
    }
    return 0;
}

static uint64_t find_fiber(struct pt_ruby_glancer *glancer, const struct target *target,
                           const struct pt_agent_glance *sample)
{
    struct pt_ruby_source *source = &glancer->source;
    struct pt_ruby_hint *hint = &glancer->hints[sample->tid % HINTS].hint;

    if (glancer->hints[sample->tid % HINTS].tid != sample->tid)
        *hint = (struct pt_ruby_hint){0};
    glancer->hints[sample->tid % HINTS].tid = sample->tid;

    uint64_t fiber =
        hint->thread ? pt_ruby_fiber_at(source, target->layout, hint->thread, sample->sp) : 0;
    if (fiber || (!hint->thread && sample->time - hint->searched_at < PT_RUBY_SEARCH_PAUSE))
        return fiber;
    *hint = (struct pt_ruby_hint){search_thread(source, target, sample->sp), sample->time};
    return hint->thread ? pt_ruby_fiber_at(source, target->layout, hint->thread, sample->sp) : 0;
}

static struct iovec aim(struct window *window, uint64_t start, uint64_t end)
{
    window->start = start;
    window->size = end > start ? MIN(end - start, WINDOW_SIZE) : 0;
    return (struct iovec){(void *)start, window->size};
}

/* Copies the frames and their scopes in one system call, so that they tear as little as can be.
 * Returns the address of the innermost frame, or 0. */
static uint64_t copy_stack(struct pt_ruby_source *source, const struct pt_ruby_layout *layout,
                           uint64_t fiber, uint64_t last)
{
    uint64_t bottom = pt_ruby_fetch_word(source, fiber + layout->fiber_stack);
    __u64 first = pt_ruby_fetch_word(source, fiber + layout->fiber_frame);
    uint64_t top = MIN(pt_ruby_fetch_word(source, first + layout->frame_sp) + VALUE_SLACK, last);
    struct iovec theirs[] = {
        {(void *)(fiber + layout->fiber_frame), sizeof first},
        aim(&source->frames, MAX(first - FRAME_SLACK, bottom), last),
        aim(&source->values, MAX(top - WINDOW_SIZE, bottom), top),
    };
    struct iovec ours[] = {{&first, sizeof first},
                           {source->frames.bytes, source->frames.size},
                           {source->values.bytes, source->values.size}};
    size_t size = sizeof first + source->frames.size + source->values.size;

    return process_vm_readv(source->pid, ours, 3, theirs, 3, 0) == (ssize_t)size ? first : 0;
}

static bool take_stack(struct pt_ruby_source *source, const struct pt_ruby_layout *layout,
                       uint64_t fiber, struct pt_ruby_stack *stack)
{
    uint64_t last = pt_ruby_last_frame(source, layout, fiber);
    uint64_t address = copy_stack(source, layout, fiber, last);

    if (!address)
        return false;
    stack->tag = PT_RUBY_TAG_STACK;
    stack->native_base = pt_ruby_fetch_word(source, fiber + layout->fiber_native_base);
    for (stack->count = 0;
         address < last && stack->count < PT_RUBY_MAX_FRAMES &&
         pt_ruby_take_frame(source, layout, &source->seen, address, &stack->frames[stack->count]);
         stack->count++)
        address += layout->frame_size;
    stack->whole = address >= last;
    return true;
}

/* A stamp takes several system calls, so it serves for a small part of LATEST_GLANCE. */
static void stamp_frames(struct pt_ruby_glancer *glancer, const struct pt_ruby_layout *layout,
                         uint64_t time)
{
    pid_t pid = glancer->source.pid;

    for (uint32_t i = 0; i < glancer->stack.count; i++) {
        struct pt_ruby_frame *frame = &glancer->stack.frames[i];
        struct stamped *known = &glancer->stamps[(frame->iseq * 31 + frame->entry) % STAMPS];

        if (known->iseq != frame->iseq || known->entry != frame->entry || known->pid != pid ||
            time > known->time + STAMP_LIFETIME)
            *known = (struct stamped){frame->iseq, frame->entry, time, pid,
                                      pt_ruby_stamp(&glancer->source, layout, frame)};
        frame->stamp = known->stamp;
    }
}

void pt_ruby_glance(struct pt_ruby_glancer *glancer, const struct pt_agent_glance *sample,
                    struct pt_agent_outbox *outbox)
{
    struct pt_ruby_source *source = &glancer->source;
    struct target target = find_target(glancer, sample->pid);

    if (!target.layout || pt_now() > sample->time + LATEST_GLANCE)
        return;
    source->pid = (pid_t)sample->pid;
    source->frames.size = source->values.size = 0;

    uint64_t fiber = find_fiber(glancer, &target, sample);
    if (fiber && take_stack(source, target.layout, fiber, &glancer->stack)) {
        stamp_frames(glancer, target.layout, sample->time);
        outbox->post(outbox,
                     &(struct pt_agent_message){.time = sample->time,
                                                .pid = sample->pid,
                                                .tid = sample->tid,
                                                .bytes = &glancer->stack,
                                                .size = PT_RUBY_STACK_SIZE(glancer->stack.count)});
    }
}
