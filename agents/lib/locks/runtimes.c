#include "agents/lib/locks/runtimes.h"

#include <glib.h>

#include "src/process/go_table.h"
#include "src/process/module.h"

static const struct {
    const char *runtime;
    const char *stem;   /* of its module's name */
    const char *symbol; /* for when it is linked into another program; or NULL */
} runtimes[] = {
    {"Java", "jvm", NULL},
    {"Ruby", "ruby", NULL},
    {"Python", "python", "PyEval_RestoreThread"},
    {"Python", "pypy", NULL},
    {"PostgreSQL", "postgres", NULL},
    {".NET", "coreclr", NULL},
    {"Mono", "monosgen", NULL},
    {"Erlang", "beam", NULL},
    {"Julia", "julia", NULL},
    {"Haskell", "HSrts", "hs_init_ghc"},
};

const char *pt_runtime_named(const char *module_name)
{
    const char *name = module_name + (g_str_has_prefix(module_name, "lib") ? strlen("lib") : 0);

    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (g_str_has_prefix(name, runtimes[i].stem) &&
            strchr(".-0123456789", name[strlen(runtimes[i].stem)]))
            return runtimes[i].runtime;
    }
    return NULL;
}

const char *pt_runtime_in(struct pt_agent_host *host, const struct pt_agent_module *module)
{
    if (module->anonymous)
        return NULL;
    if (pt_runtime_named(module->name))
        return pt_runtime_named(module->name);
    if (pt_module_go_table(module->handle)->image)
        return "Go";
    for (size_t i = 0; !strstr(module->name, ".so") && i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i].symbol && host->find_symbol(host, module, runtimes[i].symbol, NULL))
            return runtimes[i].runtime;
    }
    return NULL;
}
