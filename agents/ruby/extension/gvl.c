#include "agents/ruby/extension/gvl.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/ruby/extension/handles.h"
#include "agents/ruby/extension/records.h"
#include "agents/runtime/thread_local.h"
#include "src/base/clock.h"

/* Stacks are rationed to about a fiftieth of the time, with some to spare for a burst. */
#define TIME_PER_FRAME (2 * PT_MICROSECOND)
#define BURST (50 * PT_MILLISECOND)

__attribute__((visibility("default"))) struct pt_ruby_gvl_table PT_RUBY_GVL_TABLE;

static struct pt_ruby_gvl_table *const table = &PT_RUBY_GVL_TABLE;
static const struct pt_channel *listener; /* NULL until threads are watched */
static int key;
static uint64_t spent_until;
static PT_THREAD_LOCAL struct pt_ruby_gvl_thread *own;

static void set_state(struct pt_ruby_gvl_thread *thread, enum pt_ruby_gvl_state state)
{
    __atomic_store_n(&thread->state, state, __ATOMIC_RELEASE);
}

/* Once the GVL is gone, another thread's collection may move what the stack refers to. */
static uint32_t take_stack(struct pt_ruby_site *sites)
{
    uint64_t now = pt_now();
    ruby_value handles[PT_RUBY_MAX_SITES];
    int lines[PT_RUBY_MAX_SITES];

    if (spent_until > now + BURST || !pt_channel_is_heard(listener, now))
        return 0;

    int count = rb_profile_frames(0, PT_RUBY_MAX_SITES, handles, lines);
    for (int i = 0; i < count; i++)
        sites[i] = (struct pt_ruby_site){pt_handles_keep(handles[i]) ? handles[i] : 0,
                                         lines[i] > 0 ? lines[i] : 0};
    spent_until = (spent_until > now ? spent_until : now) + (count + 1) * TIME_PER_FRAME;
    return count;
}

static void at_gvl_event(uint32_t event, const ruby_value *thread, void *unused)
{
    if (event == RUBY_THREAD_READY) {
        /* This may be the thread that wakes it. */
        struct pt_ruby_gvl_thread *woken = rb_internal_thread_specific_get(*thread, key);

        if (woken)
            set_state(woken, PT_RUBY_READY);
    } else if (own && event == RUBY_THREAD_RESUMED) {
        __atomic_add_fetch(&own->turn, 1, __ATOMIC_SEQ_CST);
        set_state(own, PT_RUBY_HOLDING);
    } else if (own && own->state == PT_RUBY_HOLDING) {
        own->depth = table->used > 1 ? take_stack(table->stacks[own - table->threads]) : 0;
        set_state(own, PT_RUBY_AWAY);
    }
}

void pt_gvl_add_thread(void)
{
    uint32_t index = 0;

    while (index < table->used && table->threads[index].tid)
        index++;
    if (!listener || index == PT_RUBY_MAX_THREADS)
        return;
    own = &table->threads[index];
    own->tid = syscall(SYS_gettid);
    own->depth = 0;
    set_state(own, PT_RUBY_HOLDING);
    table->used += index == table->used;
    rb_internal_thread_specific_set(rb_thread_current(), key, own);
}

void pt_gvl_remove_thread(void)
{
    if (!own)
        return;
    rb_internal_thread_specific_set(rb_thread_current(), key, NULL);
    set_state(own, PT_RUBY_AWAY);
    own->tid = 0;
    own = NULL;
}

static void keep_only_own_thread(void)
{
    for (uint32_t i = 0; i < table->used; i++) {
        if (&table->threads[i] != own)
            table->threads[i] = (struct pt_ruby_gvl_thread){0};
    }
    if (own)
        own->tid = getpid();
}

void pt_gvl_watch(const struct pt_channel *channel)
{
    if (!rb_internal_thread_specific_key_create)
        return;
    key = rb_internal_thread_specific_key_create();
    listener = channel;
    pthread_atfork(NULL, NULL, keep_only_own_thread);
    pt_gvl_add_thread();
    rb_internal_thread_add_event_hook(
        at_gvl_event, RUBY_THREAD_READY | RUBY_THREAD_RESUMED | RUBY_THREAD_SUSPENDED, NULL);
}
