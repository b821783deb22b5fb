/* Finds a frame's caller from what its x86-64 code does next. */
#include "agents/hotspot/frame_search.h"

struct emulation;
typedef enum pt_x86_verdict judge_function(struct emulation *run,
                                           const struct pt_x86_instruction *next);

struct emulation {
    struct pt_jvm_search search; /* first, so that it leads here */
    judge_function *judge;
    const struct pt_x86_state *state;
    struct pt_memory_cache *code;
};

static uint64_t sampled_word(void *run, uint64_t address)
{
    struct pt_agent_host *host = ((struct emulation *)run)->search.jvm->host;
    uint64_t word;

    return host->read_stack(host, address, &word) ? word : PT_X86_UNKNOWN;
}

static uint64_t or_zero(uint64_t value)
{
    return value == PT_X86_UNKNOWN ? 0 : value;
}

/* These two give what the emulator has made of the sample so far, or 0. */
static uint64_t emulated_word(struct pt_jvm_search *search, uint64_t address)
{
    struct emulation *run = (struct emulation *)search;

    return or_zero(pt_x86_load(run->state, &(struct pt_x86_memory){sampled_word, run}, address));
}

static uint64_t value_of(const struct emulation *run, unsigned name)
{
    return or_zero(run->state->registers[name]);
}

/* An exception travels to the caller's handler by a jump through rbx, with its origin in rdx. */
static bool try_exception(struct emulation *run, const struct pt_x86_instruction *exit)
{
    return exit->source == PT_X86_BX &&
           pt_jvm_try_caller(&run->search, value_of(run, PT_X86_DX), value_of(run, PT_X86_SP),
                             value_of(run, PT_X86_BP));
}

/* For a return, and for a jump that hands the return address on. */
static bool try_top_of_stack(struct emulation *run, const struct pt_x86_instruction *exit)
{
    uint64_t pc = emulated_word(&run->search, value_of(run, PT_X86_SP));
    uint64_t sp = value_of(run, PT_X86_SP) + PT_WORD;

    /* On the way into the interpreter, the stack has grown by the arguments. */
    if (run->search.frame->blob->kind == PT_JVM_ADAPTERS && exit->source == PT_X86_CX)
        sp = value_of(run, PT_X86_R13);
    return pt_jvm_try_caller(&run->search, pc, MAX(sp, run->search.walk->sp),
                             value_of(run, PT_X86_BP));
}

static bool leaves_blob(const struct pt_jvm_blob *blob, const struct pt_x86_instruction *next)
{
    return next->action == PT_X86_RETURN || next->action == PT_X86_JUMP_INDIRECT ||
           (next->action == PT_X86_JUMP && !pt_jvm_blob_has_code(blob, next->number));
}

static enum pt_x86_verdict done_if(bool found)
{
    return found ? PT_X86_DONE : PT_X86_GO_BACK;
}

static enum pt_x86_verdict judge_stub(struct emulation *run, const struct pt_x86_instruction *next)
{
    if (next->action == PT_X86_CALL &&
        pt_jvm_try_fixed_frame(&run->search, value_of(run, PT_X86_SP)))
        return PT_X86_DONE;
    if (!leaves_blob(run->search.frame->blob, next))
        return PT_X86_GO_ON;
    return done_if(try_exception(run, next) || try_top_of_stack(run, next));
}

/* An intrinsic's entry makes no frame, and keeps the caller's stack pointer in a register, which is
 * lost once the intrinsic has been stepped through. Only a compiled caller needs that. */
static bool try_return_by_jump(struct emulation *run, uint64_t pc)
{
    const struct pt_agent_walk *walk = run->search.walk;
    uint64_t sp = value_of(run, PT_X86_SP);

    if (!sp && walk->after_call && pt_jvm_blob_has_code(run->search.frame->blob, pc))
        sp = walk->sp + PT_WORD;
    return pt_jvm_try_caller(&run->search, pc, MAX(sp, walk->sp), value_of(run, PT_X86_BP));
}

static enum pt_x86_verdict judge_interpreter(struct emulation *run,
                                             const struct pt_x86_instruction *next)
{
    if (next->uses_frame || next->action == PT_X86_LEAVE || next->action == PT_X86_JUMP_TABLE)
        return done_if(pt_jvm_try_interpreted_frame(&run->search, value_of(run, PT_X86_BP)));
    if (!leaves_blob(run->search.frame->blob, next))
        return PT_X86_GO_ON;

    /* The frame is gone. A method returns by a jump through a register. */
    run->search.frame->at.method = 0;
    if (try_exception(run, next))
        return PT_X86_DONE;
    if (next->source != PT_X86_NONE)
        return done_if(try_return_by_jump(run, value_of(run, next->source)));
    return done_if(next->action != PT_X86_JUMP && try_top_of_stack(run, next));
}

static enum pt_x86_verdict judge_compiled(struct emulation *run,
                                          const struct pt_x86_instruction *next)
{
    const struct pt_jvm_blob *blob = run->search.frame->blob;

    if (next->action == PT_X86_CALL &&
        pt_jvm_blob_scope_at(blob, &run->search.jvm->layout, run->state->pc + next->length) &&
        pt_jvm_try_fixed_frame(&run->search, value_of(run, PT_X86_SP)))
        return PT_X86_DONE;

    /* An indirect jump here is a switch. */
    if (next->action == PT_X86_JUMP_INDIRECT || !leaves_blob(blob, next))
        return PT_X86_GO_ON;
    return done_if(try_top_of_stack(run, next));
}

static enum pt_x86_verdict ask_judge(void *user, const struct pt_x86_state *state,
                                     const struct pt_x86_instruction *next)
{
    struct emulation *run = user;

    run->state = state;
    if (next->action == PT_X86_PUSH && !value_of(run, PT_X86_SP))
        return PT_X86_GO_BACK; /* no later pop could be followed */
    return run->judge(run, next);
}

static bool read_code(void *run, uint64_t address, void *bytes, size_t size)
{
    return pt_memory_cache_read(((struct emulation *)run)->code, address, bytes, size);
}

bool pt_jvm_emulate(struct pt_jvm_search *search, enum pt_jvm_code_kind kind, uint32_t max_steps)
{
    static judge_function *const judges[] = {[PT_JVM_IN_STUB] = judge_stub,
                                             [PT_JVM_IN_INTERPRETER] = judge_interpreter,
                                             [PT_JVM_IN_METHOD] = judge_compiled};
    struct pt_agent_host *host = search->jvm->host;
    struct pt_memory_cache code = {.source = &search->jvm->memory};
    struct emulation run = {*search, judges[kind], .code = &code};
    struct pt_x86_search how = {{sampled_word, &run}, ask_judge, read_code, .max_steps = max_steps};
    struct pt_x86_state state = {.pc = search->walk->pc};

    for (unsigned name = 0; name < PT_X86_NONE; name++) {
        if (!host->read_register(host, name, &state.registers[name]))
            state.registers[name] = PT_X86_UNKNOWN;
    }
    run.search.emulated_word = emulated_word;

    bool found = pt_x86_search_run(&how, &search->frame->blob->instructions, &state);
    search->certain = run.search.certain;
    return found;
}
