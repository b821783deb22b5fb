/* The least that an interpreter's agent needs, for the two versions of toy.c. */
#include "agents/lib/interpreter_agent.h"
#include "tests/agents/lib/toy_stack.h"

#ifdef PT_HAVE_BPF
#include "tests/agents/lib/toy_stack.skel.h"
#endif

static const struct toy_layout layouts[] = {{{1, 0}, 0, 8, 16}, {{2, 0}, 8, 16, 0}};

static bool detect(struct pt_vm *vm)
{
    struct pt_agent_host *host = vm->host;

    return g_str_has_prefix(vm->module.name, "toy") &&
           pt_vm_find_function(vm, "toy_run", &vm->entry_function) &&
           host->read_module(host, &vm->module,
                             host->find_symbol(host, &vm->module, "toy_version", NULL), vm->version,
                             sizeof vm->version);
}

static enum pt_layout_fit check_layout(struct pt_vm *vm)
{
    vm->address = vm->host->find_symbol(vm->host, &vm->module, "toy_innermost", NULL);
    return vm->address ? PT_LAYOUT_FITS : PT_LAYOUT_IS_WRONG;
}

static bool name_frame(struct pt_vm *vm, const struct pt_raw_frame *frame, bool may_be_torn,
                       struct pt_frame_name *name)
{
    struct pt_memory_text label;

    if (!pt_memory_read_text(&vm->memory, frame->code, &label))
        return false;
    name->label = g_strdup(label.text);
    return true;
}

PT_DEFINE_LOAD_BPF(toy_stack, "Toy stacks")

static const struct pt_interpreter toy = {
    .name = "Toy",
    .id = "toy",
    .vm_size = sizeof(struct pt_vm),
    .layouts = layouts,
    .layout_count = G_N_ELEMENTS(layouts),
    .layout_size = sizeof(*layouts),
    .detect = detect,
    .check_layout = check_layout,
    .read_stack = read_stack,
    .stamp_frame = stamp_frame,
    .load_bpf = load_bpf,
    .name_frame = name_frame,
};

static void *start(struct pt_agent_host *host)
{
    return pt_interpreter_start(&toy, host, sizeof(struct pt_interpreter_agent));
}

const struct pt_agent pt_agent = {
    .version = PT_AGENT_VERSION,
    .name = "toy",
    .start = start,
    .finish = pt_interpreter_finish,
    .process_exec = pt_interpreter_process_exec,
    .process_end = pt_interpreter_process_end,
    .module = pt_interpreter_module,
    .after_batch = pt_interpreter_after_batch,
    .step = pt_interpreter_step,
    .walk_end = pt_interpreter_walk_end,
    .message = pt_interpreter_message,
    .glance = pt_interpreter_glance,
};
