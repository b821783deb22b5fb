#include "src/bpf/loader.h"

#include <sys/stat.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCu

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static int log_quietly(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_DEBUG)
        g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, arguments);
    return 0;
}

/* Returns 0 or the errno. */
static int load_empty_program(void)
{
    static const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                                  {.code = BPF_JMP | BPF_EXIT}};
    int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual MIT/GPL", return_zero,
                           G_N_ELEMENTS(return_zero), NULL);

    if (fd < 0)
        return -fd;
    close(fd);
    return 0;
}

static struct pt_error *explain_refusal(int os_errno)
{
    if (os_errno == EPERM && geteuid())
        return pt_error_advise(pt_error_create("BPF needs privileges"),
                               "run as root, or with CAP_BPF and CAP_PERFMON");
    if (os_errno == EPERM)
        return pt_error_advise(pt_error_create("BPF is refused even to root here"),
                               "give the container CAP_BPF and CAP_PERFMON, or run outside it");
    return pt_error_advise(pt_error_from_errno(os_errno, "this kernel loads no BPF programs"),
                           "use a kernel with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
}

struct pt_error *pt_bpf_probe(void)
{
    libbpf_set_print(log_quietly);

    int refusal = load_empty_program();
    if (refusal)
        return explain_refusal(refusal);
    if (access(PT_BPF_KERNEL_TYPES, R_OK))
        return pt_error_advise(pt_error_from_errno(errno, "BPF needs " PT_BPF_KERNEL_TYPES),
                               "use a kernel with CONFIG_DEBUG_INFO_BTF, and mount /sys");
    return NULL;
}
#else
struct pt_error *pt_bpf_probe(void)
{
    return pt_error_advise(pt_error_create("this prof-top was built without BPF"),
                           "install libbpf-dev, clang and bpftool, and build with -Dbpf=enabled");
}
#endif

struct pt_error *pt_bpf_explain(int os_errno, const char *purpose)
{
    return pt_error_advise(
        pt_error_from_errno(os_errno, "the kernel refused the BPF program for %s", purpose),
        "use Linux 5.15 or later; G_MESSAGES_DEBUG=libbpf prints the kernel's reasons");
}

uint32_t pt_bpf_pid_namespace(void)
{
    struct stat own;

    /* A kernel without PID namespaces has no such file. */
    if (stat("/proc/self/ns/pid", &own) || own.st_ino == INITIAL_PID_NAMESPACE)
        return 0;
    return (uint32_t)own.st_ino;
}
