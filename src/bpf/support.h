/* What every user of a BPF program needs. PT_HAVE_BPF says whether the build has such programs. */
#pragma once

#include <errno.h>
#include <stdint.h>

#include "src/base/error.h"

/* NULL if tracing programs can be loaded now; otherwise why not, and the remedy. Call it before
 * anything of libbpf's, whose messages it turns into debug messages (G_MESSAGES_DEBUG=libbpf). */
struct pt_error *pt_bpf_probe(void);

/*
 * Loading the skeleton NAME.skel.h takes two steps, between which the caller may set the program's
 * constants and maps. Each gives NULL or an error. Whichever fails, @program may be passed to
 * NAME_bpf__destroy() if it started as NULL.
 */
#define PT_BPF_OPEN(name, program, purpose)                                                        \
    (pt_bpf_probe() ?: ((program) = name##_bpf__open()) ? NULL : pt_bpf_explain(errno, purpose))
#define PT_BPF_LOAD(name, program, purpose)                                                        \
    ((program)->rodata->pt_pid_namespace = pt_bpf_pid_namespace(),                                 \
     name##_bpf__load(program) ? pt_bpf_explain(errno, purpose) : NULL)

/* Why the program for @purpose, such as "futex activity", failed to load or attach. */
struct pt_error *pt_bpf_explain(int os_errno, const char *purpose);

/* For a program's rodata->pt_pid_namespace, to be set between opening and loading it. */
uint32_t pt_bpf_pid_namespace(void);
