#include "agents/ruby/thread_names.h"

#include "agents/ruby/threads.h"
#include "src/base/clock.h"

#define PAUSE_PER_THREAD (2 * PT_MILLISECOND)

static void name_thread(void *user, const struct pt_ruby_thread *thread)
{
    struct pt_ruby_vm *vm = user;
    struct pt_agent_host *host = vm->base.host;
    struct pt_agent_process *process = vm->base.process;
    g_autofree char *name = thread->shares_native ? NULL : pt_ruby_string(&vm->heap, thread->name);

    if (!name || !*name)
        return;

    uint32_t tid = pt_own_tids_find(&vm->tids, pt_ruby_own_tid(&vm->heap, thread), pt_now());
    if (!tid && pt_ruby_is_main_thread(&vm->heap, thread))
        tid = process->pid;

    struct pt_agent_thread *named = tid ? host->find_thread(host, process, tid) : NULL;
    if (named)
        host->name_thread(host, named, name);
}

void pt_ruby_name_threads(struct pt_ruby_vm *vm)
{
    uint64_t now = pt_now();
    /* Not the VM's own memory, which after its end may be its parent's. */
    struct pt_memory memory = pt_memory_of_process(vm->base.process->pid);
    struct pt_ruby_heap heap = vm->heap;

    if (now < vm->next_naming)
        return;
    heap.memory = &memory;
    vm->tids.pid = vm->base.process->pid;
    vm->next_naming = now + PAUSE_PER_THREAD * pt_ruby_each_thread(&heap, name_thread, vm);
}
