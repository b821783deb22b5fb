#include "agents/ruby/vm.h"

#include <errno.h>

#include "src/base/clock.h"

#define MOST_MISFITS 16 /* take two seconds, in which a VM that is being set up gets done */
#define CHECK_PAUSE (10 * PT_MILLISECOND)
#define REMEDY_LAUNCH "launch it with: prof-top --agent ruby -- COMMAND"

static bool read_target(void *user, uint64_t address, void *bytes, size_t size)
{
    const struct pt_ruby_vm *vm = user;

    return vm->host->read_memory(vm->host, vm->process, address, bytes, size);
}

struct pt_ruby_vm *pt_ruby_vm_create(struct pt_agent_host *host, struct pt_agent_process *process,
                                     const struct pt_agent_module *module)
{
    struct pt_ruby_vm vm = {host, process, *module, .found_at = pt_now()};

    /* The name comes first, so that no other library has its symbols read for this. */
    if (!g_str_has_prefix(module->name, "libruby") && !g_str_has_prefix(module->name, "ruby"))
        return NULL;

    uint64_t version = host->find_symbol(host, module, "ruby_api_version", NULL);
    if (!version || !host->read_module(host, module, version, vm.version, sizeof vm.version))
        return NULL;
    vm.interpreter = host->find_symbol(host, module, "rb_vm_exec", &vm.interpreter_size)
                         ?: host->find_symbol(host, module, "vm_exec", &vm.interpreter_size);

    vm.fiber_entry = host->find_symbol(host, module, "fiber_entry", &vm.fiber_entry_size);

    struct pt_ruby_vm *made = g_memdup2(&vm, sizeof vm);
    made->heap = (struct pt_ruby_heap){pt_ruby_layout_find(vm.version[0], vm.version[1]),
                                       read_target, made, 0};
    return made;
}

static void give_up(struct pt_ruby_vm *vm, bool quietly, const char *reason, const char *remedy)
{
    g_autofree char *text = g_strdup_printf("Ruby methods are not shown: Ruby %d.%d %s",
                                            vm->version[0], vm->version[1], reason);

    vm->standing = PT_RUBY_UNREADABLE;
    if (!quietly)
        vm->host->note(vm->host, true, text, remedy);
}

void pt_ruby_vm_verify(struct pt_ruby_vm *vm, bool quietly)
{
    struct pt_agent_host *host = vm->host;
    struct pt_ruby_heap *heap = &vm->heap;
    uint64_t now = pt_now();

    if (now < vm->next_check)
        return;
    vm->next_check = now + MAX(CHECK_PAUSE, MIN((now - vm->found_at) / 3, PT_SECOND / 4));
    if (!heap->layout) {
        give_up(vm, quietly, "has a layout that is unknown here, so it cannot be read from outside",
                REMEDY_LAUNCH);
        return;
    }

    uint64_t pointer = host->find_symbol(host, &vm->module, "ruby_current_vm_ptr", NULL);
    uint64_t object = host->find_symbol(host, &vm->module, "rb_cObject", NULL);
    vm->object_class = pt_ruby_word(heap, object);

    bool reachable = read_target(vm, pointer ?: vm->module.start, &vm->address, sizeof vm->address);
    if (reachable && pointer && vm->address &&
        (heap->symbols || pt_ruby_find_symbols(heap, pointer)) &&
        pt_ruby_layout_fits(heap, vm->address, vm->object_class))
        vm->standing = PT_RUBY_READABLE;
    else if (!reachable && errno == EPERM)
        give_up(vm, quietly, "does not let us read its memory",
                "run as root, or: sudo sysctl kernel.yama.ptrace_scope=0");
    else if (reachable && (!pointer || (vm->address && ++vm->misfits == MOST_MISFITS)))
        give_up(vm, quietly, "was built with another layout than the one known here",
                REMEDY_LAUNCH);
}

pt_agent_frame_id pt_ruby_intern(struct pt_agent_host *host, pt_agent_frame_id reserved,
                                 const char *label, const char *file, uint32_t line)
{
    g_autofree char *module = file && *file ? g_path_get_basename(file) : NULL;
    struct pt_agent_frame frame = {
        .name = label, .module = module ?: PT_RUBY_MODULE, .file = file, .line = line};

    if (!reserved)
        return host->intern_frame(host, &frame);
    host->name_frame(host, reserved, &frame);
    return reserved;
}

pt_agent_frame_id pt_ruby_marker(struct pt_agent_host *host, const char *name)
{
    return host->intern_frame(host, &(struct pt_agent_frame){.name = name});
}
