#include "agents/ruby/vm.h"

#include "agents/lib/block_stacks.h"
#include "agents/ruby/callees.h"
#include "agents/ruby/extension_stacks.h"
#include "agents/ruby/fit.h"
#include "agents/ruby/names.h"
#include "agents/ruby/native_frames.h"
#include "agents/ruby/read_stack.h"

#ifdef PT_HAVE_BPF
#include "agents/ruby/blocks.skel.h"
#include "agents/ruby/stack.skel.h"
#endif

static const struct pt_ruby_layout layouts[] = {
#ifdef __x86_64__
#include "agents/ruby/layouts/3.1-x86_64.inc"
#include "agents/ruby/layouts/3.2-x86_64.inc"
#include "agents/ruby/layouts/3.3-x86_64.inc"
#include "agents/ruby/layouts/3.4-x86_64.inc"
#include "agents/ruby/layouts/4.0-x86_64.inc"
#else
#include "agents/ruby/layouts/3.1-aarch64.inc"
#include "agents/ruby/layouts/3.2-aarch64.inc"
#include "agents/ruby/layouts/3.3-aarch64.inc"
#include "agents/ruby/layouts/3.4-aarch64.inc"
#include "agents/ruby/layouts/4.0-aarch64.inc"
#endif
};

static bool detect(struct pt_vm *vm)
{
    struct pt_ruby_vm *ruby = (struct pt_ruby_vm *)vm;
    struct pt_agent_host *host = vm->host;
    const struct pt_agent_module *module = &vm->module;

    /* The name comes first, so that no other library has its symbols read for this. */
    if (!g_str_has_prefix(module->name, "libruby") && !g_str_has_prefix(module->name, "ruby"))
        return false;

    uint64_t version = host->find_symbol(host, module, "ruby_api_version", NULL);
    if (!version || !host->read_module(host, module, version, vm->version, sizeof vm->version))
        return false;
    if (!pt_vm_find_function(vm, "rb_vm_exec", &vm->entry_function))
        pt_vm_find_function(vm, "vm_exec", &vm->entry_function);
    pt_vm_find_function(vm, "fiber_entry", &ruby->fiber_entry);
    ruby->entries = g_hash_table_new(NULL, NULL);
    return true;
}

static void clear(struct pt_vm *vm)
{
    struct pt_ruby_vm *ruby = (struct pt_ruby_vm *)vm;

    g_clear_pointer(&ruby->callees, pt_ruby_callees_destroy);
    g_clear_pointer(&ruby->extension_stacks, pt_ruby_extension_stacks_destroy);
    g_hash_table_unref(ruby->entries);
    pt_own_tids_clear(&ruby->tids);
}

PT_DEFINE_LOAD_BPF(stack, "Ruby stacks")
PT_DEFINE_LOAD_BLOCK_PROGRAM(blocks)

const struct pt_interpreter pt_ruby_interpreter = {
    .name = "Ruby",
    .id = "ruby",
    .remedy = "launch it with: prof-top --agent ruby -- COMMAND",
    .vm_size = sizeof(struct pt_ruby_vm),
    .layouts = layouts,
    .layout_count = G_N_ELEMENTS(layouts),
    .layout_size = sizeof(*layouts),
    .detect = detect,
    .check_layout = pt_ruby_check_layout,
    .read_stack = read_stack,
    .stamp_frame = stamp_frame,
    .load_bpf = load_bpf,
    .load_block_program = load_block_program,
    .name_frame = pt_ruby_name_frame,
    .step = pt_ruby_step,
    .sent_stack = pt_ruby_extension_stack,
    .clear = clear,
};
