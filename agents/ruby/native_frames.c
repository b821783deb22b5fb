#include "agents/ruby/native_frames.h"

#include "agents/ruby/machine_code.h"

/* YJIT keeps only registers on the native stack: a few from its entry, and those that hold values
 * while it calls its compiler or a C function. */
#define JIT_FRAME_WORDS 24
#define FIBER_ENTRY_SIZE 256

static bool is_rubys(const struct pt_vm *vm, uint64_t address)
{
    return address >= vm->module.start && address < vm->module.end;
}

/* It has no unwind tables. Where it keeps a frame record, that lies just above what it saved. */
static enum pt_agent_step leave_generated_code(const struct pt_vm *vm,
                                               const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = vm->host;
    struct pt_agent_frame yjit = {"[YJIT code]", .module = vm->interpreter->id, .glue = true};
    uint64_t frame_pointer = walk->frame_pointer;
    struct pt_agent_module other;
    uint64_t word;

    for (uint64_t at = walk->sp;
         at < walk->sp + JIT_FRAME_WORDS * sizeof word && host->read_stack(host, at, &word);
         at += sizeof word) {
        /* Only Ruby calls YJIT's code, so this is some library's own. */
        if (!is_rubys(vm, word) && host->find_module(host, vm->process, word, &other) &&
            !other.anonymous)
            break;
        /* A saved register may point to one of Ruby's functions. */
        if (!is_rubys(vm, word) || !pt_ruby_follows_call(vm, word))
            continue;
        if (frame_pointer == at - sizeof word)
            host->read_stack(host, frame_pointer, &frame_pointer);
        host->push_frame(host, host->intern_frame(host, &yjit));
        host->move_walk(host, word, at + sizeof word, frame_pointer);
        return PT_AGENT_CALLER;
    }
    return PT_AGENT_DECLINED;
}

enum pt_agent_step pt_ruby_step(const struct pt_vm *vm, const struct pt_agent_walk *walk,
                                uint64_t native_base)
{
    const struct pt_function_range *fiber_entry = &((const struct pt_ruby_vm *)vm)->fiber_entry;
    struct pt_agent_host *host = vm->host;

    if (!is_rubys(vm, walk->pc - walk->after_call))
        return leave_generated_code(vm, walk);

    /* A fiber's first function returns to nowhere, and its name may be stripped. */
    bool starts_fiber = walk->pc - 1 - fiber_entry->start < fiber_entry->size ||
                        native_base - walk->sp <= FIBER_ENTRY_SIZE;
    host->push_native(host, true);

    enum pt_agent_step step = host->step_native(host);
    return step == PT_AGENT_STUCK && starts_fiber ? PT_AGENT_ROOT : step;
}
