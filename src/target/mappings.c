#include "src/target/mappings.h"

#include <xxhash.h>

#include "src/os/procfs.h"
#include "src/target/moved_code.h"

#define MAX_MAPPINGS 131072 /* twice what Linux allows by default */

static void forget_range(const struct pt_target *target, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(target->tasks, event->pid);

    if (process)
        pt_space_forget(&process->space, event->mapping.start,
                        event->mapping.start + event->mapping.length);
}

/* System V's ids, which stand where inodes do, are counted apart from those of the same device. */
static uint64_t identify_shared_memory(const struct pt_mapping_event *mapping)
{
    uint64_t parts[] = {mapping->device_major, mapping->device_minor, mapping->inode,
                        g_str_has_prefix(mapping->path, "/SYSV")};

    if (!mapping->shared || (!mapping->inode && !mapping->device_minor))
        return 0;
    return XXH3_64bits(parts, sizeof(parts)) | 1;
}

/* The kernel reports the first brk before it has moved the break, and so does not call it the heap.
 * Other anonymous memory nearly always adjoins a mapping above it, which spares the look. */
static bool starts_heap(const struct pt_target *target, const struct pt_event *event)
{
    const struct pt_mapping_event *mapping = &event->mapping;
    const struct pt_task_process *process = pt_tasks_find_process(target->tasks, event->pid);
    struct pt_task_stat stat;

    return target->live && process && !mapping->executable &&
           g_str_equal(mapping->path, "//anon") &&
           !pt_space_find(&process->space, mapping->start + mapping->length) &&
           pt_procfs_stat(event->pid, 0, &stat) && stat.heap_start == mapping->start;
}

enum pt_mapping_effect pt_mappings_apply(const struct pt_target *target,
                                         const struct pt_event *event)
{
    if (event->mapping.doubt == PT_DOUBT_ALL) {
        forget_range(target, event);
        return PT_MAPPING_FORGOTTEN;
    }

    struct pt_event named = *event;
    if (starts_heap(target, event))
        named.mapping.path = "[heap]";

    struct pt_module *module = pt_module_set_open(target->modules, &named);
    struct pt_mapping mapping = {.start = event->mapping.start,
                                 .end = event->mapping.start + event->mapping.length,
                                 .bias = pt_module_bias(module, &event->mapping),
                                 .module = module,
                                 .executable = event->mapping.executable,
                                 .shared = identify_shared_memory(&event->mapping),
                                 .shared_bias = event->mapping.start - event->mapping.file_offset};

    if (event->pid == PT_KERNEL_PID)
        return PT_MAPPING_ADDED;

    struct pt_task_process *process = pt_tasks_get(target->tasks, event->pid, 0)->process;
    if (event->mapping.doubt && pt_space_conflicts(&process->space, &mapping)) {
        forget_range(target, event);
        return PT_MAPPING_FORGOTTEN;
    }
    /* Unmapping is not reported, so a full space may hold much that is gone. */
    if (process->space.count >= MAX_MAPPINGS) {
        pt_profile_tell(target->profile,
                        &(struct pt_note){PT_NOTE_WARNING,
                                          "a process has made more than 131,072 mappings: "
                                          "some of its data or code lacks names",
                                          "attach again, to read the mappings that it has now"});
        pt_space_make_room(&process->space);
    }

    bool generated = pt_mapping_is_generated(&mapping) && strcmp(module->name, "[vsyscall]") != 0;
    if (generated && target->live)
        generated = !pt_moved_code_map(target->modules, &process->space, event, &mapping);
    else
        pt_space_map(&process->space, &mapping);
    return generated ? PT_MAPPING_GENERATED : PT_MAPPING_ADDED;
}
