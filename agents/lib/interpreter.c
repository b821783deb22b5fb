#include "agents/lib/interpreter.h"

#include <errno.h>

#include "agents/lib/closed_memory.h"
#include "src/base/clock.h"

#define MOST_MISFITS 16 /* take two seconds, in which a VM that is being set up gets done */
#define CHECK_PAUSE (10 * PT_MILLISECOND)

static bool read_target(void *user, uint64_t address, void *bytes, size_t size)
{
    const struct pt_vm *vm = user;

    errno = 0;
    if (vm->host->read_memory(vm->host, vm->process, address, bytes, size))
        return true;
    for (int i = 0; errno == ESRCH && i < PT_FORK_GENERATIONS && vm->forked_from[i]; i++) {
        struct pt_memory ancestor = pt_memory_of_process(vm->forked_from[i]);

        if (pt_memory_read(&ancestor, address, bytes, size))
            return true;
    }
    return false;
}

struct pt_vm *pt_vm_create(const struct pt_interpreter *interpreter, struct pt_agent_host *host,
                           struct pt_agent_process *process, const struct pt_agent_module *module)
{
    g_autofree struct pt_vm *vm = g_malloc0(interpreter->vm_size);

    *vm = (struct pt_vm){interpreter,         host, process, *module, {read_target, vm},
                         .found_at = pt_now()};
    if (!interpreter->detect(vm))
        return NULL;
    for (size_t i = 0; i < interpreter->layout_count; i++) {
        const void *layout = (const char *)interpreter->layouts + i * interpreter->layout_size;

        if (memcmp(layout, vm->version, sizeof vm->version) == 0)
            vm->layout = layout;
    }
    return g_steal_pointer(&vm);
}

void pt_vm_destroy(struct pt_vm *vm)
{
    if (vm->interpreter->clear)
        vm->interpreter->clear(vm);
    g_clear_pointer(&vm->frame_cache, g_hash_table_unref);
    g_free(vm);
}

static void give_up(struct pt_vm *vm, bool quietly, const char *reason)
{
    const char *name = vm->interpreter->name;
    g_autofree char *text = g_strdup_printf("%s %s are not shown: %s %d.%d %s", name,
                                            pt_interpreter_routines(vm->interpreter), name,
                                            vm->version[0], vm->version[1], reason);

    vm->state = PT_VM_UNREADABLE;
    if (!quietly)
        vm->host->note(vm->host, true, text, vm->interpreter->remedy);
}

void pt_vm_check(struct pt_vm *vm, bool quietly)
{
    uint64_t now = pt_now();

    if (now < vm->next_check)
        return;
    vm->next_check = now + MAX(CHECK_PAUSE, MIN((now - vm->found_at) / 3, PT_SECOND / 4));
    if (!vm->layout) {
        give_up(vm, quietly,
                "has a layout that is unknown here, so it cannot be read from outside");
        return;
    }
    if (!read_target(vm, vm->module.start, &(char){0}, 1)) {
        if (errno != EPERM)
            return;
        vm->state = PT_VM_UNREADABLE;
        if (!quietly)
            pt_tell_of_closed_memory(vm->host);
        return;
    }

    enum pt_layout_fit fit = vm->interpreter->check_layout(vm);
    if (fit == PT_LAYOUT_FITS)
        vm->state = PT_VM_READABLE;
    if (fit == PT_LAYOUT_IS_WRONG || (fit == PT_LAYOUT_MISFITS && ++vm->misfits == MOST_MISFITS))
        give_up(vm, quietly, "was built with another layout than the one known here");
}

bool pt_vm_find_function(const struct pt_vm *vm, const char *name, struct pt_function_range *range)
{
    range->start = vm->host->find_symbol(vm->host, &vm->module, name, &range->size);
    return range->start;
}

pt_agent_frame_id pt_vm_intern(const struct pt_vm *vm, pt_agent_frame_id reserved,
                               struct pt_frame_name name)
{
    g_autofree char *module = name.file && *name.file ? g_path_get_basename(name.file) : NULL;
    struct pt_agent_frame frame = {name.label, .module = module ?: vm->interpreter->id,
                                   .file = name.file, .line = name.line};

    if (!reserved)
        return vm->host->intern_frame(vm->host, &frame);
    vm->host->name_frame(vm->host, reserved, &frame);
    return reserved;
}

pt_agent_frame_id pt_vm_marker(const struct pt_vm *vm, const char *format, ...)
{
    char name[64];
    va_list arguments;

    va_start(arguments, format);
    g_vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return vm->host->intern_frame(vm->host, &(struct pt_agent_frame){.name = name});
}

pt_agent_context_id pt_vm_context(const struct pt_vm *vm, const struct pt_logical_stack *stack)
{
    pt_agent_context_id context = 0;

    if (stack->count && !stack->whole)
        context = vm->host->extend_context(vm->host, 0,
                                           pt_vm_marker(vm, PT_STACK_CUT, vm->interpreter->name));
    for (uint32_t i = stack->count; i-- > 0;)
        context = vm->host->extend_context(vm->host, context, stack->frames[i]);
    return context;
}
