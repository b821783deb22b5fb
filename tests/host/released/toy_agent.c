/* Shows the toy interpreter's functions and lines among its native frames.
 *
 *     cc -O2 -o toy toy.c
 *     cc -O2 -shared -fPIC $(pkg-config --cflags prof-top-agent) -o toy_agent.so toy_agent.c
 *     prof-top --agent ./toy_agent.so -- ./toy
 */
#include <prof-top/agent.h>
#include <stdlib.h>
#include <string.h>

#include "toy.h"

/* Kept for each process that is a toy interpreter. */
struct interpreter {
    struct pt_agent_module module;
    uint64_t program;
    uint64_t program_size;
};

/* This agent needs no state but its host. */
static void *start(struct pt_agent_host *host)
{
    return host;
}

static void forget(void *self, struct pt_agent_process *process)
{
    free(process->data);
    process->data = NULL;
}

static void look_at(void *self, struct pt_agent_process *process,
                    const struct pt_agent_module *module, uint64_t time)
{
    struct pt_agent_host *host = self;
    struct interpreter found = {*module, 0, 0};
    uint64_t size;

    /* A search for a symbol reads the file's tables, so look only where it can be. */
    if (strcmp(module->name, "toy") != 0)
        return;

    uint64_t evaluate = host->find_symbol(host, module, "toy_evaluate", &size);
    found.program = host->find_symbol(host, module, "toy_program", &found.program_size);
    if (!evaluate || !found.program) {
        host->note(host, true, "this toy interpreter has no symbols", "do not strip it");
        return;
    }

    forget(self, process);
    process->data = malloc(sizeof(found));
    if (!process->data) {
        host->fail(host, "out of memory", NULL);
        return;
    }
    *(struct interpreter *)process->data = found;
    host->claim(host, process, evaluate, evaluate + size);
}

/* The interpreter has moved on since the sample, so its activation comes from the stack's copy. */
static bool find_activation(struct pt_agent_host *host, uint64_t from, uint64_t to,
                            struct toy_activation *found)
{
    for (uint64_t at = from; at < to && host->read_stack(host, at, &found->mark); at += 8) {
        if (found->mark == TOY_MARK) {
            return host->read_stack(host, at + 8, &found->function) &&
                   host->read_stack(host, at + 16, &found->statement);
        }
    }
    return false;
}

static void push_function(struct pt_agent_host *host, const struct interpreter *interpreter,
                          const struct toy_activation *activation)
{
    struct toy_function function;

    if (activation->function >= interpreter->program_size / sizeof(function) ||
        !host->read_module(host, &interpreter->module,
                           interpreter->program + activation->function * sizeof(function),
                           &function, sizeof(function)))
        return;
    function.name[sizeof(function.name) - 1] = '\0';

    struct pt_agent_frame frame = {.name = function.name,
                                   .module = "toy script",
                                   .file = "program.toy",
                                   .line = function.first_line + (uint32_t)activation->statement};
    host->push_frame(host, host->intern_frame(host, &frame));
}

/* One physical frame becomes two: toy_evaluate as glue, and above it the function that it runs. */
static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = self;
    struct toy_activation activation;
    uint64_t frame_start = walk->sp;

    host->push_native(host, true);

    enum pt_agent_step result = host->step_native(host);
    if (result == PT_AGENT_CALLER && find_activation(host, frame_start, walk->sp, &activation))
        push_function(host, walk->thread->process->data, &activation);
    return result;
}

const struct pt_agent pt_agent = {
    .version = PT_AGENT_VERSION,
    .name = "toy",
    .start = start,
    .process_end = forget,
    .module = look_at,
    .step = step,
};
