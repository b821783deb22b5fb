/* Decides whether a return address that was found can be a frame's caller. */
#include "agents/hotspot/call_sites.h"
#include "agents/hotspot/frame_search.h"

#define MAX_FRAME_SIZE (UINT64_C(1) << 20)

/* On AArch64, an interpreted callee's frame lies in the part that its caller does not use. */
#ifdef __x86_64__
#define MAX_OVERLAP 0
#else
#define MAX_OVERLAP MAX_FRAME_SIZE
#endif

/* 0 if it is unknown. */
static uint64_t word_at(struct pt_jvm_search *search, uint64_t address)
{
    struct pt_agent_host *host = search->jvm->host;
    uint64_t word;

    if (search->emulated_word)
        return search->emulated_word(search, address);
    return host->read_stack(host, address, &word) ? word : 0;
}

uint32_t pt_jvm_scope_of_call(struct pt_jvm_search *search, const struct pt_jvm_blob *blob,
                              uint64_t pc, uint64_t sp)
{
    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
        pc = word_at(search, sp + blob->original_pc_offset);
    return pt_jvm_blob_scope_at(blob, &search->jvm->layout, pc);
}

/* The method of the interpreted frame at @frame_pointer, or NULL if there is no such frame. */
static const struct pt_jvm_method *interpreted_method(struct pt_jvm_search *search,
                                                      uint64_t frame_pointer)
{
    uint64_t callers_sp = word_at(search, frame_pointer + PT_JVM_CALLERS_SP_SLOT * PT_WORD);

    if (callers_sp + MAX_OVERLAP - frame_pointer > MAX_OVERLAP + MAX_FRAME_SIZE)
        return NULL;
    return pt_jvm_methods_get(search->jvm->methods,
                              word_at(search, frame_pointer + PT_JVM_METHOD_SLOT * PT_WORD),
                              search->walk->time);
}

static bool follows_a_call(const struct pt_jvm *jvm, uint64_t pc, uint64_t *target)
{
    uint8_t bytes[PT_JVM_LONGEST_CALL];
    struct pt_jvm_text text = {bytes, pc - sizeof(bytes), sizeof(bytes)};

    return pt_memory_read(&jvm->memory, text.start, bytes, sizeof(bytes)) &&
           pt_jvm_follows_call(&text, pc, target);
}

uint64_t pt_jvm_call_target(const struct pt_jvm *jvm, uint64_t pc)
{
    uint64_t target;

    return follows_a_call(jvm, pc, &target) ? target : 0;
}

/* Java methods are called only from places that the JVM has a record of. */
static bool can_be_caller(struct pt_jvm_search *search, const struct pt_jvm_caller *caller)
{
    struct pt_jvm *jvm = search->jvm;
    enum pt_jvm_blob_kind callee = search->frame->blob->kind;
    struct pt_agent_module module;

    if (caller->pc <= jvm->low_bound || caller->pc > jvm->high_bound)
        return callee == PT_JVM_STUBS &&
               jvm->host->find_module(jvm->host, search->walk->thread->process, caller->pc,
                                      &module);
    if (caller->pc == jvm->call_stub_return)
        return caller->frame_pointer - caller->sp < MAX_FRAME_SIZE;
    if (caller->pc == jvm->return_barrier)
        return callee != PT_JVM_DEOPTIMISER;
    if (callee != PT_JVM_DEOPTIMISER &&
        pt_jvm_call_site_is_known(jvm, caller->pc, search->walk->time))
        return true;

    const struct pt_jvm_blob *blob =
        pt_jvm_code_cache_find(jvm->code_cache, caller->pc - 1, search->walk->time);
    if (!blob)
        return false;

    /* The interpreter's frames that replace a compiled one hold old words until they are filled. */
    if (callee == PT_JVM_DEOPTIMISER &&
        (blob->kind != PT_JVM_COMPILED || !search->walk->after_call))
        return false;
    if (blob->kind == PT_JVM_INTERPRETER)
        return interpreted_method(search, caller->frame_pointer) ||
               (caller->frame_pointer - caller->sp < MAX_FRAME_SIZE &&
                !word_at(search, caller->frame_pointer + PT_JVM_CALLERS_SP_SLOT * PT_WORD));
    if (blob->kind == PT_JVM_COMPILED && pt_jvm_scope_of_call(search, blob, caller->pc, caller->sp))
        return true;
    return (callee == PT_JVM_STUBS || blob->kind != PT_JVM_COMPILED) &&
           follows_a_call(jvm, caller->pc, &(uint64_t){0});
}

bool pt_jvm_try_caller(struct pt_jvm_search *search, uint64_t pc, uint64_t sp,
                       uint64_t frame_pointer)
{
    struct pt_jvm_caller caller = {pc, sp, frame_pointer};

    if (!pc || sp - search->walk->sp > MAX_FRAME_SIZE || !can_be_caller(search, &caller))
        return false;
    search->frame->caller = caller;
    return true;
}

bool pt_jvm_try_frame_end(struct pt_jvm_search *search, uint64_t end)
{
    return pt_jvm_try_caller(search, word_at(search, end - PT_WORD), end,
                             word_at(search, end - PT_JVM_FRAME_END));
}

bool pt_jvm_try_fixed_frame(struct pt_jvm_search *search, uint64_t sp)
{
    uint64_t size = search->frame->blob->frame_size;

    return size && pt_jvm_try_frame_end(search, sp + size);
}

bool pt_jvm_try_interpreted_frame(struct pt_jvm_search *search, uint64_t frame_pointer)
{
    const struct pt_jvm_method *method = interpreted_method(search, frame_pointer);

    if (!method)
        return false;

    /* The interpreter writes its place to the frame only when it calls out. */
    uint64_t index = word_at(search, frame_pointer + PT_JVM_BYTECODE_SLOT * PT_WORD) - method->code;
    struct pt_agent_host *host = search->jvm->host;
    uint64_t running;
    if (!search->walk->after_call &&
        host->read_register(host, PT_JVM_BYTECODE_REGISTER, &running) &&
        running - method->code < method->bytecodes.size)
        index = running - method->code;
    search->frame->at.method = word_at(search, frame_pointer + PT_JVM_METHOD_SLOT * PT_WORD);
    search->frame->at.index = index < method->bytecodes.size ? index : PT_JVM_NO_INDEX;
    search->certain = index < method->bytecodes.size;

    uint64_t callers_sp = word_at(search, frame_pointer + PT_JVM_CALLERS_SP_SLOT * PT_WORD);
    return pt_jvm_try_caller(search, word_at(search, frame_pointer + PT_JVM_RETURN_SLOT * PT_WORD),
                             MAX(callers_sp, frame_pointer + PT_JVM_FRAME_END),
                             word_at(search, frame_pointer));
}
