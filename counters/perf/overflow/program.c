#include "counters/perf/overflow/program.h"

#include <errno.h>

#include "counters/events/attr.h"
#include "src/bpf/loader.h"
#include "src/os/kernel_version.h"

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>

#include "overflow.skel.h"

/* A record holds 64 KiB, and the stack gets what the kernel's frames and a group's counts leave. */
#define SURE_COPY (60 * 1024)

static void resend(struct pt_overflow_handler *overflow, uint64_t epoch)
{
    __u64 *current = &((struct pt_overflow_program *)overflow)->skeleton->bss->epoch;

    if (*current == epoch)
        ++*current;
}

static void review(struct pt_overflow_handler *overflow, const struct pt_deep_stack *stack,
                   const struct pt_walk_outcome *findings)
{
    struct pt_overflow_program *program = (struct pt_overflow_program *)overflow;
    size_t row = pt_deep_gap_row(stack->top);

    pt_gaps_review(program->skeleton->bss->gaps[row], &program->gap_histories[row], stack,
                   findings);
}

static int agent_output(const struct pt_overflow_handler *overflow, uint32_t slot)
{
    const int *maps = ((const struct pt_overflow_program *)overflow)->output_maps;

    return slot < PT_AGENT_SLOTS ? maps[PT_DEEP_AGENT_OUTPUT + slot] : -1;
}

static bool run_agent(struct pt_overflow_handler *overflow, uint32_t pid, uint32_t slot,
                      int program_fd)
{
    struct overflow_bpf *skeleton = ((struct pt_overflow_program *)overflow)->skeleton;
    int slots = bpf_map__fd(skeleton->maps.slots);

    if (program_fd < 0)
        return !bpf_map_delete_elem(slots, &pid);
    skeleton->bss->slots_in_use = true;
    return !bpf_map_update_elem(bpf_map__fd(skeleton->maps.agent_programs), &slot, &program_fd,
                                BPF_ANY) &&
           !bpf_map_update_elem(slots, &pid, &slot, BPF_ANY);
}

static struct pt_error *load(struct pt_overflow_program *program)
{
    struct pt_error *error = PT_BPF_OPEN(overflow, program->skeleton, "deep stacks")
                                 ?: PT_BPF_LOAD(overflow, program->skeleton, "deep stacks");
    if (error)
        return pt_error_advise(
            error, "use Linux 5.17 or later; G_MESSAGES_DEBUG=libbpf prints the kernel's reasons");

    struct overflow_bpf *skeleton = program->skeleton;
    const struct bpf_map *outputs[PT_DEEP_OUTPUTS] = {
        skeleton->maps.stack_output, skeleton->maps.output_0, skeleton->maps.output_1,
        skeleton->maps.output_2, skeleton->maps.output_3};
    for (int output = 0; output < PT_DEEP_OUTPUTS; output++)
        program->output_maps[output] = bpf_map__fd(outputs[output]);
    program->fd = bpf_program__fd(skeleton->progs.on_overflow);
    program->overflow = (struct pt_overflow_handler){
        .resend = resend, .review = review, .agent_output = agent_output, .run_agent = run_agent};
    return NULL;
}

static void unload(struct pt_overflow_program *program)
{
    overflow_bpf__destroy(program->skeleton);
}

void pt_overflow_program_set_copy_size(struct pt_overflow_program *program, uint32_t size)
{
    program->skeleton->bss->copy_size = MIN(size, SURE_COPY);
}

int pt_overflow_program_for(const struct pt_overflow_program *program,
                            const struct perf_event_attr *attr)
{
    if (!pt_attr_is_hardware(attr))
        return program->fd;
    return bpf_program__fd(attr->precise_ip ? program->skeleton->progs.on_precise_overflow
                                            : program->skeleton->progs.on_pmu_overflow);
}

bool pt_overflow_program_route(struct pt_overflow_program *program, enum pt_deep_output output,
                               uint32_t cpu, int fd)
{
    int map = program->output_maps[output];

    return !(fd < 0 ? bpf_map_delete_elem(map, &cpu)
                    : bpf_map_update_elem(map, &cpu, &fd, BPF_ANY));
}
#else
/* The probe always fails in such a build, so there is never a program to act on. */
static struct pt_error *load(struct pt_overflow_program *program)
{
    g_assert_not_reached();
}

static void unload(struct pt_overflow_program *program)
{
}

void pt_overflow_program_set_copy_size(struct pt_overflow_program *program, uint32_t size)
{
    g_assert_not_reached();
}

bool pt_overflow_program_route(struct pt_overflow_program *program, enum pt_deep_output output,
                               uint32_t cpu, int fd)
{
    g_assert_not_reached();
}

int pt_overflow_program_for(const struct pt_overflow_program *program,
                            const struct perf_event_attr *attr)
{
    g_assert_not_reached();
}
#endif

/* There, reading user memory can take a lock that the interrupted code holds. An agent's program
 * is reached only through ours, so it is kept out too. */
static struct pt_error *check_kernel(void)
{
    uint64_t version = pt_kernel_version();

    if ((version < PT_LINUX(5, 19, 0) || version >= PT_LINUX(6, 1, 36)) &&
        (version < PT_LINUX(6, 2, 0) || version >= PT_LINUX(6, 3, 10)))
        return NULL;
    return pt_error_advise(
        pt_error_create("on this kernel, a BPF program that reads a stack during a sample can "
                        "freeze the machine"),
        "update it: Linux 6.1.36, 6.3.10 and 6.4 have the fix");
}

void pt_overflow_program_init(struct pt_overflow_program *program)
{
    *program = (struct pt_overflow_program){.fd = -1};
    program->error = pt_bpf_probe() ?: check_kernel() ?: load(program);
    program->overflow.absence = program->error;
}

void pt_overflow_program_deinit(struct pt_overflow_program *program)
{
    unload(program);
    pt_error_destroy(program->error);
}

struct pt_error *pt_overflow_program_probe(void)
{
    g_autofree struct pt_overflow_program *program = g_new(struct pt_overflow_program, 1);

    pt_overflow_program_init(program);
    unload(program);
    return program->error;
}
