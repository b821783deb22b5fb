#include "cli/agents.h"

#include <dlfcn.h>
#include <unistd.h>

#include "agents/go/agent.h"
#include "agents/hotspot/agent.h"
#include "agents/jit/agent.h"
#include "agents/jruby/agent.h"
#include "agents/node/agent.h"
#include "agents/postgres/agent.h"
#include "agents/pthread/agent.h"
#include "agents/python/agent.h"
#include "agents/ruby/agent.h"
#include "src/host/crash_guard.h"

/* In the order in which they start, and are asked about a frame. */
static const struct pt_agent *const built_in[] = {
    &pt_hotspot_agent,
    &pt_jruby_agent,
    &pt_pthread_agent,
    &pt_locks_agent,
    &pt_postgres_agent,
    &pt_python_agent,
    &pt_ruby_agent,
    &pt_go_agent,
    &pt_node_agent,
    &pt_jit_agent,
    NULL,
};

static bool is_built_in(const char *name)
{
    for (const struct pt_agent *const *agent = built_in; *agent; agent++) {
        if (strcmp((*agent)->name, name) == 0)
            return true;
    }
    return false;
}

static struct pt_error *refuse_name(const char *name)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (const struct pt_agent *const *agent = built_in; *agent; agent++)
        g_string_append_printf(names, "%s, ", (*agent)->name);
    return pt_error_as_usage(
        pt_error_advise(pt_error_create("there is no agent or file '%s'", name),
                        "give --agent %sor the path of a shared object", names->str));
}

static struct pt_error *check_agent(const struct pt_agent *agent, const char *path)
{
    if (!agent || !agent->version || !agent->name || !agent->start) {
        return pt_error_advise(
            pt_error_create("%s is no agent: it lacks a complete pt_agent", path),
            "see: man 3 prof-top-agent");
    }
    if (agent->version > PT_AGENT_VERSION) {
        return pt_error_advise(
            pt_error_create("%s needs version %u of the agent interface, and this is %d", path,
                            agent->version, PT_AGENT_VERSION),
            "upgrade prof-top, or rebuild the agent against this one's agent.h");
    }
    return NULL;
}

/* Metrics and messages go by the agent's name, so two of one name would share them. */
static struct pt_error *claim_name(GHashTable *names, const char *name)
{
    if (!is_built_in(name) && g_hash_table_add(names, (char *)name))
        return NULL;
    return pt_error_as_usage(
        pt_error_advise(pt_error_create("there is already an agent named '%s'", name),
                        "give each agent once, and each a name of its own"));
}

/* It stays loaded to the end, since it may have left handlers or threads behind. */
static struct pt_error *add_file(struct pt_pipeline *pipeline, const char *request,
                                 GHashTable *names)
{
    if (access(request, F_OK))
        return refuse_name(request);

    g_autofree char *path = g_canonicalize_filename(request, NULL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return pt_error_advise(
            pt_error_create("cannot load an agent: %s", dlerror()),
            "build it with: cc -shared -fPIC $(pkg-config --cflags prof-top-agent)");
    }

    const struct pt_agent *agent = dlsym(library, "pt_agent");
    struct pt_error *error = check_agent(agent, request) ?: claim_name(names, agent->name);
    if (!error)
        pt_pipeline_add_agent(pipeline, pt_crash_guard_wrap(agent), true);
    return error;
}

void pt_agents_add_built_in(struct pt_pipeline *pipeline, GPtrArray *requests)
{
    for (const struct pt_agent *const *agent = built_in; *agent; agent++) {
        bool requested = requests && g_ptr_array_find_with_equal_func(requests, (*agent)->name,
                                                                      g_str_equal, NULL);

        pt_pipeline_add_agent(pipeline, *agent, requested);
    }
}

struct pt_error *pt_agents_add(struct pt_pipeline *pipeline, GPtrArray *requests)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    for (uint32_t i = 0; i < requests->len; i++) {
        struct pt_error *error =
            is_built_in(requests->pdata[i]) ? NULL : add_file(pipeline, requests->pdata[i], names);

        if (error)
            return error;
    }
    pt_agents_add_built_in(pipeline, requests);
    return NULL;
}
