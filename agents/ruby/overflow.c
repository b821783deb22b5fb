#include "agents/ruby/overflow.h"

#include "src/bpf/support.h"

#ifdef PT_HAVE_BPF
#include <errno.h>

#include "agents/ruby/stack.skel.h"

struct pt_ruby_overflow {
    struct stack_bpf *program;
    const struct pt_ruby_layout *layout;
};

static struct pt_error *load(struct stack_bpf *program, struct pt_agent_host *host,
                             const struct pt_ruby_layout *layout, int output)
{
    program->rodata->pt_pid_namespace = pt_bpf_pid_namespace();
    program->rodata->layout = *layout;
    if (bpf_map__reuse_fd(program->maps.output, output) || stack_bpf__load(program) ||
        !host->run_at_overflow(host, bpf_program__fd(program->progs.at_overflow)))
        return pt_bpf_explain(errno, "Ruby stacks");
    return NULL;
}

struct pt_error *pt_ruby_overflow_create(struct pt_agent_host *host,
                                         const struct pt_ruby_layout *layout,
                                         struct pt_ruby_overflow **overflow)
{
    struct pt_error *error = pt_bpf_probe();
    if (error)
        return error;

    int output = host->overflow_output(host);
    if (output < 0)
        return pt_error_create("no BPF program runs when a sample is taken");

    struct stack_bpf *program = stack_bpf__open();
    error = program ? load(program, host, layout, output) : pt_bpf_explain(errno, "Ruby stacks");
    if (error)
        stack_bpf__destroy(program);
    else
        *overflow = g_memdup2(&(struct pt_ruby_overflow){program, layout}, sizeof(**overflow));
    return error;
}

void pt_ruby_overflow_destroy(struct pt_ruby_overflow *overflow)
{
    if (overflow)
        stack_bpf__destroy(overflow->program);
    g_free(overflow);
}

bool pt_ruby_overflow_add(struct pt_ruby_overflow *overflow, uint32_t pid,
                          const struct pt_ruby_layout *layout, uint64_t vm)
{
    return layout == overflow->layout && !bpf_map__update_elem(overflow->program->maps.vms, &pid,
                                                               sizeof pid, &vm, sizeof vm, BPF_ANY);
}

void pt_ruby_overflow_remove(struct pt_ruby_overflow *overflow, uint32_t pid)
{
    bpf_map__delete_elem(overflow->program->maps.vms, &pid, sizeof pid, 0);
}
#else
struct pt_error *pt_ruby_overflow_create(struct pt_agent_host *host,
                                         const struct pt_ruby_layout *layout,
                                         struct pt_ruby_overflow **overflow)
{
    return pt_bpf_probe();
}

void pt_ruby_overflow_destroy(struct pt_ruby_overflow *overflow)
{
}

bool pt_ruby_overflow_add(struct pt_ruby_overflow *overflow, uint32_t pid,
                          const struct pt_ruby_layout *layout, uint64_t vm)
{
    return false;
}

void pt_ruby_overflow_remove(struct pt_ruby_overflow *overflow, uint32_t pid)
{
}
#endif
