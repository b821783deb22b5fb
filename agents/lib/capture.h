/* Gets a raw stack for each sample: from BPF at that very moment, or else by a late read. */
#pragma once

#include <fcntl.h>

#include "agents/lib/late_read.h"
#include "src/bpf/loader.h"

struct pt_capture {
    struct pt_agent_host *host;
    int program_fd; /* these two are -1 unless BPF is loaded */
    int vms_fd;
    struct pt_error *no_bpf; /* why not, once it has been tried */

    struct pt_late_reader *late;
    uint64_t late_time; /* of the sample that late_stack is for */
    uint32_t late_tid;
    struct pt_raw_stack late_stack;
};

void pt_capture_init(struct pt_capture *capture, struct pt_agent_host *host,
                     const struct pt_interpreter *interpreter);
void pt_capture_deinit(struct pt_capture *capture);

/* Loads the BPF program ahead of its need, if it can. */
void pt_capture_load(struct pt_capture *capture, const struct pt_interpreter *interpreter);

/* If that has been done, has it read @vm, which has a layout but is still booting. */
void pt_capture_add_early(struct pt_capture *capture, struct pt_vm *vm);

/* @vm must be readable. The user is told if its stacks will be approximate. */
void pt_capture_add(struct pt_capture *capture, struct pt_vm *vm);
void pt_capture_remove(struct pt_capture *capture, uint32_t pid);

/* What a reader is told of @vm, which must be readable. */
struct pt_vm_record pt_vm_record_of(const struct pt_vm *vm);

/* Keeps what pt_late_read() has posted, and ignores other messages. */
void pt_capture_take(struct pt_capture *capture, uint32_t tid,
                     const struct pt_agent_message *message);

/* The stack of this walk's sample, which is capture->late_stack if it was read late; or NULL. */
const struct pt_raw_stack *pt_capture_stack(const struct pt_capture *capture,
                                            const struct pt_agent_walk *walk);

/* Defines load_bpf() for the skeleton NAME.skel.h, whose source includes capture.bpf.h. A program
 * holds its maps, so the skeleton can go at once. */
#ifdef PT_HAVE_BPF
#define PT_DEFINE_LOAD_BPF(name, purpose)                                                          \
    static struct pt_error *load_bpf(int output_fd, int *program_fd, int *vms_fd)                  \
    {                                                                                              \
        struct name##_bpf *bpf = NULL;                                                             \
        struct pt_error *error = PT_BPF_OPEN(name, bpf, purpose)                                   \
                                     ?: bpf_map__reuse_fd(bpf->maps.output, output_fd)             \
                                        ? pt_bpf_explain(errno, purpose)                           \
                                        : PT_BPF_LOAD(name, bpf, purpose);                         \
        if (!error) {                                                                              \
            *program_fd = fcntl(bpf_program__fd(bpf->progs.at_overflow), F_DUPFD_CLOEXEC, 0);      \
            *vms_fd = fcntl(bpf_map__fd(bpf->maps.vms), F_DUPFD_CLOEXEC, 0);                       \
        }                                                                                          \
        name##_bpf__destroy(bpf);                                                                  \
        return error;                                                                              \
    }
#else
#define PT_DEFINE_LOAD_BPF(name, purpose)                                                          \
    static struct pt_error *load_bpf(int output_fd, int *program_fd, int *vms_fd)                  \
    {                                                                                              \
        return pt_bpf_probe();                                                                     \
    }
#endif
