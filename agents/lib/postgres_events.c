#include "agents/lib/postgres_events.h"

#include <glib.h>

#include "agents/lib/locks/runtimes.h"

#define WORD 8
#define PAGE 4096
#define LONGEST_NAME 48
#define MOST_EVENTS 1024
#define CLIENT_CLASS 6
#define TABLE_REACH (256 * PAGE) /* from one constant table of pointers to another */
#define MOST_LWLOCK_NAMES 128
#define FIRST_TRANCHE "XactBuffer"

static const struct {
    const char *name;
    enum pt_agent_thread_state state;
} classes[] = {
    [PT_POSTGRES_LWLOCK] = {"LWLock", PT_AGENT_ON_LOCK},
    [PT_POSTGRES_LOCK] = {"Lock", PT_AGENT_ON_LOCK},
    [PT_POSTGRES_BUFFER_PIN] = {"BufferPin", PT_AGENT_ON_LOCK},
    [5] = {"Activity", PT_AGENT_ON_POLL},
    [CLIENT_CLASS] = {"Client", PT_AGENT_ON_SOCKET},
    [7] = {"Extension", PT_AGENT_ON_POLL},
    [8] = {"IPC", PT_AGENT_ON_CONDITION},
    [9] = {"Timeout", PT_AGENT_SLEEPING},
    [10] = {"IO", PT_AGENT_ON_FILE},
};

/* Of pointers to names. Its address is the module's own. */
struct name_table {
    uint64_t address;
    uint64_t count;
};

struct server_build {
    uint64_t word_pointer; /* these two are the module's own too */
    uint64_t proc_pointer;
    struct name_table lock_types;
    struct name_table single_lwlocks; /* gone since version 17 */
    struct name_table tranches;       /* whose numbers follow theirs */
    GHashTable *events;               /* by word */
};

struct pt_postgres_events {
    struct pt_agent_host *host;
    GHashTable *builds; /* by a module's handle */
};

struct running_server {
    struct pt_agent_host *host;
    const struct pt_agent_process *process;
    const struct pt_agent_module *module;
};

static void destroy_build(void *build)
{
    g_hash_table_unref(((struct server_build *)build)->events);
    g_free(build);
}

struct pt_postgres_events *pt_postgres_events_create(struct pt_agent_host *host)
{
    struct pt_postgres_events *events = g_new(struct pt_postgres_events, 1);

    *events =
        (struct pt_postgres_events){host, g_hash_table_new_full(NULL, NULL, NULL, destroy_build)};
    return events;
}

void pt_postgres_events_destroy(struct pt_postgres_events *events)
{
    g_hash_table_unref(events->builds);
    g_free(events);
}

static struct name_table find_table(struct pt_agent_host *host,
                                    const struct pt_agent_module *module, const char *name)
{
    uint64_t size = 0, address = host->find_symbol(host, module, name, &size);

    return (struct name_table){address ? address - module->bias : 0, size / WORD};
}

bool pt_postgres_find_server(struct pt_postgres_events *events,
                             const struct pt_agent_module *module,
                             struct pt_postgres_server *server)
{
    if (g_strcmp0(pt_runtime_named(module->name), PT_POSTGRES) != 0)
        return false;

    struct server_build *build = g_hash_table_lookup(events->builds, module->handle);
    if (!build) {
        build = g_new(struct server_build, 1);
        *build =
            (struct server_build){find_table(events->host, module, "my_wait_event_info").address,
                                  find_table(events->host, module, "MyProc").address,
                                  find_table(events->host, module, "LockTagTypeNames"),
                                  find_table(events->host, module, "IndividualLWLockNames"),
                                  .events = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_hash_table_insert(events->builds, module->handle, build);
    }
    *server = (struct pt_postgres_server){*module, build->word_pointer + module->bias,
                                          build->proc_pointer + module->bias};
    return build->word_pointer && build->proc_pointer;
}

/* False unless @pointer leads to a word of letters, digits and underscores in the server's file. */
static bool read_name(const struct running_server *server, uint64_t pointer,
                      char name[LONGEST_NAME])
{
    if (!server->host->read_module(server->host, server->module, pointer, name, LONGEST_NAME) ||
        !memchr(name, 0, LONGEST_NAME))
        return false;
    return *name && !name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")];
}

static bool read_entry(const struct running_server *server, struct name_table table, uint64_t index,
                       char name[LONGEST_NAME])
{
    uint64_t pointer;

    return index < table.count &&
           server->host->read_memory(server->host, server->process,
                                     server->module->bias + table.address + index * WORD, &pointer,
                                     sizeof(pointer)) &&
           read_name(server, pointer, name);
}

/* The address of a pointer to @wanted in that page; or 0. */
static uint64_t search_page(const struct running_server *server, uint64_t page, const char *wanted)
{
    uint64_t words[PAGE / WORD];
    char name[LONGEST_NAME];

    if (!server->host->read_memory(server->host, server->process, server->module->bias + page,
                                   words, sizeof(words)))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (read_name(server, words[i], name) && g_str_equal(name, wanted))
            return page + i * WORD;
    }
    return 0;
}

/* That table has no symbol. It is known by its first name, and ends where names do. Only the
 * numbers of single locks have gaps. */
static struct name_table find_tranches(const struct running_server *server,
                                       const struct server_build *build)
{
    bool has_singles = !build->single_lwlocks.count; /* from number 1 on, ahead of the tranches */
    const char *first = has_singles ? "ShmemIndex" : FIRST_TRANCHE;
    uint64_t centre = build->lock_types.address / PAGE * PAGE, found = 0;

    for (uint64_t reach = 0; !found && reach < MIN(centre, TABLE_REACH); reach += PAGE)
        found = search_page(server, centre - reach, first)
                    ?: search_page(server, centre + reach, first);
    if (!found)
        return (struct name_table){0};

    struct name_table table = {found - (has_singles ? WORD : 0), MOST_LWLOCK_NAMES};
    char name[LONGEST_NAME];
    bool may_have_gaps = has_singles;

    for (uint64_t index = 0; index < MOST_LWLOCK_NAMES; index++) {
        bool is_name = read_entry(server, table, index, name) && g_ascii_isupper(*name);

        if (!is_name && !may_have_gaps)
            return (struct name_table){table.address, index};
        may_have_gaps &= !is_name || !g_str_equal(name, FIRST_TRANCHE);
    }
    return table;
}

static bool find_name(const struct running_server *server, struct server_build *build,
                      uint32_t word, char name[LONGEST_NAME])
{
    uint32_t class = pt_postgres_class_of(word), number = word & UINT16_MAX;

    if (class == CLIENT_CLASS && number < 2)
        return g_strlcpy(name, number ? "ClientWrite" : "ClientRead", LONGEST_NAME);
    if (class == PT_POSTGRES_LOCK)
        return read_entry(server, build->lock_types, number, name);
    if (class != PT_POSTGRES_LWLOCK)
        return false;
    if (number < build->single_lwlocks.count)
        return read_entry(server, build->single_lwlocks, number, name);
    if (!build->tranches.count)
        build->tranches = find_tranches(server, build);
    return read_entry(server, build->tranches, number - build->single_lwlocks.count, name);
}

struct pt_postgres_event pt_postgres_event_of(struct pt_postgres_events *events,
                                              const struct pt_agent_process *process,
                                              const struct pt_postgres_server *server,
                                              uint32_t word)
{
    struct pt_agent_host *host = events->host;
    struct server_build *build = g_hash_table_lookup(events->builds, server->module.handle);
    const struct pt_postgres_event *known =
        g_hash_table_lookup(build->events, GUINT_TO_POINTER(word));
    uint32_t class = pt_postgres_class_of(word);
    char name[LONGEST_NAME];

    if (known)
        return *known;
    if (class >= G_N_ELEMENTS(classes) || !classes[class].name)
        return (struct pt_postgres_event){0};

    bool named =
        find_name(&(struct running_server){host, process, &server->module}, build, word, name);
    g_autofree char *title = g_strjoin(":", classes[class].name, named ? name : NULL, NULL);
    g_autofree char *label = g_strdup_printf("[%s]", title);
    struct pt_postgres_event event = {
        classes[class].state, host->intern_frame(host, &(struct pt_agent_frame){.name = label}),
        classes[class].state == PT_AGENT_ON_LOCK ? host->name_lock(host, title, PT_POSTGRES) : 0};

    /* A process that has ended cannot give a name, but the next one may. */
    if (g_hash_table_size(build->events) < MOST_EVENTS &&
        (named || host->read_memory(host, process, server->word_pointer, name, 1)))
        g_hash_table_insert(build->events, GUINT_TO_POINTER(word),
                            g_memdup2(&event, sizeof(event)));
    return event;
}
