#include "src/process/kernel_code.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/sysfs.h"

#define MAX_FUNCTIONS 256 /* in one BPF program */

static uint64_t inode_of_module(const char *name)
{
    g_autofree char *path = g_strconcat("/sys/module/", name, NULL);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void add_modules(GArray *list)
{
    g_autofree char *text = pt_sysfs_read("/proc", "modules");
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);

    for (char **line = lines; *line; line++) {
        struct pt_kernel_code code = {0};
        uint64_t size;

        if (sscanf(*line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, code.name, &size,
                   &code.range.start) != 3)
            continue;
        code.range.end = code.range.start + size;
        code.id = g_str_hash(code.name);
        code.inode = inode_of_module(code.name);
        g_array_append_val(list, code);
    }
}

/* The kernel refuses a request unless all that it does not use is zero. */
static union bpf_attr *blank(union bpf_attr *request)
{
    return memset(request, 0, sizeof(*request));
}

static int open_program(uint32_t id)
{
    union bpf_attr request;

    blank(&request)->prog_id = id;
    return (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof(request));
}

static void hold(struct pt_kernel_code *code)
{
    int fd = code->is_bpf && !code->hold ? open_program(code->id) : -1;

    if (fd >= 0 && !atomic_compare_exchange_strong(&code->hold, &(int){0}, fd + 1))
        close(fd);
}

static void release(void *code)
{
    int held = atomic_exchange(&((struct pt_kernel_code *)code)->hold, -1);

    if (held > 0)
        close(held - 1);
}

void pt_kernel_code_release(GArray *list)
{
    for (guint i = 0; list && i < list->len; i++)
        release(&g_array_index(list, struct pt_kernel_code, i));
}

static void add_program(GArray *list, uint32_t id)
{
    uint64_t starts[MAX_FUNCTIONS] = {0};
    uint32_t sizes[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.jited_ksyms = (uintptr_t)starts,
                                 .nr_jited_ksyms = MAX_FUNCTIONS,
                                 .jited_func_lens = (uintptr_t)sizes,
                                 .nr_jited_func_lens = MAX_FUNCTIONS};
    union bpf_attr request;
    int fd = open_program(id);

    if (fd < 0)
        return;
    blank(&request)->info.bpf_fd = fd;
    request.info.info_len = sizeof(info);
    request.info.info = (uintptr_t)&info;
    syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request));
    close(fd);
    for (int i = 0; i < MAX_FUNCTIONS && starts[i]; i++)
        g_array_append_vals(
            list, &(struct pt_kernel_code){{starts[i], starts[i] + sizes[i]}, id, .is_bpf = true},
            1);
}

GArray *pt_kernel_code_list(void)
{
    GArray *list = g_array_new(false, false, sizeof(struct pt_kernel_code));
    union bpf_attr request;

    add_modules(list);
    for (blank(&request); syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &request, sizeof(request)) == 0;
         request.start_id = request.next_id)
        add_program(list, request.next_id);
    pt_sort_by_key(list);
    g_array_set_clear_func(list, release);
    return list;
}

struct pt_kernel_code *pt_kernel_code_at(GArray *list, uint64_t address)
{
    struct pt_kernel_code *code = pt_ranges_last_before(list, address);

    return code && address < code->range.end ? code : NULL;
}

bool pt_kernel_code_is_replaced(GArray *list, uint64_t address)
{
    g_autoptr(GArray) present = pt_kernel_code_list();
    const struct pt_kernel_code *now = pt_kernel_code_at(present, address);
    const struct pt_kernel_code *then = pt_kernel_code_at(list, address);

    return now && (!then || now->id != then->id || now->range.start != then->range.start);
}

static bool is_loaded(const struct pt_kernel_code *code)
{
    union bpf_attr request;

    if (!code->is_bpf)
        return inode_of_module(code->name) == code->inode;
    blank(&request)->start_id = code->id - 1;
    return syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &request, sizeof(request)) == 0 &&
           request.next_id == code->id;
}

bool pt_kernel_code_is_gone(GArray *list, uint64_t address, uint64_t time)
{
    struct pt_kernel_code *code = pt_kernel_code_at(list, address);

    if (!code || time <= code->seen_at)
        return false;

    uint64_t now = pt_now();
    if (!code->gone)
        hold(code);
    code->gone = code->gone || !is_loaded(code);
    if (!code->gone)
        code->seen_at = now;
    return code->gone;
}
