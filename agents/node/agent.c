#include "agents/node/agent.h"

#include <errno.h>

#include "agents/lib/closed_memory.h"
#include "agents/node/builtins.h"
#include "agents/node/collections.h"
#include "agents/node/frames.h"
#include "agents/node/native_frames.h"
#include "agents/node/probation.h"

#define MOST_KEPT_BYTES (24 << 20)
#define LONGEST_LIST_OF_RANGES 256
#define FLAGS "start node with --perf-basic-prof --interpreted-frames-native-stack"

struct node_agent {
    struct pt_agent_host *host;
    GPtrArray *running; /* of struct pt_v8 */
};

struct node_process {
    struct pt_v8 *v8;     /* NULL until it is found */
    GArray *early_ranges; /* the modules without a file that came before it; may be NULL */
    bool refused;
};

static bool read_target(void *user, uint64_t address, void *bytes, size_t size)
{
    struct pt_v8 *v8 = user;

    errno = 0;
    return v8->host->read_memory(v8->host, v8->process, address, bytes, size);
}

static bool writes_perf_files(uint32_t pid)
{
    static const char *const lists[] = {"cmdline", "environ"};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, lists[i]);
        g_autofree char *words = NULL;
        size_t size = 0;

        g_file_get_contents(path, &words, &size, NULL);
        for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
            const char *word = g_strdelimit(words + at, "_", '-');

            if (strstr(word, "--perf-basic-prof") || strstr(word, "--perf-prof"))
                return true;
        }
    }
    return false;
}

static struct pt_error *learn(struct pt_v8 *v8, const int32_t version[2])
{
    struct pt_error *error = pt_v8_layout_read(v8->host, &v8->module, version, &v8->heap.layout);

    if (error)
        return pt_error_advise(error, FLAGS);
    if (!pt_v8_find_builtins(v8))
        return pt_error_advise(pt_error_create("does not show where its builtins are"), FLAGS);
    return NULL;
}

/* NULL if it cannot be read, which the user is told unless Node names its code itself. */
static struct pt_v8 *create_v8(struct pt_agent_host *host, struct pt_agent_process *process,
                               const struct pt_agent_module *module, const int32_t version[2])
{
    struct pt_v8 *v8 = pt_v8_create(host, (struct pt_memory){.read = read_target});
    g_autofree char *number = g_strdup_printf("%d.%d", version[0], version[1]);

    v8->heap.memory.user = v8;
    v8->process = process;
    v8->module = *module;
    v8->writes_perf_files = writes_perf_files(process->pid);
    host->set_fact(host, "v8", number);

    g_autoptr(pt_error) error = learn(v8, version);
    bool is_closed = !error && !read_target(v8, module->start, &(char){0}, 1) && errno == EPERM;
    if (!error && !is_closed)
        return v8;
    if (is_closed && !v8->writes_perf_files) {
        pt_tell_of_closed_memory(host);
    } else if (!v8->writes_perf_files) {
        g_autofree char *text =
            g_strdup_printf("JavaScript functions are not shown: V8 %s %s", number, error->cause);

        host->note(host, true, text, error->remedy);
    }
    pt_v8_destroy(v8);
    return NULL;
}

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct node_agent agent = {host, g_ptr_array_new_with_free_func((GDestroyNotify)pt_v8_destroy)};
    return g_memdup2(&agent, sizeof(agent));
}

static void finish(void *self)
{
    g_ptr_array_unref(((struct node_agent *)self)->running);
    g_free(self);
}

/* Looking for a symbol in every file would cost each profile some time. */
static bool may_have_v8(const struct pt_agent_module *module)
{
    return !module->anonymous &&
           (g_str_has_prefix(module->name, "node") || g_str_has_prefix(module->name, "libnode.") ||
            (module->end - module->start > (8 << 20) && !strstr(module->name, ".so")));
}

static void claim(struct pt_v8 *v8, const struct pt_agent_module *module)
{
    if (module->handle == v8->module.handle ||
        (module->anonymous && g_str_has_prefix(module->name, "[anon")))
        v8->host->claim(v8->host, v8->process, module->start, module->end);
}

static void see_module(void *self, struct pt_agent_process *process,
                       const struct pt_agent_module *module, uint64_t time)
{
    struct node_agent *agent = self;
    struct node_process *node = process->data = process->data ?: g_new0(struct node_process, 1);
    int32_t version[2];

    if (node->v8) {
        claim(node->v8, module);
        return;
    }
    if (node->refused)
        return;
    if (!may_have_v8(module) || !pt_v8_read_version(agent->host, module, version)) {
        node->early_ranges = node->early_ranges ?: g_array_new(false, false, sizeof(*module));
        if (module->anonymous && node->early_ranges->len < LONGEST_LIST_OF_RANGES)
            g_array_append_val(node->early_ranges, *module);
        return;
    }
    node->v8 = create_v8(agent->host, process, module, version);
    node->refused = !node->v8;
    if (node->refused)
        return;
    g_ptr_array_add(agent->running, node->v8);
    agent->host->share_walks(agent->host, process, PT_AGENT_ONE_PER_PROCESS);
    claim(node->v8, module);
    for (uint32_t i = 0; node->early_ranges && i < node->early_ranges->len; i++)
        claim(node->v8, &g_array_index(node->early_ranges, struct pt_agent_module, i));
}

static void forget(void *self, struct pt_agent_process *process)
{
    struct node_process *node = g_steal_pointer(&process->data);

    if (!node)
        return;
    g_ptr_array_remove_fast(((struct node_agent *)self)->running, node->v8);
    g_clear_pointer(&node->early_ranges, g_array_unref);
    g_free(node);
}

static void see_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    forget(self, process);
}

static void after_batch(void *self, uint64_t time)
{
    GPtrArray *running = ((struct node_agent *)self)->running;

    for (uint32_t i = 0; i < running->len; i++) {
        struct pt_v8 *v8 = running->pdata[i];

        pt_v8_look_for_collections(v8);
        pt_v8_probation_advance(v8, time);
        pt_int_map_clear(&v8->not_code);
    }
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    struct pt_v8 *v8 = ((struct node_process *)walk->thread->process->data)->v8;
    uint64_t address = walk->pc - walk->after_call;
    struct pt_agent_module module;

    v8->time = walk->time;
    v8->tid = walk->thread->tid;
    v8->is_ahead = walk->ahead;
    if (!v8->host->find_module(v8->host, v8->process, address, &module))
        return PT_AGENT_DECLINED;

    bool is_builtin = address - module.bias - v8->builtins_start < v8->builtins_size;
    /* Walks that were ahead have seen a later collection, so what is known is of another heap. */
    if ((module.anonymous || is_builtin) && walk->time < pt_v8_last_collection(v8)) {
        v8->host->push_frame(v8->host, v8->host->intern_frame(v8->host, PT_V8_UNKNOWN_FRAME));
        return PT_AGENT_STUCK;
    }
    if (module.anonymous)
        return pt_v8_step_compiled(v8, walk);
    if (is_builtin)
        return pt_v8_step_builtin(v8, walk, walk->pc - module.bias);
    return pt_v8_step_native(v8, walk, &module);
}

static void walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct pt_v8 *v8 = ((struct node_process *)walk->thread->process->data)->v8;

    pt_v8_mark_collector(v8);
    v8->running = (struct pt_v8_running){0};
    if (v8->kept_bytes > MOST_KEPT_BYTES)
        pt_v8_forget_heap(v8);
}

const struct pt_agent pt_node_agent = {
    .version = PT_AGENT_VERSION,
    .name = "node",
    .start = start,
    .finish = finish,
    .process_exec = see_exec,
    .process_end = forget,
    .module = see_module,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
};
