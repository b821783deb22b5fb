/* Finds what a physical frame is, and its caller, on x86-64. */
#include "agents/hotspot/jvm.h"

/* Where things are from the frame pointer, which only interpreted frames are sure to keep. */
#define RETURN_ADDRESS PT_WORD
#define FRAME_END (2 * PT_WORD)
#define CALLERS_SP (-1 * PT_WORD)
#define METHOD (-3 * PT_WORD)
#define BYTECODE (-8 * PT_WORD)

#define MAX_FRAME_SIZE (UINT64_C(1) << 20)
#define STEPS_IN_CALL_STUB 4
#define STEPS_IN_METHOD 256
#define STEPS_IN_STUB 8192 /* the digests' rounds are unrolled */

struct frame_search;
typedef enum pt_x86_verdict judge_function(struct frame_search *search,
                                           const struct pt_x86_instruction *next);

struct frame_search {
    struct pt_jvm *jvm;
    const struct pt_agent_walk *walk;
    struct pt_jvm_frame *frame;
    bool certain; /* of the frame itself */

    /* While the emulator runs. */
    judge_function *judge;
    const struct pt_x86_state *state;
    struct pt_memory_cache *code;
};

static uint64_t sampled_word(void *user, uint64_t address)
{
    struct pt_agent_host *host = ((struct frame_search *)user)->jvm->host;
    uint64_t word;

    return host->read_stack(host, address, &word) ? word : PT_X86_UNKNOWN;
}

static uint64_t sampled_register(const struct frame_search *search, unsigned name)
{
    struct pt_agent_host *host = search->jvm->host;
    uint64_t value;

    return host->read_register(host, name, &value) ? value : PT_X86_UNKNOWN;
}

static uint64_t or_zero(uint64_t value)
{
    return value == PT_X86_UNKNOWN ? 0 : value;
}

/* These two give what the emulator has made of the sample so far, or 0. */
static uint64_t word_at(struct frame_search *search, uint64_t address)
{
    const struct pt_x86_memory stack = {sampled_word, search};

    return or_zero(search->state ? pt_x86_load(search->state, &stack, address)
                                 : sampled_word(search, address));
}

static uint64_t value_of(const struct frame_search *search, unsigned name)
{
    return or_zero(search->state->registers[name]);
}

/* A frame that is to be deoptimised returns to a handler, and keeps its true pc in a slot. */
static uint32_t scope_of_call(struct frame_search *search, const struct pt_jvm_blob *blob,
                              uint64_t pc, uint64_t sp)
{
    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
        pc = sampled_word(search, sp + blob->original_pc_offset);
    return pt_jvm_blob_scope_at(blob, &search->jvm->layout, pc);
}

/* The method of the interpreted frame at @frame_pointer, or NULL if there is no such frame. */
static const struct pt_jvm_method *interpreted_method(struct frame_search *search,
                                                      uint64_t frame_pointer)
{
    uint64_t callers_sp = word_at(search, frame_pointer + CALLERS_SP);

    if (callers_sp < frame_pointer || callers_sp - frame_pointer > MAX_FRAME_SIZE)
        return NULL;
    return pt_jvm_methods_get(search->jvm->methods, word_at(search, frame_pointer + METHOD),
                              search->walk->time);
}

uint64_t pt_jvm_call_target(const struct pt_jvm *jvm, uint64_t pc)
{
    struct {
        uint8_t load[2]; /* movabs r10 */
        uint64_t target;
        uint8_t call[3]; /* call r10 */
    } __attribute__((packed)) far;

    if (!pt_memory_read(&jvm->memory, pc - sizeof(far), &far, sizeof(far)))
        return 0;
    if (!memcmp(far.load, "\x49\xba", 2) && !memcmp(far.call, "\x41\xff\xd2", 3))
        return far.target;
    return pt_x86_call_target((const uint8_t *)(&far + 1), pc);
}

static bool follows_a_call(struct frame_search *search, uint64_t pc)
{
    uint8_t code[PT_X86_DIRECT_CALL_SIZE];

    /* HotSpot calls by a 32-bit distance, or through a register. */
    return pt_memory_read(&search->jvm->memory, pc - sizeof(code), code, sizeof(code)) &&
           (code[0] == PT_X86_DIRECT_CALL || (code[3] == 0xff && (code[4] & 0xf8) == 0xd0));
}

/* Java methods are called only from places that the JVM has a record of. */
static bool can_be_caller(struct frame_search *search, const struct pt_jvm_caller *caller)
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
                !word_at(search, caller->frame_pointer + CALLERS_SP));
    if (blob->kind == PT_JVM_COMPILED && scope_of_call(search, blob, caller->pc, caller->sp))
        return true;
    return (callee == PT_JVM_STUBS || blob->kind != PT_JVM_COMPILED) &&
           follows_a_call(search, caller->pc);
}

static bool try_caller(struct frame_search *search, uint64_t pc, uint64_t sp,
                       uint64_t frame_pointer)
{
    struct pt_jvm_caller caller = {pc, sp, frame_pointer};

    if (!pc || sp - search->walk->sp > MAX_FRAME_SIZE || !can_be_caller(search, &caller))
        return false;
    search->frame->caller = caller;
    return true;
}

/* A frame ends with the caller's frame pointer and the return address. */
static bool try_frame_end(struct frame_search *search, uint64_t end)
{
    return try_caller(search, word_at(search, end - PT_WORD), end,
                      word_at(search, end - FRAME_END));
}

static bool try_fixed_frame(struct frame_search *search, uint64_t sp)
{
    uint64_t size = search->frame->blob->frame_size;

    return size && try_frame_end(search, sp + size);
}

static bool try_interpreted_frame(struct frame_search *search, uint64_t frame_pointer)
{
    const struct pt_jvm_method *method = interpreted_method(search, frame_pointer);

    if (!method)
        return false;

    /* The interpreter writes its place to the frame only when it calls out. */
    uint64_t index = word_at(search, frame_pointer + BYTECODE) - method->code;
    uint64_t running = search->walk->after_call ? 0 : sampled_register(search, PT_X86_R13);
    if (running - method->code < method->bytecodes.size)
        index = running - method->code;
    search->frame->at.method = word_at(search, frame_pointer + METHOD);
    search->frame->at.index = index < method->bytecodes.size ? index : PT_JVM_NO_INDEX;
    search->certain = index < method->bytecodes.size;
    return try_caller(search, word_at(search, frame_pointer + RETURN_ADDRESS),
                      word_at(search, frame_pointer + CALLERS_SP), word_at(search, frame_pointer));
}

/* An exception travels to the caller's handler by a jump through rbx, with its origin in rdx. */
static bool try_exception(struct frame_search *search, const struct pt_x86_instruction *exit)
{
    return exit->source == PT_X86_BX &&
           try_caller(search, value_of(search, PT_X86_DX), value_of(search, PT_X86_SP),
                      value_of(search, PT_X86_BP));
}

/* For a return, and for a jump that hands the return address on. */
static bool try_top_of_stack(struct frame_search *search, const struct pt_x86_instruction *exit)
{
    uint64_t pc = word_at(search, value_of(search, PT_X86_SP));
    uint64_t sp = value_of(search, PT_X86_SP) + PT_WORD;

    /* On the way into the interpreter, the stack has grown by the arguments. */
    if (search->frame->blob->kind == PT_JVM_ADAPTERS && exit->source == PT_X86_CX)
        sp = value_of(search, PT_X86_R13);
    return try_caller(search, pc, MAX(sp, search->walk->sp), value_of(search, PT_X86_BP));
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

static enum pt_x86_verdict judge_stub(struct frame_search *search,
                                      const struct pt_x86_instruction *next)
{
    if (next->action == PT_X86_CALL && try_fixed_frame(search, value_of(search, PT_X86_SP)))
        return PT_X86_DONE;
    if (!leaves_blob(search->frame->blob, next))
        return PT_X86_GO_ON;
    return done_if(try_exception(search, next) || try_top_of_stack(search, next));
}

static enum pt_x86_verdict judge_interpreter(struct frame_search *search,
                                             const struct pt_x86_instruction *next)
{
    if (next->uses_frame || next->action == PT_X86_LEAVE || next->action == PT_X86_JUMP_TABLE)
        return done_if(try_interpreted_frame(search, value_of(search, PT_X86_BP)));
    if (!leaves_blob(search->frame->blob, next))
        return PT_X86_GO_ON;

    /* The frame is gone. A method returns by a jump through a register. */
    search->frame->at.method = 0;
    if (try_exception(search, next))
        return PT_X86_DONE;
    if (next->source != PT_X86_NONE)
        return done_if(try_caller(search, value_of(search, next->source),
                                  MAX(value_of(search, PT_X86_SP), search->walk->sp),
                                  value_of(search, PT_X86_BP)));
    return done_if(next->action != PT_X86_JUMP && try_top_of_stack(search, next));
}

static enum pt_x86_verdict judge_compiled(struct frame_search *search,
                                          const struct pt_x86_instruction *next)
{
    const struct pt_jvm_blob *blob = search->frame->blob;

    if (next->action == PT_X86_CALL &&
        pt_jvm_blob_scope_at(blob, &search->jvm->layout, search->state->pc + next->length) &&
        try_fixed_frame(search, value_of(search, PT_X86_SP)))
        return PT_X86_DONE;

    /* An indirect jump here is a switch. */
    if (next->action == PT_X86_JUMP_INDIRECT || !leaves_blob(blob, next))
        return PT_X86_GO_ON;
    return done_if(try_top_of_stack(search, next));
}

static enum pt_x86_verdict ask_judge(void *user, const struct pt_x86_state *state,
                                     const struct pt_x86_instruction *next)
{
    struct frame_search *search = user;

    search->state = state;
    if (next->action == PT_X86_PUSH && !value_of(search, PT_X86_SP))
        return PT_X86_GO_BACK; /* no later pop could be followed */
    return search->judge(search, next);
}

static bool read_code(void *search, uint64_t address, void *bytes, size_t size)
{
    return pt_memory_cache_read(((struct frame_search *)search)->code, address, bytes, size);
}

/* Runs the code ahead of the sample until @judge has found the caller. */
static bool emulate(struct frame_search *search, judge_function *judge, uint32_t max_steps)
{
    struct pt_x86_search how = {
        {sampled_word, search}, ask_judge, read_code, .max_steps = max_steps};
    struct pt_memory_cache code = {.source = &search->jvm->memory};
    struct pt_x86_state state = {.pc = search->walk->pc};

    for (unsigned name = 0; name < PT_X86_NONE; name++)
        state.registers[name] = sampled_register(search, name);
    search->judge = judge;
    search->code = &code;

    bool found = pt_x86_search_run(&how, &search->frame->blob->instructions, &state);
    search->state = NULL;
    search->code = NULL;
    return found;
}

static bool find_in_compiled(struct frame_search *search)
{
    const struct pt_agent_walk *walk = search->walk;
    struct pt_jvm_frame *frame = search->frame;
    const struct pt_jvm_blob *blob = frame->blob;

    frame->at.scope = walk->after_call ? scope_of_call(search, blob, walk->pc, walk->sp) : 0;
    search->certain = frame->at.scope;
    if (search->certain && try_fixed_frame(search, walk->sp))
        return true;

    /* Behind a method's code lie stubs that its calls pass through. They are no frame of it. */
    if (walk->pc >= blob->stubs && !walk->after_call) {
        if (emulate(search, judge_stub, STEPS_IN_CALL_STUB))
            return true;
        frame->at.method = blob->method;
        return try_fixed_frame(search, walk->sp);
    }
    if (!search->certain)
        frame->at = pt_jvm_find_position(search->jvm, frame->blob, walk);
    if (emulate(search, judge_compiled, STEPS_IN_METHOD))
        return true;
    return blob->frame_complete && walk->pc >= blob->frame_complete &&
           try_fixed_frame(search, walk->sp);
}

/* Where a Java method returns to, the frame is in use at once, so these runs are short. */
static bool find_in_interpreter(struct frame_search *search)
{
    if (search->jvm->walks_from_anchor && search->walk->innermost)
        return try_interpreted_frame(search, search->walk->frame_pointer);
    return emulate(search, judge_interpreter, STEPS_IN_METHOD);
}

static bool find_in_stub(struct frame_search *search)
{
    const struct pt_agent_walk *walk = search->walk;
    const struct pt_jvm_blob *blob = search->frame->blob;

    if (walk->pc == search->jvm->call_stub_return)
        return try_frame_end(search, walk->frame_pointer + FRAME_END);
    search->frame->at.method = blob->method;
    return (walk->after_call && try_fixed_frame(search, walk->sp)) ||
           emulate(search, judge_stub, STEPS_IN_STUB);
}

enum pt_jvm_finding pt_jvm_find_frame(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                                      struct pt_jvm_frame *frame)
{
    struct frame_search search = {.jvm = jvm, .walk = walk, .frame = frame};
    enum pt_jvm_blob_kind kind = frame->blob->kind;
    bool is_method = kind == PT_JVM_COMPILED || kind == PT_JVM_WRAPPER;

    frame->at.index = PT_JVM_NO_INDEX;
    if (is_method && walk->time < frame->blob->doubtful_until)
        return PT_JVM_DOUBTFUL;
    if (kind == PT_JVM_COMPILED      ? find_in_compiled(&search)
        : kind == PT_JVM_INTERPRETER ? find_in_interpreter(&search)
                                     : find_in_stub(&search))
        return PT_JVM_WITH_CALLER;
    if (search.certain)
        return PT_JVM_NO_CALLER;

    /* Stubs stay where they are, but a compiled method may have taken another's place. */
    frame->at = (struct pt_jvm_position){0};
    return is_method ? PT_JVM_DOUBTFUL : PT_JVM_NO_CALLER;
}
