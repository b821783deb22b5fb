/* Services that look into the target. */
#include "src/host/hosted_agent.h"

#include <sys/uio.h>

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

void pt_offer_target_services(struct pt_agent_host *services)
{
    services->read_memory = read_memory;
    services->read_module = read_module;
    services->find_module = find_module;
    services->find_symbol = find_symbol;
    services->find_thread = find_thread;
    services->call_frame = call_frame;
    services->find_variable = find_variable;
}
