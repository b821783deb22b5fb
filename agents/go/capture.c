#include "agents/go/capture.h"

#include <asm/perf_regs.h>
#include <pthread.h>

#include "agents/go/late_read.h"
#include "agents/lib/bpf_reader.h"
#include "agents/lib/closed_memory.h"
#include "agents/lib/interpreter.h"
#include "src/base/clock.h"

#ifdef PT_HAVE_BPF
#include "snapshot.skel.h"
#endif

#define LATEST_GLANCE (100 * PT_MILLISECOND) /* a later one says too little about the sample */

#ifdef __x86_64__
#define G_REGISTER PERF_REG_X86_R14
#else
#define G_REGISTER PERF_REG_ARM64_X28
#endif

struct followed_process {
    const struct pt_agent_process *process;
    struct pt_go_layout layout;
    bool needs_glances;
};

struct pt_go_capture {
    struct pt_agent_host *host;
    struct pt_bpf_reader bpf;

    pthread_mutex_t lock;  /* guards the next two */
    GHashTable *processes; /* of struct followed_process, by pid */
    GHashTable *threads;   /* a tid to the m that it was last seen with */

    struct pt_go_snapshot glanced; /* the glancing thread's */
    struct pt_go_snapshot late;
    uint64_t late_time; /* of the sample that it was posted for */
    uint32_t late_tid;
};

PT_DEFINE_LOAD_BPF(snapshot, "Go's stacks")

struct pt_go_capture *pt_go_capture_create(struct pt_agent_host *host)
{
    struct pt_go_capture *capture = g_new0(struct pt_go_capture, 1);

    capture->host = host;
    pt_bpf_reader_init(&capture->bpf, host, load_bpf);
    pthread_mutex_init(&capture->lock, NULL);
    capture->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    capture->threads = g_hash_table_new(NULL, NULL);
    return capture;
}

void pt_go_capture_destroy(struct pt_go_capture *capture)
{
    pt_bpf_reader_deinit(&capture->bpf);
    g_hash_table_unref(capture->threads);
    g_hash_table_unref(capture->processes);
    pthread_mutex_destroy(&capture->lock);
    g_free(capture);
}

void pt_go_capture_add(struct pt_go_capture *capture, const struct pt_agent_process *process,
                       const struct pt_go_layout *layout, bool is_readable)
{
    struct pt_agent_host *host = capture->host;

    pt_bpf_reader_load(&capture->bpf);

    bool has_bpf = pt_bpf_reader_add(&capture->bpf, process, layout);
    struct followed_process followed = {process, *layout, is_readable && !has_bpf};
    pthread_mutex_lock(&capture->lock);
    g_hash_table_insert(capture->processes, GUINT_TO_POINTER(process->pid),
                        g_memdup2(&followed, sizeof(followed)));
    pthread_mutex_unlock(&capture->lock);
    if (followed.needs_glances) {
        pt_bpf_reader_explain(&capture->bpf, "Go stacks are " PT_APPROXIMATE
                                             " or cut where the runtime has switched stacks");
        host->start_glancing(host);
    } else if (!has_bpf) {
        pt_tell_of_loss_to_closed_memory(host, "Go stacks are cut where the runtime has switched "
                                               "stacks: the program's memory is closed to you");
    }
}

void pt_go_capture_remove(struct pt_go_capture *capture, const struct pt_agent_process *process)
{
    void *pid = GUINT_TO_POINTER(process->pid);
    const struct followed_process *followed = g_hash_table_lookup(capture->processes, pid);

    /* A newer process may have its id by now. */
    if (!followed || followed->process != process)
        return;
    pt_bpf_reader_remove(&capture->bpf, process);
    pthread_mutex_lock(&capture->lock);
    g_hash_table_remove(capture->processes, pid);
    pthread_mutex_unlock(&capture->lock);
}

static void remember_thread(struct pt_go_capture *capture, uint32_t tid, uint64_t m)
{
    pthread_mutex_lock(&capture->lock);
    if (m)
        g_hash_table_insert(capture->threads, GUINT_TO_POINTER(tid), GSIZE_TO_POINTER(m));
    else
        g_hash_table_remove(capture->threads, GUINT_TO_POINTER(tid));
    pthread_mutex_unlock(&capture->lock);
}

void pt_go_capture_thread_end(struct pt_go_capture *capture, uint32_t tid)
{
    remember_thread(capture, tid, 0);
}

/* Gives the m that the thread was last seen with, or 0, in *@m. */
static bool recall(struct pt_go_capture *capture, uint32_t pid, uint32_t tid,
                   struct followed_process *process, uint64_t *m)
{
    pthread_mutex_lock(&capture->lock);
    const struct followed_process *known =
        g_hash_table_lookup(capture->processes, GUINT_TO_POINTER(pid));
    if (known)
        *process = *known;
    *m = GPOINTER_TO_SIZE(g_hash_table_lookup(capture->threads, GUINT_TO_POINTER(tid)));
    pthread_mutex_unlock(&capture->lock);
    return known;
}

/* A goroutine may have moved to another thread, so only the other stacks show whose an m is. */
static bool read_late(struct pt_go_capture *capture, const struct pt_agent_glance *sample,
                      uint64_t g, bool is_glance, struct pt_go_snapshot *snapshot)
{
    struct pt_memory memory = pt_memory_of_process(sample->pid);
    struct followed_process process;
    uint64_t known;

    if (!recall(capture, sample->pid, sample->tid, &process, &known) ||
        (is_glance && !process.needs_glances))
        return false;
    if (pt_go_read_late(&memory, &process.layout, known, sample->sp, snapshot))
        return true;

    uint64_t m = pt_go_m_of(&memory, g);
    if (m == known || !pt_go_read_late(&memory, &process.layout, m, sample->sp, snapshot))
        return false;
    if (pt_go_stack_at(&snapshot->thread, sample->sp) != PT_GO_GOROUTINE_STACK)
        remember_thread(capture, sample->tid, m);
    return true;
}

static size_t size_of(const struct pt_go_snapshot *snapshot)
{
    return PT_GO_SNAPSHOT_HEAD + pt_go_range_size(snapshot->copies[0]) +
           pt_go_range_size(snapshot->copies[1]);
}

static bool is_snapshot(const struct pt_go_snapshot *snapshot, size_t size)
{
    return size >= PT_GO_SNAPSHOT_HEAD && snapshot->tag == PT_GO_SNAPSHOT_TAG &&
           pt_go_range_size(snapshot->copies[0]) <= PT_GO_COPY_SIZE &&
           pt_go_range_size(snapshot->copies[1]) <= PT_GO_COPY_SIZE &&
           size_of(snapshot) <= MIN(size, sizeof(*snapshot));
}

void pt_go_capture_glance(struct pt_go_capture *capture, const struct pt_agent_glance *sample,
                          struct pt_agent_outbox *outbox)
{
    uint64_t g = sample->register_mask >> G_REGISTER & 1 ? sample->registers[G_REGISTER] : 0;

    if (pt_now() <= sample->time + LATEST_GLANCE &&
        read_late(capture, sample, g, true, &capture->glanced))
        outbox->post(outbox, &(struct pt_agent_message){sample->time, sample->pid, sample->tid,
                                                        &capture->glanced,
                                                        .size = size_of(&capture->glanced)});
}

void pt_go_capture_message(struct pt_go_capture *capture, uint32_t tid,
                           const struct pt_agent_message *message)
{
    if (!is_snapshot(message->bytes, message->size))
        return;
    capture->late_time = message->time;
    capture->late_tid = tid;
    memcpy(&capture->late, message->bytes, size_of(message->bytes));
}

/* BPF may have gone by the layout of the parent, or of the program before an exec. */
static bool has_right_layout(const struct pt_go_capture *capture, uint32_t pid,
                             const struct pt_go_snapshot *snapshot)
{
    const struct followed_process *followed =
        g_hash_table_lookup(capture->processes, GUINT_TO_POINTER(pid));

    return followed && followed->layout.vdso_sp == snapshot->vdso_offset &&
           followed->layout.is_before_1_25 == snapshot->is_before_1_25;
}

const struct pt_go_snapshot *pt_go_capture_snapshot(struct pt_go_capture *capture,
                                                    const struct pt_agent_walk *walk, uint64_t g,
                                                    struct pt_go_snapshot *room, bool *is_late)
{
    uint32_t tid = walk->thread->tid, size;
    const struct pt_go_snapshot *exact = capture->host->overflow_bytes(capture->host, &size);

    *is_late = !exact || !is_snapshot(exact, size) ||
               !has_right_layout(capture, walk->thread->process->pid, exact);
    if (!*is_late) {
        remember_thread(capture, tid, exact->thread.m);
        return exact;
    }
    if (capture->late_time == walk->time && capture->late_tid == tid)
        return &capture->late;

    /* The stack of a blocked thread comes with no snapshot, and has often not moved yet. */
    struct pt_agent_glance sample = {.pid = walk->thread->process->pid, .tid = tid, .sp = walk->sp};
    return tid && read_late(capture, &sample, g, false, room) ? room : NULL;
}
