/* Services that look into the target. */
#include "src/host/hosted_agent.h"

#include <sys/uio.h>

#include "src/target/wall_time.h"

#define MAX_THREAD_NAME 1024

static bool read_memory(struct pt_agent_host *services, const struct pt_agent_process *process,
                        uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size};
    struct iovec theirs = {(void *)address, size};

    return services->live &&
           process_vm_readv((pid_t)process->pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static bool read_module(struct pt_agent_host *services, const struct pt_agent_module *module,
                        uint64_t address, void *bytes, size_t size)
{
    return pt_module_read(module->handle, address - module->bias, bytes, size);
}

static bool find_module(struct pt_agent_host *services, const struct pt_agent_process *process,
                        uint64_t address, struct pt_agent_module *module)
{
    const struct pt_mapping *mapping = pt_space_find(&pt_process_of(process)->space, address);

    if (!mapping || !mapping->executable)
        return false;
    *module = pt_hosted_module(mapping);
    return true;
}

static uint64_t find_symbol(struct pt_agent_host *services, const struct pt_agent_module *module,
                            const char *name, uint64_t *size)
{
    uint64_t elf_addr;

    if (!pt_module_find_symbol(module->handle, name, &elf_addr, size))
        return 0;
    return elf_addr + module->bias;
}

static const char *symbol_at(struct pt_agent_host *services, const struct pt_agent_module *module,
                             uint64_t address)
{
    return pt_module_symbol_at(module->handle, address - module->bias);
}

static struct pt_agent_thread *find_thread(struct pt_agent_host *services,
                                           struct pt_agent_process *process, uint32_t tid)
{
    struct pt_task *task =
        pt_tasks_find_in(pt_target_of(services)->tasks, pt_process_of(process), tid);

    return task ? pt_hosted_thread(pt_hosted_of(services), task) : NULL;
}

static const char *find_variable(struct pt_agent_host *services,
                                 const struct pt_agent_process *process, uint64_t address)
{
    struct pt_host *host = pt_hosted_of(services)->host;

    g_free(host->variable);
    return host->variable = pt_locations_variable(&pt_process_of(process)->space, address);
}

static pt_agent_frame_id call_frame(struct pt_agent_host *services,
                                    const struct pt_agent_process *process, uint64_t return_address,
                                    uint64_t sp, uint64_t frame_pointer, uint64_t *callers_sp)
{
    struct pt_cursor cursor = {0};

    pt_cursor_move(&cursor, return_address, sp);
    pt_cursor_set_frame_pointer(&cursor, frame_pointer);
    return pt_walker_locate(pt_hosted_of(services)->host->walker, &pt_process_of(process)->space,
                            &cursor, callers_sp);
}

static void name_thread(struct pt_agent_host *services, struct pt_agent_thread *thread,
                        const char *name)
{
    struct pt_host *host = pt_hosted_of(services)->host;
    struct pt_task *task = pt_task_of(thread);
    bool has_full_name = task->name_origin == PT_NAME_FULL;

    if (!thread->tid || !name || !*name ||
        (has_full_name && !strncmp(task->name, name, MAX_THREAD_NAME)))
        return;

    g_autofree char *bounded = g_strndup(name, MAX_THREAD_NAME);
    struct pt_event rename = {
        .kind = PT_EVENT_NAME, .time = host->time, .pid = thread->process->pid, .tid = thread->tid};
    pthread_mutex_lock(&host->naming);
    if (has_full_name)
        pt_wall_time_before_rename(host->target->wall_time, &rename);
    pt_task_set_full_name(host->target->tasks, task, bounded, host->time);
    pthread_mutex_unlock(&host->naming);
}

static void set_main_thread(struct pt_agent_host *services, struct pt_agent_thread *thread)
{
    pt_process_of(thread->process)->main_tid = thread->tid;
}

static void set_pausing_thread(struct pt_agent_host *services, struct pt_agent_process *shown,
                               const char *name)
{
    struct pt_task_process *process = pt_process_of(shown);

    g_strlcpy(process->pausing_name, name, sizeof(process->pausing_name));
}

void pt_offer_target_services(struct pt_agent_host *services)
{
    services->read_memory = read_memory;
    services->read_module = read_module;
    services->find_module = find_module;
    services->find_symbol = find_symbol;
    services->symbol_at = symbol_at;
    services->find_thread = find_thread;
    services->call_frame = call_frame;
    services->find_variable = find_variable;
    services->name_thread = name_thread;
    services->set_main_thread = set_main_thread;
    services->set_pausing_thread = set_pausing_thread;
}
