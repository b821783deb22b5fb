/* An agent's BPF program that reads a thread at each of its samples, and the processes it serves.
 */
#pragma once

#include <fcntl.h>

#include "src/base/agent.h"
#include "src/bpf/loader.h"

typedef struct pt_error *pt_bpf_reader_loader(int output_fd, int *program_fd, int *vms_fd);

struct pt_bpf_reader {
    struct pt_agent_host *host;
    pt_bpf_reader_loader *load;
    int program_fd; /* these two are -1 unless it is loaded */
    int vms_fd;
    struct pt_error *absence; /* why not, once that has been tried */
    GHashTable *processes;    /* by pid */
};

void pt_bpf_reader_init(struct pt_bpf_reader *reader, struct pt_agent_host *host,
                        pt_bpf_reader_loader *load);
void pt_bpf_reader_deinit(struct pt_bpf_reader *reader);

/* Only the first call tries. */
void pt_bpf_reader_load(struct pt_bpf_reader *reader);

/* Gives the program its @record of @process. The second also has it run for that process. Both are
 * false if it is not loaded. */
bool pt_bpf_reader_update(struct pt_bpf_reader *reader, const struct pt_agent_process *process,
                          const void *record);
bool pt_bpf_reader_add(struct pt_bpf_reader *reader, const struct pt_agent_process *process,
                       const void *record);
void pt_bpf_reader_remove(struct pt_bpf_reader *reader, const struct pt_agent_process *process);

/* Tells the user of the @consequence of a process that could not be added, and why. */
void pt_bpf_reader_explain(const struct pt_bpf_reader *reader, const char *consequence);

/* Defines load_bpf() for the skeleton NAME.skel.h, which has at_overflow(), output and vms. A
 * program holds its maps, so the skeleton can go at once. */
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
