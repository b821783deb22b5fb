#include "agents/python/thread_names.h"

#include "agents/lib/own_tids.h"
#include "src/base/clock.h"

#define SHORTEST_PAUSE (100 * PT_MILLISECOND)
#define LONGEST_PAUSE (5 * PT_SECOND)
#define PAUSE_PER_COST 1000

struct pt_python_thread_names {
    struct pt_python_key threading, active, name;
    struct pt_own_tids tids;
    uint64_t next_look;
    uint64_t previous_cost;
};

void pt_python_thread_names_destroy(struct pt_python_thread_names *names)
{
    pt_own_tids_clear(&names->tids);
    g_free(names);
}

/* threading._active of the main interpreter, which leads from a thread's pthread_t to its object.
 */
static uint64_t find_running_threads(struct pt_python_vm *vm)
{
    const struct pt_python_heap *heap = &vm->heap;
    g_autoptr(GArray) interpreters = pt_python_interpreters(heap, vm->base.address);

    if (!interpreters->len)
        return 0;

    uint64_t main = g_array_index(interpreters, uint64_t, interpreters->len - 1);
    uint64_t modules = pt_python_word(heap, main + vm->layout.interpreter_modules);
    uint64_t module = pt_python_lookup(heap, modules, &vm->thread_names->threading);
    return pt_python_attribute(heap, module, &vm->thread_names->active);
}

/* Such a number is its own hash. */
static void name_thread(struct pt_python_vm *vm, const struct pt_python_item *item, uint64_t now)
{
    struct pt_agent_host *host = vm->base.host;
    uint32_t tid =
        pt_own_tids_find(&vm->thread_names->tids, pt_python_own_tid(&vm->heap, item->hash), now);
    struct pt_agent_thread *thread = tid ? host->find_thread(host, vm->base.process, tid) : NULL;

    if (!thread)
        return;

    g_autofree char *name = pt_python_string(
        &vm->heap, pt_python_attribute(&vm->heap, item->value, &vm->thread_names->name));
    /* Python makes up such a name for a thread that it did not start, which has its own. */
    if (name && *name && !g_str_has_prefix(name, "Dummy-"))
        host->name_thread(host, thread, name);
}

void pt_python_name_threads(struct pt_python_vm *vm)
{
    struct pt_python_thread_names *names = vm->thread_names;
    uint64_t now = pt_now();

    if (!names) {
        names = vm->thread_names = g_new(struct pt_python_thread_names, 1);
        *names = (struct pt_python_thread_names){{.text = "threading"},
                                                 {.text = "_active"},
                                                 {.text = "_name"},
                                                 .tids.pid = vm->base.process->pid};
    }
    if (now < names->next_look)
        return;

    uint64_t began = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) items = pt_python_items(&vm->heap, find_running_threads(vm));
    for (uint32_t i = 0; i < items->len; i++) {
        if (g_array_index(items, struct pt_python_item, i).value)
            name_thread(vm, &g_array_index(items, struct pt_python_item, i), now);
    }

    /* One costly look, such as the first, is no reason to slow down. */
    uint64_t cost = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    uint64_t pause = MIN(cost, names->previous_cost) * PAUSE_PER_COST;
    names->next_look = now + CLAMP(pause, SHORTEST_PAUSE, LONGEST_PAUSE);
    names->previous_cost = cost;
}
