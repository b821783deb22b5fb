#include "agents/jruby/agent.h"

#include "agents/jruby/counts.h"
#include "agents/jruby/variable.h"
#include "src/base/locate.h"

#define JAR "prof-top-jruby.jar"
#define LIBRARY "libprof-top-jruby.so"

/* Far more than any record, so that the channel has room for a whole tree at once. */
#define LARGEST_RECORD (1 << 20)

struct jruby_agent {
    struct pt_agent_host *host;
    struct pt_error *obstacle; /* is told only if JRuby turns up */
};

struct pt_error *pt_jruby_probe(void)
{
    g_autofree char *jar = pt_agent_file(JAR);
    g_autofree char *library = pt_agent_file(LIBRARY);

    if (!jar || !library) {
        return pt_error_advise(pt_error_create("JRuby's calls cannot be counted without " JAR),
                               "install a JDK and JRuby, and build prof-top with -Djruby=enabled");
    }
    if (strpbrk(jar, "\"=") || strchr(library, '"')) {
        return pt_error_advise(pt_error_create("a JVM cannot be told to load %s", jar),
                               "move prof-top to a folder with neither '\"' nor '=' in its path");
    }
    return NULL;
}

static struct pt_error *install(struct pt_agent_host *host)
{
    if (!host->launching) {
        return pt_error_advise(pt_error_create("a running JRuby's calls cannot be counted"),
                               "launch it: prof-top --count-calls -- jruby ...");
    }

    struct pt_error *error = pt_jruby_probe();
    if (error || !host->open_channel(host, PT_JRUBY_VARIABLE, LARGEST_RECORD))
        return error;

    g_autofree char *jar = pt_agent_file(JAR);
    g_autofree char *library = pt_agent_file(LIBRARY);

    /* Not in JRUBY_OPTS: the launcher would stop at the class's name, and miss the user's -J. */
    g_autofree char *options =
        g_strdup_printf("\"-javaagent:%s=%s\" -Djruby.cli.profiling.mode=SERVICE "
                        "-Djruby.cli.profiling.service=proftop.Service",
                        jar, library);
    host->set_environment(host, "JAVA_TOOL_OPTIONS", options, " ");
    return NULL;
}

static void *start(struct pt_agent_host *host)
{
    if (!host->count_calls || !host->live)
        return NULL;

    struct jruby_agent agent = {.host = host, .obstacle = install(host)};
    return g_memdup2(&agent, sizeof(agent));
}

static void finish(void *self)
{
    pt_error_destroy(((struct jruby_agent *)self)->obstacle);
    g_free(self);
}

/* JRuby makes its system calls through jffi, whose file may have a temporary name. */
static void see_module(void *self, struct pt_agent_process *process,
                       const struct pt_agent_module *module, uint64_t time)
{
    const struct jruby_agent *agent = self;

    if (agent->obstacle && strstr(module->name, "jffi"))
        agent->host->note(agent->host, true, agent->obstacle->cause, agent->obstacle->remedy);
}

static void forget(void *self, struct pt_agent_process *process)
{
    pt_jruby_counts_destroy(g_steal_pointer(&process->data));
}

static void see_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    forget(self, process);
}

/* The metrics wait for a record, since --count-calls may be meant for another runtime. */
static void see_record(void *self, struct pt_agent_thread *sender,
                       const struct pt_agent_message *record)
{
    struct pt_agent_host *host = ((struct jruby_agent *)self)->host;
    struct pt_agent_process *process = sender->process;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct pt_jruby_count));
    pt_agent_metric_id calls = host->add_metric(host, "calls", PT_AGENT_COUNT);
    pt_agent_metric_id elapsed = host->add_metric(host, "elapsed", PT_AGENT_NANOSECONDS);

    if (!process->data) {
        process->data = pt_jruby_counts_create(host);
        host->note(host, false,
                   "counting slows every call in JRuby, so elapsed overstates short methods",
                   "for where the time goes, sample without --count-calls");
    }
    if (!pt_jruby_counts_read(process->data, record->bytes, record->size, found))
        host->note(host, true, "a record from JRuby was lost or damaged, so its counts stop there",
                   "run it again");
    for (uint32_t i = 0; i < found->len; i++) {
        const struct pt_jruby_count *count = &g_array_index(found, struct pt_jruby_count, i);
        struct pt_agent_thread *thread =
            host->find_thread(host, process, count->tid) ?: host->find_thread(host, process, 0);
        const struct pt_agent_value values[] = {
            {calls, count->context, .time = record->time, .value = count->calls},
            {elapsed, count->context, .time = record->time, .value = count->self_time}};

        for (size_t v = 0; thread && v < G_N_ELEMENTS(values); v++) {
            if (values[v].value)
                host->emit(host, thread, &values[v]);
        }
    }
}

const struct pt_agent pt_jruby_agent = {
    .version = PT_AGENT_VERSION,
    .name = "jruby",
    .start = start,
    .finish = finish,
    .process_exec = see_exec,
    .process_end = forget,
    .module = see_module,
    .message = see_record,
};
