#include "agents/pthread/sync_libraries.h"

#include "agents/pthread/preload/report.h"
#include "agents/pthread/spin_loop.h"
#include "src/process/go_table.h"
#include "src/process/module.h"

#define GOMP_REACH 48
/* libomp's wait loops are long, and call out to yield, to read the clock and to look for tasks. */
#define OMP_REACH 768
#define STACK_WORDS 64 /* enough to get from a futex call past pthread_cond_wait */

#ifdef __aarch64__
#define is_spin_loop pt_spin_loop_aarch64
#define RELAX "\x3f\x20\x03\xd5" /* yield */
#else
#define is_spin_loop pt_spin_loop_x86_64
#define RELAX "\xf3\x90" /* pause */
#endif

enum library {
    OTHER,
    LIBC,
    LIBGOMP,
    LIBOMP,
    PRELOADED,
};

struct function_range {
    uint64_t elf_addr;
    uint64_t size;
};

struct known_module {
    enum library library;
    bool searched;
    struct function_range spin_lock;
    struct function_range barrier_wait;
};

struct pt_sync_libraries {
    struct pt_agent_host *host;
    GHashTable *modules; /* the host's handle to a struct known_module */

    /* Of the latest stack that had frames in libomp. */
    const struct pt_agent_thread *walked_thread;
    uint64_t walked_at;
    bool walk_spins;
    bool walk_decided;

    /* Of the latest that had frames in the preloaded library. */
    const struct pt_agent_thread *preloaded_thread;
    uint64_t preloaded_at;
};

struct pt_sync_libraries *pt_sync_libraries_create(struct pt_agent_host *host)
{
    struct pt_sync_libraries *libraries = g_new0(struct pt_sync_libraries, 1);

    libraries->host = host;
    libraries->modules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return libraries;
}

void pt_sync_libraries_destroy(struct pt_sync_libraries *libraries)
{
    g_hash_table_unref(libraries->modules);
    g_free(libraries);
}

static enum library library_of(const char *name)
{
    static const struct {
        const char *prefix;
        enum library library;
    } names[] = {{"libc.so", LIBC},    {"libc-", LIBC},
                 {"libpthread", LIBC}, {"ld-musl", LIBC},
                 {"libgomp", LIBGOMP}, {"libomp.", LIBOMP},
                 {"libomp-", LIBOMP},  {"libomp5", LIBOMP},
                 {"libiomp5", LIBOMP}, {PT_LOCKS_LIBRARY, PRELOADED}};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_str_has_prefix(name, names[i].prefix))
            return names[i].library;
    }
    return OTHER;
}

bool pt_sync_libraries_is_libc(const char *module_name)
{
    return library_of(module_name) == LIBC;
}

bool pt_sync_libraries_is_openmp(const char *module_name)
{
    enum library library = library_of(module_name);

    return library == LIBGOMP || library == LIBOMP;
}

void pt_sync_libraries_add_module(struct pt_sync_libraries *libraries,
                                  struct pt_pthread_process *process,
                                  const struct pt_agent_module *module)
{
    enum library library = library_of(module->name);

    process->has_libc |= library == LIBC;
    process->has_libomp |= library == LIBOMP;
    process->has_go |= !module->anonymous && pt_module_go_table(module->handle)->image;
    if (library == LIBOMP || library == PRELOADED)
        libraries->host->claim(libraries->host, process->handle, module->start, module->end);
}

static struct function_range find_function(struct pt_agent_host *host,
                                           const struct pt_agent_module *module, const char *name)
{
    uint64_t size = 0, runtime_addr = host->find_symbol(host, module, name, &size);

    return (struct function_range){runtime_addr - module->bias, runtime_addr ? size : 0};
}

/* NULL if no file is mapped there. */
static const struct known_module *module_at(struct pt_sync_libraries *libraries,
                                            const struct pt_pthread_process *process,
                                            uint64_t runtime_addr, struct pt_agent_module *module)
{
    struct pt_agent_host *host = libraries->host;

    if (!host->find_module(host, process->handle, runtime_addr, module) || module->anonymous)
        return NULL;

    struct known_module *known = g_hash_table_lookup(libraries->modules, module->handle);
    if (!known) {
        known = g_new0(struct known_module, 1);
        known->library = library_of(module->name);
        g_hash_table_insert(libraries->modules, module->handle, known);
    }
    /* A static program has its own copy of the C library. */
    if (!known->searched && (known->library == LIBC || !process->has_libc)) {
        known->searched = true;
        known->spin_lock = find_function(host, module, "pthread_spin_lock");
        known->barrier_wait = find_function(host, module, "pthread_barrier_wait");
    }
    return known;
}

static bool covers(struct function_range range, const struct pt_agent_module *module,
                   uint64_t runtime_addr)
{
    return runtime_addr - module->bias - range.elf_addr < range.size;
}

static bool in_gomp_spin(struct pt_agent_host *host, const struct pt_agent_module *module,
                         uint64_t ip)
{
    uint8_t code[2 * GOMP_REACH];

    return host->read_module(host, module, ip - GOMP_REACH, code, sizeof(code)) &&
           is_spin_loop(code, sizeof(code), GOMP_REACH);
}

static bool in_omp_wait(struct pt_agent_host *host, const struct pt_agent_module *module,
                        uint64_t pc)
{
    uint8_t code[2 * OMP_REACH];

    return host->read_module(host, module, pc - OMP_REACH, code, sizeof(code)) &&
           memmem(code, sizeof(code), RELAX, strlen(RELAX));
}

/* The innermost frame in libomp decides, since a wait loop further out may be running a task. If
 * the sample landed in that very frame, it may be a small helper, and its caller is asked too. */
void pt_sync_libraries_see_frame(struct pt_sync_libraries *libraries,
                                 const struct pt_agent_walk *walk)
{
    struct pt_agent_module module;

    if (!libraries->host->find_module(libraries->host, walk->thread->process, walk->pc, &module))
        return;
    if (library_of(module.name) == PRELOADED) {
        libraries->preloaded_thread = walk->thread;
        libraries->preloaded_at = walk->time;
        return;
    }
    if (walk->thread == libraries->walked_thread && walk->time == libraries->walked_at &&
        libraries->walk_decided)
        return;
    libraries->walked_thread = walk->thread;
    libraries->walked_at = walk->time;
    libraries->walk_spins = in_omp_wait(libraries->host, &module, walk->pc);
    libraries->walk_decided = libraries->walk_spins || !walk->innermost;
}

bool pt_sync_libraries_is_in_preloaded(const struct pt_sync_libraries *libraries,
                                       const struct pt_agent_thread *thread,
                                       const struct pt_agent_sample *sample)
{
    return libraries->preloaded_thread == thread && libraries->preloaded_at == sample->time;
}

bool pt_sync_libraries_is_spinning(struct pt_sync_libraries *libraries,
                                   const struct pt_pthread_thread *thread,
                                   const struct pt_agent_sample *sample)
{
    struct pt_agent_module module;

    if (thread->process->threads.length < 2)
        return false;
    if (libraries->walked_thread == thread->handle && libraries->walked_at == sample->time &&
        libraries->walk_spins)
        return true;
    /* An interrupt does not end a spin, and says nothing of where it struck. */
    if (sample->in_kernel)
        return thread->seen_spinning;

    const struct known_module *known = module_at(libraries, thread->process, sample->ip, &module);
    if (known && known->library == LIBGOMP)
        return in_gomp_spin(libraries->host, &module, sample->ip);
    return known && covers(known->spin_lock, &module, sample->ip);
}

/* libomp sleeps in pthread_cond_wait, so only a return address on the stack gives it away. */
static bool called_from_libomp(struct pt_sync_libraries *libraries,
                               const struct pt_pthread_process *process, uint64_t sp)
{
    struct pt_agent_host *host = libraries->host;
    uint64_t words[STACK_WORDS];

    if (!process->has_libomp || !host->read_memory(host, process->handle, sp, words, sizeof(words)))
        return false;
    for (size_t i = 0; i < STACK_WORDS; i++) {
        struct pt_agent_module module;
        const struct known_module *known = module_at(libraries, process, words[i], &module);

        if (known && known->library == LIBOMP)
            return true;
    }
    return false;
}

bool pt_sync_libraries_at_barrier(struct pt_sync_libraries *libraries,
                                  const struct pt_pthread_process *process,
                                  const struct pt_blocked_call *call)
{
    struct pt_agent_module module;
    const struct known_module *known = module_at(libraries, process, call->pc, &module);

    return known && (known->library == LIBGOMP || covers(known->barrier_wait, &module, call->pc) ||
                     called_from_libomp(libraries, process, call->sp));
}
