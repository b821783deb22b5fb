#include "src/host/hosted_agent.h"

_Thread_local uint32_t pt_host_worker_index;

struct pt_agent_module pt_hosted_module(const struct pt_mapping *mapping)
{
    struct pt_module *module = mapping->module;

    return (struct pt_agent_module){.name = module->name,
                                    .path = module->path,
                                    .build_id = module->build_id,
                                    .anonymous = module->kind == PT_MODULE_ANONYMOUS,
                                    .start = mapping->start,
                                    .end = mapping->end,
                                    .bias = mapping->bias,
                                    .handle = module};
}

void pt_host_show_module(struct pt_host *host, struct pt_task_process *process,
                         const struct pt_mapping *mapping)
{
    struct pt_agent_module module = pt_hosted_module(mapping);

    FOR_EACH_AGENT (hosted, host, module)
        hosted->agent->module(hosted->self, &process->handles[hosted->index].shown, &module,
                              host->time);
}

void pt_host_introduce_process(struct pt_host *host, struct pt_task_process *process,
                               const struct pt_task_process *parent)
{
    process->handles = g_new0(struct pt_process_handle, host->count);
    for (uint32_t i = 0; i < host->count; i++) {
        process->handles[i].shown.pid = process->pid;
        process->handles[i].process = process;
        pt_space_init(&process->handles[i].claims);
    }
    FOR_EACH_AGENT (hosted, host, process_start) {
        struct pt_agent_process *shown = &process->handles[hosted->index].shown;

        shown->parent = parent && parent->handles ? &parent->handles[hosted->index].shown : NULL;
        hosted->agent->process_start(hosted->self, shown, host->time);
        shown->parent = NULL;
    }
    for (size_t i = 0; i < process->space.count; i++) {
        if (process->space.mappings[i].executable)
            pt_host_show_module(host, process, &process->space.mappings[i]);
    }
}

void pt_host_introduce_thread(struct pt_host *host, struct pt_task *task)
{
    if (!task->process->handles)
        pt_host_introduce_process(host, task->process, NULL);
    if (task->handles)
        return;

    task->handles = g_new0(struct pt_thread_handle, host->count);
    for (uint32_t i = 0; i < host->count; i++) {
        task->handles[i].shown.tid = task->tid;
        task->handles[i].shown.process = &task->process->handles[i].shown;
        task->handles[i].task = task;
    }
    FOR_EACH_AGENT (hosted, host, thread_start) {
        if (task->tid)
            hosted->agent->thread_start(hosted->self, &task->handles[hosted->index].shown,
                                        host->time);
    }
}

struct pt_agent_thread *pt_hosted_thread(struct pt_hosted_agent *hosted, struct pt_task *task)
{
    if (!task->handles)
        pt_host_introduce_thread(hosted->host, task);
    return &task->handles[hosted->index].shown;
}

bool pt_hosted_has_row(struct pt_hosted_agent *hosted, enum pt_table table, uint32_t id)
{
    struct pt_profile *profile = hosted->host->target->profile;
    uint32_t *count = &pt_host_own_worker(hosted->host)->row_counts[table];

    if (id < *count)
        return true;
    pt_profile_lock(profile);
    *count = pt_profile_count(profile, table);
    pt_profile_unlock(profile);
    if (id >= *count)
        hosted->services.fail(&hosted->services, "it used an id that it was not given", NULL);
    return id < *count;
}

pt_agent_context_id pt_host_show_context(const struct pt_host *host, uint32_t context)
{
    return pt_context_ids_keep(host->context_ids, context);
}

bool pt_hosted_take_context(struct pt_hosted_agent *hosted, pt_agent_context_id id,
                            uint32_t *context)
{
    *context = pt_context_ids_find(hosted->host->context_ids, id);
    return pt_hosted_has_row(hosted, PT_TABLE_CONTEXTS, *context);
}
