#include "src/target/mappings.h"

#include "src/target/moved_code.h"

#define MAX_MAPPINGS 131072 /* twice what Linux allows by default */

static void forget_range(const struct pt_parts *parts, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(parts->tasks, event->pid);

    if (process)
        pt_space_forget(&process->space, event->mapping.start,
                        event->mapping.start + event->mapping.length);
}

bool pt_mappings_take(const struct pt_parts *parts, const struct pt_event *event)
{
    if (event->mapping.doubt == PT_DOUBT_ALL) {
        forget_range(parts, event);
        return false;
    }

    struct pt_module *module = pt_module_set_open(parts->modules, event);
    struct pt_mapping mapping = {.start = event->mapping.start,
                                 .end = event->mapping.start + event->mapping.length,
                                 .bias = pt_module_bias(module, &event->mapping),
                                 .module = module,
                                 .executable = event->mapping.executable};

    if (event->pid == PT_KERNEL_PID)
        return true;

    struct pt_task_process *process = pt_tasks_get(parts->tasks, event->pid, 0)->process;
    if (event->mapping.doubt && pt_space_conflicts(&process->space, &mapping)) {
        forget_range(parts, event);
        return false;
    }
    /* Unmapping is not reported, so a full space may hold much that is gone. */
    if (process->space.count >= MAX_MAPPINGS) {
        pt_profile_tell(parts->profile,
                        &(struct pt_note){PT_NOTE_WARNING,
                                          "a process has made more than 131,072 mappings: "
                                          "some of its data or code lacks names",
                                          "attach again, to read the mappings that it has now"});
        pt_space_make_room(&process->space);
    }

    bool generated = pt_mapping_is_generated(&mapping) && strcmp(module->name, "[vsyscall]") != 0;
    if (generated && parts->live)
        generated = !pt_moved_code_map(parts->modules, &process->space, event, &mapping);
    else
        pt_space_map(&process->space, &mapping);
    if (generated)
        pt_parts_code_table(parts, process);
    return true;
}

void pt_mappings_follow_task(const struct pt_parts *parts, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(parts->tasks, event->pid);
    const struct pt_task_process *parent =
        event->kind == PT_EVENT_FORK ? pt_tasks_find_process(parts->tasks, event->fork.parent_pid)
                                     : NULL;

    if (process && event->kind == PT_EVENT_EXEC)
        g_clear_pointer(&process->code, pt_code_table_destroy);
    else if (process && parent && parent->code)
        pt_parts_code_table(parts, process);
}
