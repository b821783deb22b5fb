#include "src/host/probes.h"

#include "src/bpf/loader.h"

#ifdef PT_HAVE_BPF
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/host/probe.skel.h"
#include "src/host/probe_record.h"

#define PURPOSE "static probes"
#define PAUSE (10 * PT_MILLISECOND)
#define MOST_PER_READ 20000

struct attachment {
    uint32_t pid;
    uint64_t cookie;
    struct bpf_link *link;
};

/* The queue owns it, as its source. */
struct pt_probes {
    struct pt_source source;
    struct probe_bpf *program;
    struct ring_buffer *ring;
    atomic_bool stopping;
    const char *agents[PT_MAX_AGENTS];

    struct pt_sink *sink; /* these four are the reader's */
    uint32_t taken;
    uint64_t latest;
    uint64_t lost_told;

    GList *attachments;
    uint64_t last_cookie;
    GThreadPool *closer;  /* since the kernel takes tenths of a second over each */
    pthread_mutex_t lock; /* libbpf keeps one table of all links */
};

static int take_record(void *user, void *bytes, size_t size)
{
    struct pt_probes *probes = user;
    const struct pt_probe_record *record = bytes;
    union {
        struct pt_agent_hit hit;
        char bytes[sizeof(struct pt_agent_hit) + sizeof record->texts];
    } message;
    char *end = message.bytes + sizeof message.hit;

    message.hit =
        (struct pt_agent_hit){.tag = record->tag, .sp = record->sp, .object = record->object};
    memcpy(message.hit.arguments, record->arguments, sizeof record->arguments);
    memcpy(message.hit.fields, record->fields, sizeof record->fields);
    for (int i = 0; i < PT_PROBE_TEXTS; i++)
        end += g_strlcpy(end, record->texts[i], PT_PROBE_TEXT_SIZE) + 1;
    probes->sink->emit(probes->sink,
                       &(struct pt_event){.kind = PT_EVENT_MESSAGE,
                                          .pid = record->pid,
                                          .tid = record->tid,
                                          .time = record->time,
                                          .message = {.agent = probes->agents[record->agent_index],
                                                      .bytes = &message,
                                                      .size = end - message.bytes}});
    probes->latest = record->time;
    return ++probes->taken < MOST_PER_READ ? 0 : -EAGAIN;
}

static struct pt_error *read_hits(struct pt_source *source, struct pt_sink *sink, uint64_t *horizon)
{
    struct pt_probes *probes = (struct pt_probes *)source;
    bool last = probes->stopping;

    if (!last && probes->taken < MOST_PER_READ)
        g_usleep(PAUSE / PT_MICROSECOND);

    uint64_t now = pt_now();
    probes->sink = sink;
    probes->taken = 0;
    ring_buffer__consume(probes->ring);

    bool drained = probes->taken < MOST_PER_READ;
    uint64_t lost = probes->program->bss->lost;
    if (lost > probes->lost_told)
        sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_LOST,
                                            .time = probes->latest,
                                            .lost = lost - probes->lost_told});
    probes->lost_told = lost;
    *horizon =
        last && drained ? PT_TIME_END : MAX(*horizon, (drained ? now : probes->latest) - PAUSE);
    return NULL;
}

static void stop(struct pt_source *source)
{
    struct pt_probes *probes = (struct pt_probes *)source;

    probes->stopping = true;
    probes->program->bss->stopped = true;
}

static void destroy(struct pt_source *source)
{
    struct pt_probes *probes = (struct pt_probes *)source;

    g_thread_pool_free(probes->closer, false, true);
    ring_buffer__free(probes->ring);
    probe_bpf__destroy(probes->program);
    pthread_mutex_destroy(&probes->lock);
    g_free(probes);
}

static void close_attachment(void *data, void *user)
{
    struct attachment *attachment = data;
    struct pt_probes *probes = user;

    bpf_map__delete_elem(probes->program->maps.orders, &attachment->cookie,
                         sizeof attachment->cookie, 0);
    pthread_mutex_lock(&probes->lock);
    bpf_link__destroy(attachment->link);
    pthread_mutex_unlock(&probes->lock);
    g_free(attachment);
}

static struct pt_error *start_probes(struct pt_host *host)
{
    struct pt_probes *probes = g_new0(struct pt_probes, 1);
    probes->source =
        (struct pt_source){.live = true, .read = read_hits, .stop = stop, .destroy = destroy};
    probes->closer = g_thread_pool_new(close_attachment, probes, 1, false, NULL);
    pthread_mutex_init(&probes->lock, NULL);
    for (uint32_t i = 0; i < host->count; i++)
        probes->agents[i] = host->agents[i]->agent->name;

    struct pt_error *error = PT_BPF_OPEN(probe, probes->program, PURPOSE)
                                 ?: PT_BPF_LOAD(probe, probes->program, PURPOSE);
    if (!error)
        probes->ring =
            ring_buffer__new(bpf_map__fd(probes->program->maps.records), take_record, probes, NULL);
    if (!probes->ring) {
        error = error ?: pt_bpf_explain(errno, PURPOSE);
        destroy(&probes->source);
        return error;
    }
    host->probes = probes;
    host->options.add_source(host->options.user, &probes->source);
    return NULL;
}

/* Opens the very file that is mapped, whatever its path has become. */
static struct pt_error *open_mapped(uint32_t pid, const struct pt_agent_module *module, int *fd)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, module->start, module->end);
    struct stat status;

    *fd = open(path, O_PATH | O_CLOEXEC);
    if (*fd < 0)
        return pt_error_advise(
            pt_error_from_errno(errno, "cannot reach the probes of %s", module->name),
            "run as root, on a program that keeps running");
    if (fstat(*fd, &status) == 0 && S_ISREG(status.st_mode))
        return NULL;
    close(*fd);
    return pt_error_create("%s is no regular file", module->name);
}

static struct pt_error *attach(struct pt_hosted_agent *hosted, uint32_t pid, const char *path,
                               const struct pt_agent_probe *probe)
{
    struct pt_probes *probes = hosted->host->probes;
    struct attachment attachment = {pid, ++probes->last_cookie, NULL};
    struct pt_probe_order order = {
        pid, probe->tag, hosted->index, probe->text_count, probe->pointer, {0}};
    struct bpf_usdt_opts options = {.sz = sizeof options, .usdt_cookie = attachment.cookie};

    memcpy(order.fields, probe->fields, sizeof order.fields);
    pthread_mutex_lock(&probes->lock);
    if (!bpf_map__update_elem(probes->program->maps.orders, &attachment.cookie,
                              sizeof attachment.cookie, &order, sizeof order, BPF_ANY))
        attachment.link = bpf_program__attach_usdt(probes->program->progs.at_probe, (pid_t)pid,
                                                   path, probe->provider, probe->name, &options);

    int refusal = errno;
    pthread_mutex_unlock(&probes->lock);
    probes->attachments =
        g_list_prepend(probes->attachments, g_memdup2(&attachment, sizeof attachment));
    if (attachment.link)
        return NULL;
    if (refusal == ENOENT)
        return pt_error_advise(
            pt_error_create("the program has no static probe %s:%s", probe->provider, probe->name),
            "use a build that has them (--enable-dtrace), such as Debian 12's");
    return pt_bpf_explain(refusal, PURPOSE);
}

static struct pt_error *try_probe(struct pt_hosted_agent *hosted, uint32_t pid,
                                  const struct pt_agent_module *module,
                                  const struct pt_agent_probe *probe)
{
    int fd = -1;
    struct pt_error *error = hosted->host->probes ? NULL : start_probes(hosted->host);

    if (!hosted->host->probes)
        return error;
    error = open_mapped(pid, module, &fd);
    if (error)
        return error;

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    error = attach(hosted, pid, path, probe);
    close(fd);
    return error;
}

void pt_probes_detach(struct pt_host *host, uint32_t pid)
{
    struct pt_probes *probes = host->probes;

    for (GList *item = probes ? probes->attachments : NULL, *next; item; item = next) {
        next = item->next;
        if (((struct attachment *)item->data)->pid != pid)
            continue;
        g_thread_pool_push(probes->closer, item->data, NULL);
        probes->attachments = g_list_delete_link(probes->attachments, item);
    }
}
#else
static struct pt_error *try_probe(struct pt_hosted_agent *hosted, uint32_t pid,
                                  const struct pt_agent_module *module,
                                  const struct pt_agent_probe *probe)
{
    return pt_bpf_probe();
}

void pt_probes_detach(struct pt_host *host, uint32_t pid)
{
}
#endif

static bool attach_probe(struct pt_agent_host *services, const struct pt_agent_process *process,
                         const struct pt_agent_module *module, const struct pt_agent_probe *probe)
{
    if (!services->live)
        return false;

    g_autoptr(pt_error) error = try_probe(pt_hosted_of(services), process->pid, module, probe);
    if (error)
        services->note(services, true, error->cause, error->remedy);
    return !error;
}

void pt_offer_probe_services(struct pt_agent_host *services)
{
    services->attach_probe = attach_probe;
}
