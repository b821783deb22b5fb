/* Polls what PostgreSQL's processes say that they wait for. Where BPF reads that at every block,
 * only the heavyweight locks are left to count here, whose holders it cannot tell. */
#include "agents/postgres/agent.h"

#include <errno.h>
#include <pthread.h>

#include "agents/lib/blocked_message.h"
#include "agents/lib/locks/metrics.h"
#include "agents/lib/poll_pace.h"
#include "agents/lib/postgres_events.h"
#include "agents/postgres/lock_table.h"
#include "src/base/clock.h"

#define SHORTEST_PAUSE (20 * PT_MILLISECOND)
#define LONGEST_LENGTH PT_SECOND /* of one poll, as when prof-top was stopped */

struct backend {
    struct pt_agent_process *process;
    uint32_t pid;
    struct pt_postgres_server server;

    /* The polling thread's. */
    uint64_t proc; /* 0 until it is known */
    uint64_t polled_at;
    uint32_t word;

    /* The host's thread's. */
    bool is_running;
    uint64_t moved_at;
    pt_agent_context_id holding_context;
};

/* The bytes of a message. */
struct backend_report {
    uint32_t word;
    uint32_t holder; /* its pid, or 0 */
    uint64_t length; /* to count as a wait for a lock */
    bool is_holder;  /* of the next report, and only its stack counts */
};

struct postgres_agent {
    struct pt_agent_host *host;
    struct pt_postgres_events *events;
    bool is_traced;
    pthread_mutex_t lock; /* is held while backends are polled, added or removed */
    GHashTable *backends; /* by pid */
    struct pt_poll_pace pace;
};

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct postgres_agent *agent = g_new(struct postgres_agent, 1);
    *agent = (struct postgres_agent){
        host, pt_postgres_events_create(host), *host->fact(host, PT_TRACED_FUTEXES_FACT),
        .backends = g_hash_table_new(NULL, NULL), .pace.shortest_pause = SHORTEST_PAUSE};
    pthread_mutex_init(&agent->lock, NULL);
    host->follow_switches(host);
    return agent;
}

static void finish(void *self)
{
    struct postgres_agent *agent = self;

    pt_postgres_events_destroy(agent->events);
    g_hash_table_unref(agent->backends);
    pthread_mutex_destroy(&agent->lock);
    g_free(agent);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct postgres_agent *agent = self;
    struct pt_agent_host *host = agent->host;
    struct backend backend = {process, process->pid, .polled_at = pt_now()};

    if (process->data || !pt_postgres_find_server(agent->events, mapped, &backend.server))
        return;
    /* One that has ended by now is no reason to say that locks are missing. */
    if (!host->read_memory(host, process, backend.server.word_pointer, &(char){0}, 1) &&
        errno == EPERM)
        return;
    process->data = g_memdup2(&backend, sizeof(backend));
    pthread_mutex_lock(&agent->lock);
    g_hash_table_insert(agent->backends, GUINT_TO_POINTER(process->pid), process->data);
    pthread_mutex_unlock(&agent->lock);
    host->follow_locks(host, process, PT_POSTGRES, true);
    host->start_listening(host);
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct postgres_agent *agent = self;
    void *key = GUINT_TO_POINTER(process->pid);

    if (!process->data)
        return;
    pthread_mutex_lock(&agent->lock);
    if (g_hash_table_lookup(agent->backends, key) == process->data)
        g_hash_table_remove(agent->backends, key);
    pthread_mutex_unlock(&agent->lock);
    g_clear_pointer(&process->data, g_free);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_agent_host *host = ((struct postgres_agent *)self)->host;
    struct pt_agent_thread *thread = host->find_thread(host, process, process->pid);

    if (process->data && thread)
        host->explain_wait(host, thread, &(struct pt_agent_wait){.from_runtime = true});
    process_end(self, process);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct backend *backend = thread->process->data;

    if (backend && thread->tid == backend->pid) {
        backend->is_running = event != PT_AGENT_BLOCKED;
        backend->moved_at = time;
    }
}

/* --- On the polling thread --- */

static uint64_t proc_of(struct backend *backend)
{
    struct pt_memory memory = pt_memory_of_process(backend->pid);

    return backend->proc =
               backend->proc ?: pt_memory_pointer(&memory, backend->server.proc_pointer);
}

/* An entry passes to a new process when its old one ends. NULL for one that is not profiled. */
static const struct backend *find_holder(struct postgres_agent *agent, struct backend *waiter)
{
    struct pt_memory memory = pt_memory_of_process(waiter->pid);
    uint64_t proc = pt_postgres_find_holder(&memory, proc_of(waiter));
    GHashTableIter each;
    struct backend *other;

    g_hash_table_iter_init(&each, agent->backends);
    while (proc && g_hash_table_iter_next(&each, NULL, (void **)&other)) {
        if (other->server.proc_pointer != waiter->server.proc_pointer || proc_of(other) != proc)
            continue;
        other->proc = 0;
        if (proc_of(other) == proc)
            return other;
    }
    return NULL;
}

static void post(const struct postgres_agent *agent, struct pt_agent_outbox *outbox, uint32_t pid,
                 struct backend_report report)
{
    struct pt_agent_message message = {pt_now(), pid, pid, .bytes = &report,
                                       .size = sizeof(report)};

    if (!agent->is_traced && (report.length || report.is_holder))
        pt_post_with_blocked_stack(outbox, message, NULL);
    else
        outbox->post(outbox, &message);
}

static void poll_backend(struct postgres_agent *agent, struct pt_agent_outbox *outbox,
                         struct backend *backend)
{
    struct pt_memory memory = pt_memory_of_process(backend->pid);
    uint64_t now = pt_now(), address = pt_memory_pointer(&memory, backend->server.word_pointer);
    struct backend_report report = {.word =
                                        pt_memory_number(&memory, address, sizeof(report.word))};
    uint32_t class = pt_postgres_class_of(report.word);
    const struct backend *holder = class == PT_POSTGRES_LOCK ? find_holder(agent, backend) : NULL;

    if (class == PT_POSTGRES_LOCK || class == PT_POSTGRES_BUFFER_PIN ||
        (class == PT_POSTGRES_LWLOCK && !agent->is_traced))
        report.length = MIN(now - backend->polled_at, LONGEST_LENGTH);
    if (holder) {
        report.holder = holder->pid;
        post(agent, outbox, holder->pid, (struct backend_report){.is_holder = true});
    }
    if (address &&
        (report.length || report.word != backend->word || !(report.word || agent->is_traced)))
        post(agent, outbox, backend->pid, report);
    backend->word = report.word;
    backend->polled_at = now;
}

static uint64_t listen_to_backends(void *self, struct pt_agent_outbox *outbox)
{
    struct postgres_agent *agent = self;
    GHashTableIter each;
    struct backend *backend;

    if (!pt_poll_pace_begin(&agent->pace))
        return pt_now();
    pthread_mutex_lock(&agent->lock);
    g_hash_table_iter_init(&each, agent->backends);
    while (g_hash_table_iter_next(&each, NULL, (void **)&backend))
        poll_backend(agent, outbox, backend);
    pthread_mutex_unlock(&agent->lock);
    pt_poll_pace_end(&agent->pace);
    return pt_now();
}

/* --- On the host's thread --- */

static struct pt_agent_lock_party holder_with(const struct postgres_agent *agent, uint32_t pid)
{
    const struct backend *holder = g_hash_table_lookup(agent->backends, GUINT_TO_POINTER(pid));

    if (!holder)
        return (struct pt_agent_lock_party){0};
    return (struct pt_agent_lock_party){agent->host->find_thread(agent->host, holder->process, pid),
                                        .context = holder->holding_context};
}

static void message(void *self, struct pt_agent_thread *thread,
                    const struct pt_agent_message *posted)
{
    struct postgres_agent *agent = self;
    struct pt_agent_host *host = agent->host;
    struct backend *backend = thread->process->data;
    const struct backend_report *report = posted->bytes;

    if (!backend)
        return;

    pt_agent_context_id context = host->message_context(host);
    if (report->is_holder) {
        backend->holding_context = context;
        return;
    }

    /* Without BPF, what a poll finds also stands for the short blocks up to the next. */
    struct pt_postgres_event event =
        pt_postgres_event_of(agent->events, thread->process, &backend->server, report->word);
    bool is_long_blocked =
        !backend->is_running && posted->time > backend->moved_at + SHORTEST_PAUSE;
    if (is_long_blocked || (report->word && !agent->is_traced))
        host->explain_wait(host, thread,
                           &(struct pt_agent_wait){event.state, .label = event.label,
                                                   .lasting = !agent->is_traced,
                                                   .from_runtime = true});
    /* The server ends a deadlock by itself. */
    if (report->length)
        host->add_lock_wait(
            host, &(struct pt_agent_lock_wait){posted->time, report->length, event.lock,
                                               PT_AGENT_LOCK_POLLED | PT_AGENT_LOCK_MAY_END,
                                               .waiter = {thread, .context = context},
                                               .holder = holder_with(agent, report->holder)});
}

const struct pt_agent pt_postgres_agent = {
    .version = PT_AGENT_VERSION,
    .name = "postgres",
    .start = start,
    .finish = finish,
    .process_exec = process_exec,
    .process_end = process_end,
    .thread_event = thread_event,
    .module = module,
    .listen = listen_to_backends,
    .message = message,
};
