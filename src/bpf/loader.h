/* Loads BPF programs and explains refusals. PT_HAVE_BPF says whether the build has any. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/base/error.h"

#define PT_BPF_KERNEL_TYPES "/sys/kernel/btf/vmlinux"

/* NULL if tracing programs can be loaded now; otherwise why not, and the remedy. Call it before
 * anything of libbpf's, whose messages it turns into debug messages (G_MESSAGES_DEBUG=libbpf). */
struct pt_error *pt_bpf_probe(void);

/*
 * Loading the skeleton NAME.skel.h takes two steps, between which the caller may set the program's
 * constants and maps. A thread takes both before it opens another. Each gives NULL or an error.
 * Whichever fails, @program may be passed to NAME_bpf__destroy() if it started as NULL.
 */
#define PT_BPF_OPEN(name, program, purpose)                                                        \
    (pt_bpf_probe()                                                                                \
         ?: ((program) = name##_bpf__open_opts(pt_bpf_open_options()))                             \
            ? NULL                                                                                 \
            : pt_bpf_explain(errno, purpose))
#define PT_BPF_LOAD(name, program, purpose)                                                        \
    ((program)->rodata->pt_pid_namespace = pt_bpf_pid_namespace(),                                 \
     pt_bpf_load((program)->skeleton) ? NULL : pt_bpf_explain(errno, purpose))

/* For those two macros. pt_bpf_load() sets errno if it fails. */
struct bpf_object_skeleton;
const struct bpf_object_open_opts *pt_bpf_open_options(void);
bool pt_bpf_load(struct bpf_object_skeleton *skeleton);

/* Why the program for @purpose, such as "futex activity", failed to load or attach. */
struct pt_error *pt_bpf_explain(int os_errno, const char *purpose);

/* The inode of our PID namespace, or 0 if that is the first. */
uint32_t pt_bpf_pid_namespace(void);
