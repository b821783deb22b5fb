/* The kind of file that a blocked system call waits for. It is found in the kernel, since a program
 * may have closed the descriptor, or ended, before prof-top could look. */
#pragma once

#include <asm/unistd.h>
#include <linux/magic.h>

#include "agents/pthread/futex/registers.bpf.h"

#ifndef __NR_poll
#define __NR_poll __NR_ppoll
#endif

struct super_block {
    unsigned long s_magic;
} PT_KERNEL_TYPE;

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
} PT_KERNEL_TYPE;

struct file___awaited {
    struct inode *f_inode;
} PT_KERNEL_TYPE;

struct fdtable {
    unsigned int max_fds;
    struct file___awaited **fd;
} PT_KERNEL_TYPE;

struct files_struct {
    struct fdtable *fdt;
} PT_KERNEL_TYPE;

struct task_struct___files {
    struct files_struct *files;
} PT_KERNEL_TYPE;

/* 0 for what is no file, such as an eventfd. */
static __always_inline __u32 mode_of(struct task_struct *task, __u32 descriptor)
{
    struct task_struct___files *owner = (void *)task;
    struct fdtable *table = BPF_CORE_READ(owner, files, fdt);
    struct file___awaited *file = NULL;

    if (descriptor >= BPF_CORE_READ(table, max_fds))
        return 0;
    bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);

    struct inode *inode = BPF_CORE_READ(file, f_inode);
    return BPF_CORE_READ(inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC
               ? 0
               : BPF_CORE_READ(inode, i_mode);
}

static __always_inline __u32 mode_for_call(struct task_struct *task, __s32 number, __u64 first,
                                           __u64 second, __u64 third)
{
    __u32 descriptor;

    if (number == __NR_read || number == __NR_readv || number == __NR_write ||
        number == __NR_writev || number == __NR_sendfile)
        return mode_of(task, first);
    if ((number != __NR_poll && number != __NR_ppoll) || (__u32)second != 1 ||
        (__u64)task != bpf_get_current_task() ||
        bpf_probe_read_user(&descriptor, sizeof(descriptor), (void *)first))
        return 0;
    return mode_of(task, descriptor);
}

static __always_inline __u32 awaited_mode(struct task_struct *task,
                                          const struct pt_user_registers *registers)
{
    return mode_for_call(task, call_number(registers), ARGUMENTS(registers));
}
