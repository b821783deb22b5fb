#include "agents/jit/hints.h"

#include <glib.h>

#define SAMPLES_APART 16
#define LATER_SAMPLES_APART 128 /* a look at a stack costs more than unwinding it */
#define FEWEST_SAMPLES 8
#define DEEPEST_LOOK 256
#define ANONYMOUS_PERCENT 20
#define INTERPRETED_PERCENT 50

struct pt_jit_runtime {
    const char *modules[2]; /* how the names of its files start */
    const char *name;
    const char *loop; /* how the names of its interpreter's functions start */
    const char *for_generated;
    const char *for_interpreted;
};

#define NODE_FLAGS "start node with --perf-basic-prof --interpreted-frames-native-stack"
#define JAVA_MAP "run: jcmd PID Compiler.perfmap"

/* Where a process has several, the earliest here is named. */
static const struct pt_jit_runtime runtimes[] = {
    {{"libjvm."}, "the JVM", NULL, JAVA_MAP, NULL},
    {{"node", "libnode."}, "node", "Builtins_InterpreterEntryTrampoline", NODE_FLAGS, NODE_FLAGS},
    {{"libcoreclr."}, ".NET", NULL, "start it with DOTNET_PerfMapEnabled=1", NULL},
    {{"julia", "libjulia"}, "Julia", NULL, "start it with ENABLE_JITPROFILING=1", NULL},
    {{"beam."}, "Erlang", NULL, "start erl with +JPperf true", NULL},
    {{"wasmtime", "libwasmtime"}, "Wasmtime", NULL, "start it with --profile=jitdump", NULL},
    {{"luajit", "libluajit"},
     "LuaJIT",
     "lj_BC_",
     "build it with -DLUAJIT_USE_PERFTOOLS, or use luajit -jp",
     "luajit -jp names Lua functions"},
    {{"libllvmlite"},
     "Numba",
     NULL,
     "launch it from prof-top, with NUMBA_ENABLE_PROFILING=1",
     NULL},
    {{"libdnnl."},
     "oneDNN",
     NULL,
     "launch it from prof-top without --count-calls, or start it with ONEDNN_JIT_PROFILE=6",
     NULL},
    {{"ruby", "libruby"}, "Ruby", "vm_exec_core", "start Ruby 3.3 or later with --yjit-perf", NULL},
    {{"php", "libphp"}, "PHP", "execute_ex", "set opcache.jit_debug=0x10", NULL},
    {{"perl", "libperl"}, "Perl", "Perl_runops_", NULL, NULL},
    {{"lua", "liblua"}, "Lua", "luaV_execute", NULL, NULL},
};

void pt_jit_hints_see_module(struct pt_jit_hints *hints, const char *name)
{
    const struct pt_jit_runtime *end = hints->runtime ?: runtimes + G_N_ELEMENTS(runtimes);

    for (const struct pt_jit_runtime *runtime = runtimes; runtime < end; runtime++) {
        if (g_str_has_prefix(name, runtime->modules[0]) ||
            (runtime->modules[1] && g_str_has_prefix(name, runtime->modules[1]))) {
            hints->runtime = runtime;
            return;
        }
    }
}

bool pt_jit_hints_is_java(const struct pt_jit_hints *hints)
{
    return hints->runtime == &runtimes[0];
}

bool pt_jit_hints_see_sample(struct pt_jit_hints *hints, pt_agent_context_id context)
{
    uint32_t apart =
        hints->seen < 2 * PT_JIT_HINT_SAMPLES * SAMPLES_APART ? SAMPLES_APART : LATER_SAMPLES_APART;

    if (++hints->seen % apart == 0 && hints->count < PT_JIT_HINT_SAMPLES)
        hints->contexts[hints->count++] = context;
    return hints->count == PT_JIT_HINT_SAMPLES;
}

static const struct pt_jit_runtime *runtime_with_loop(const char *function)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i].loop && g_str_has_prefix(function, runtimes[i].loop))
            return &runtimes[i];
    }
    return NULL;
}

struct stack_kind {
    bool anonymous;
    const struct pt_jit_runtime *interpreter; /* whose loop stands for the script */
};

static struct stack_kind classify(struct pt_agent_host *host, pt_agent_context_id context)
{
    struct stack_kind stack_kind = {0};

    for (int depth = 0; context && depth < DEEPEST_LOOK; depth++) {
        enum pt_agent_frame_kind kind;
        const char *name;

        context = host->inspect_context(host, context, &name, &kind);
        if (kind != PT_AGENT_FRAME_OTHER)
            return (struct stack_kind){.anonymous = kind == PT_AGENT_FRAME_ANONYMOUS};
        stack_kind.interpreter = stack_kind.interpreter ?: runtime_with_loop(name);
    }
    return stack_kind;
}

static void tell_of_anonymous_code(struct pt_agent_host *host, const struct pt_jit_runtime *runtime)
{
    if (runtime && runtime->for_generated) {
        g_autofree char *text = g_strdup_printf(
            "much time is in anonymous code, which %s seems to have generated", runtime->name);

        host->note(host, false, text, runtime->for_generated);
    } else {
        host->note(host, false, "much time is in anonymous code, which was generated at run time",
                   "have the runtime write /tmp/perf-PID.map or a jitdump, or use the iJIT API");
    }
}

void pt_jit_hints_give(struct pt_jit_hints *hints, struct pt_agent_host *host, bool has_names)
{
    const struct pt_jit_runtime *interpreter = NULL;
    uint32_t count = hints->count;
    uint32_t anonymous = 0;
    uint32_t interpreted = 0;

    hints->count = 0;
    /* Node's own agent names its code, or has said why not. */
    if (count < FEWEST_SAMPLES ||
        (hints->runtime && g_str_equal(hints->runtime->name, "node") && *host->fact(host, "v8")))
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct stack_kind stack_kind = classify(host, hints->contexts[i]);

        anonymous += stack_kind.anonymous;
        interpreted += stack_kind.interpreter != NULL;
        interpreter = stack_kind.interpreter ?: interpreter;
    }
    if (!has_names && 100 * anonymous >= ANONYMOUS_PERCENT * count)
        tell_of_anonymous_code(host, hints->runtime);
    if (interpreter && 100 * interpreted >= INTERPRETED_PERCENT * count) {
        g_autofree char *text = g_strdup_printf(
            "most stacks show only %s's interpreter loop, and not the script's functions",
            interpreter->name);

        host->note(host, false, text, interpreter->for_interpreted);
    }
}
