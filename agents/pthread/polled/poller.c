#include "agents/pthread/polled/poller.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "agents/lib/blocked_message.h"
#include "agents/pthread/blocked_call.h"
#include "src/base/clock.h"

#define PAUSE_FOR_COUNTING (20 * PT_MILLISECOND)
#define PAUSE_FOR_DEADLOCKS (80 * PT_MILLISECOND)
#define STACKS_PER_POLL 128

void pt_futex_poller_init(struct pt_futex_poller *poller, bool counts)
{
    *poller = (struct pt_futex_poller){.counts = counts,
                                       .threads = g_hash_table_new(NULL, NULL),
                                       .pace.shortest_pause =
                                           counts ? PAUSE_FOR_COUNTING : PAUSE_FOR_DEADLOCKS,
                                       .poll = 1};
    pthread_mutex_init(&poller->lock, NULL);
}

void pt_futex_poller_deinit(struct pt_futex_poller *poller)
{
    g_hash_table_unref(poller->threads);
    pthread_mutex_destroy(&poller->lock);
}

void pt_futex_poller_add(struct pt_futex_poller *poller, struct pt_polled_thread *thread)
{
    pthread_mutex_lock(&poller->lock);
    g_hash_table_insert(poller->threads, GUINT_TO_POINTER(thread->tid), thread);
    pthread_mutex_unlock(&poller->lock);
}

void pt_futex_poller_remove(struct pt_futex_poller *poller, struct pt_polled_thread *thread)
{
    pthread_mutex_lock(&poller->lock);
    if (g_hash_table_lookup(poller->threads, GUINT_TO_POINTER(thread->tid)) == thread)
        g_hash_table_remove(poller->threads, GUINT_TO_POINTER(thread->tid));
    pthread_mutex_unlock(&poller->lock);
}

bool pt_futex_poller_wants_stack(const struct pt_futex_poller *poller,
                                 const struct pt_blocked_call *call)
{
    return call->number == SYS_futex && (poller->counts || !pt_blocked_call_has_timeout(call));
}

/* Returns whether the stack went with it. */
static bool post(struct pt_futex_poller *poller, struct pt_agent_outbox *outbox,
                 const struct pt_polled_thread *thread, const struct pt_poll_report *report,
                 bool with_stack)
{
    struct pt_agent_message message = {pt_now(), thread->pid, thread->tid, .bytes = report,
                                       .size = sizeof(*report)};

    if (with_stack && poller->stacks_left) {
        poller->stacks_left--;
        return pt_post_with_blocked_stack(outbox, message,
                                          report->is_holder ? NULL : &report->call);
    }
    outbox->post(outbox, &message);
    return false;
}

/* Which word names the holder is known only with the waiter's stack, so any that is an id counts.
 */
static void show_holders(struct pt_futex_poller *poller, struct pt_agent_outbox *outbox,
                         const struct pt_polled_thread *waiter, const uint32_t *words)
{
    for (int i = 0; i < PT_FUTEX_WORDS; i++) {
        struct pt_polled_thread *holder =
            g_hash_table_lookup(poller->threads, GUINT_TO_POINTER(words[i] & FUTEX_TID_MASK));

        if (holder && holder != waiter && holder->shown_in != poller->poll) {
            holder->shown_in = poller->poll;
            post(poller, outbox, holder,
                 &(struct pt_poll_report){.poll = poller->poll, .is_holder = true}, true);
        }
    }
}

static void poll_thread(struct pt_futex_poller *poller, struct pt_agent_outbox *outbox,
                        struct pt_polled_thread *thread, enum pt_poll_wish wish)
{
    uint64_t now = pt_now();
    struct pt_poll_report report = {.poll = poller->poll,
                                    .after_gap = thread->polled_in + 1 != poller->poll,
                                    .length = now - thread->polled_at};

    thread->polled_at = now;
    thread->polled_in = poller->poll;
    errno = 0;
    if (!pt_blocked_call_read(thread->pid, thread->tid, &report.call)) {
        thread->is_hidden = errno == EPERM || errno == EACCES;
        return;
    }

    bool on_futex = pt_futex_poller_wants_stack(poller, &report.call);
    if (on_futex) {
        struct iovec ours = {report.words, sizeof(report.words)};
        struct iovec theirs = {(void *)(report.call.arguments[0] & ~UINT64_C(7)), ours.iov_len};

        process_vm_readv((pid_t)thread->tid, &ours, 1, &theirs, 1, 0);
    }
    if (on_futex && poller->counts && !pt_blocked_call_is_join(&report.call, thread->pid))
        show_holders(poller, outbox, thread, report.words);
    if (post(poller, outbox, thread, &report,
             on_futex &&
                 (wish == PT_POLL_STACK || !pt_is_same_block(&report.call, &thread->stack_call))))
        thread->stack_call = report.call;
}

uint64_t pt_futex_poller_listen(struct pt_futex_poller *poller, struct pt_agent_outbox *outbox)
{
    GHashTableIter each;
    struct pt_polled_thread *thread;

    if (!pt_poll_pace_begin(&poller->pace))
        return pt_now();
    poller->poll++;
    poller->stacks_left = STACKS_PER_POLL;
    pthread_mutex_lock(&poller->lock);
    g_hash_table_iter_init(&each, poller->threads);
    while (g_hash_table_iter_next(&each, NULL, (void **)&thread)) {
        enum pt_poll_wish wish = thread->wish;

        if (wish && !thread->is_hidden)
            poll_thread(poller, outbox, thread, wish);
    }
    pthread_mutex_unlock(&poller->lock);
    pt_poll_pace_end(&poller->pace);
    return pt_now();
}
