/* Tells of the target's threads, names and mappings. The kernel's own records of these need an
 * event for each thread and CPU, or else cover every process on the machine. */
#pragma once

#include "counters/perf/filter/followed.bpf.h"

#define EXECUTABLE 0x4 /* VM_EXEC */
#define MAY_SHARE 0x80 /* VM_MAYSHARE */
#define MOST_PATH_STEPS PT_SIDE_BAND_PATH

struct qstr {
    const char *name;
} PT_KERNEL_TYPE;

struct hlist_bl_node {
    void *pprev;
} PT_KERNEL_TYPE;

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
} PT_KERNEL_TYPE;

struct vfsmount {
    struct dentry *mnt_root;
} PT_KERNEL_TYPE;

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
} PT_KERNEL_TYPE;

struct path___mapped {
    struct vfsmount *mnt;
    struct dentry *dentry;
} PT_KERNEL_TYPE;

struct super_block___mapped {
    __u32 s_dev;
} PT_KERNEL_TYPE;

struct inode___mapped {
    unsigned long i_ino;
    struct super_block___mapped *i_sb;
} PT_KERNEL_TYPE;

struct file___mapped {
    struct path___mapped f_path;
    struct inode___mapped *f_inode;
} PT_KERNEL_TYPE;

struct fs_struct {
    struct path___mapped root;
} PT_KERNEL_TYPE;

struct vm_operations_struct {
    const char *(*name)(void *);
} PT_KERNEL_TYPE;

struct vm_special_mapping {
    const char *name;
} PT_KERNEL_TYPE;

struct vm_area_struct___mapped {
    unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
    struct file___mapped *vm_file;
    const struct vm_operations_struct *vm_ops;
    void *vm_private_data;
} PT_KERNEL_TYPE;

struct task_struct___mapped {
    unsigned int in_execve : 1;
    struct fs_struct *fs;
} PT_KERNEL_TYPE;

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} side_band SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct pt_side_band_mapping);
} mapping_records SEC(".maps");

static __always_inline struct pt_side_band_task about(struct task_struct *task,
                                                      enum pt_side_band_kind kind)
{
    return (struct pt_side_band_task){kind, pt_task_pid(task), pt_task_tid(task)};
}

static __always_inline void send(void *context, void *record, __u64 size)
{
    bpf_perf_event_output(context, &side_band, BPF_F_CURRENT_CPU, record, size);
}

static __always_inline void send_birth(void *context, struct task_struct *child,
                                       struct task_struct *parent)
{
    struct pt_side_band_task record = about(child, PT_SIDE_BAND_FORK);

    record.parent_pid = pt_task_pid(parent);
    record.parent_tid = pt_task_tid(parent);
    send(context, &record, sizeof(record));
}

/* An exec takes its new name after it has dropped the old mappings, and before it makes any. */
PT_TRACEPOINT(task_rename)
int on_rename(__u64 *arguments)
{
    struct task_struct___mapped *task = (void *)arguments[0];
    struct pt_side_band_task record = about((void *)task, PT_SIDE_BAND_NAME);

    if (!is_followed(record.pid))
        return 0;
    if (record.tid == pt_task_tid(pt_current_task()) &&
        BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        record.kind = PT_SIDE_BAND_EXEC;
    bpf_probe_read_kernel_str(record.name, sizeof(record.name), (void *)arguments[1]);
    send(arguments, &record, sizeof(record));
    return 0;
}

PT_TRACEPOINT(sched_process_exit)
int on_task_exit(__u64 *arguments)
{
    struct pt_side_band_task record = about((void *)arguments[0], PT_SIDE_BAND_EXIT);

    if (is_followed(record.pid))
        send(arguments, &record, sizeof(record));
    return 0;
}

struct path_walk {
    struct pt_side_band_mapping *record;
    struct dentry *entry, *root_entry;
    struct vfsmount *mount, *root_mount;
};

static __always_inline bool add_name(struct pt_side_band_mapping *record, const char *name)
{
    __u64 used = record->names_size;

    if (used >= PT_SIDE_BAND_PATH)
        return false;

    long size = bpf_probe_read_kernel_str(&record->names[used], PT_SIDE_BAND_NAME_SIZE, name);
    if (size > 0)
        record->names_size += size;
    return size > 0;
}

/* One step towards the thread's root: to a folder, or out of a mount. */
static long step_up(__u32 index, struct path_walk *walk)
{
    struct dentry *entry = walk->entry, *folder = BPF_CORE_READ(entry, d_parent);
    struct vfsmount *inner = walk->mount;
    __u64 offset = bpf_core_field_offset(struct mount, mnt);

    if (entry == walk->root_entry && inner == walk->root_mount)
        return walk->record->whole = true;
    if (entry == BPF_CORE_READ(inner, mnt_root)) {
        struct mount *mount = (void *)inner - offset, *outer = BPF_CORE_READ(mount, mnt_parent);

        walk->entry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = (void *)outer + offset;
        return walk->record->whole = outer == mount;
    }
    if (!add_name(walk->record, BPF_CORE_READ(entry, d_name.name)))
        return true;
    walk->entry = folder;
    /* A file of memory, such as memfd_create's, is in no folder. */
    return walk->record->whole = folder == entry;
}

static __always_inline void describe_file(struct pt_side_band_mapping *record,
                                          struct file___mapped *file)
{
    struct task_struct___mapped *task = (void *)pt_current_task();
    struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
    struct path_walk walk = {record, entry, BPF_CORE_READ(task, fs, root.dentry),
                             BPF_CORE_READ(file, f_path.mnt), BPF_CORE_READ(task, fs, root.mnt)};

    record->is_file = true;
    record->device = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
    record->inode = BPF_CORE_READ(file, f_inode, i_ino);
    record->deleted = !BPF_CORE_READ(entry, d_hash.pprev);
    bpf_loop(MOST_PATH_STEPS, step_up, &walk, 0);
}

static __always_inline int send_mapping(void *context, struct vm_area_struct___mapped *area)
{
    __u64 flags = BPF_CORE_READ(area, vm_flags);
    if (!(flags & EXECUTABLE))
        return 0;

    struct pt_side_band_task task = about(pt_current_task(), PT_SIDE_BAND_MAPPING);
    struct pt_side_band_mapping *record = bpf_map_lookup_elem(&mapping_records, &(__u32){0});
    if (!record || !is_followed(task.pid))
        return 0;

    struct file___mapped *file = BPF_CORE_READ(area, vm_file);
    struct vm_special_mapping *special = BPF_CORE_READ(area, vm_private_data);
    __builtin_memset(record, 0, __builtin_offsetof(struct pt_side_band_mapping, names));
    record->task = task;
    record->start = BPF_CORE_READ(area, vm_start);
    record->end = BPF_CORE_READ(area, vm_end);
    record->first_page = BPF_CORE_READ(area, vm_pgoff);
    record->shared = !!(flags & MAY_SHARE);
    if (file)
        describe_file(record, file);
    else if (special && BPF_CORE_READ(area, vm_ops, name))
        add_name(record, BPF_CORE_READ(special, name));

    __u64 size = __builtin_offsetof(struct pt_side_band_mapping, names) + record->names_size;
    asm volatile("" : "+r"(size)); /* the verifier must see this very register bounded */
    if (size <= sizeof(*record))
        send(context, record, size);
    return 0;
}

/* The kernel calls this function wherever it would write a record of a mapping. */
SEC("kprobe/perf_event_mmap")
int on_mapping(struct pt_user_registers *registers)
{
#if defined(__TARGET_ARCH_x86)
    return send_mapping(registers, (void *)registers->di);
#else
    return send_mapping(registers, (void *)registers->x[0]);
#endif
}
