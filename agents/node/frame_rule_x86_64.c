/* Runs the code with symbols for values, until it makes a frame, ends one, or leaves. */
#include "agents/node/frame_rule.h"

#include "src/unwind/x86_emulator.h"

#define STACK (UINT64_C(1) << 20)
#define FRAME (UINT64_C(1) << 40)
#define REGISTER_VALUE (PT_X86_UNKNOWN | UINT64_C(1) << 32)
#define STACK_VALUE (PT_X86_UNKNOWN | UINT64_C(2) << 32)
#define MOST_WORDS 64

const struct pt_v8_cpu pt_v8_cpu = {PT_X86_DI, PT_X86_R8 + 4, PT_X86_R8 + 1,
                                    .baseline_without_frame = 16};

struct rule_search {
    struct pt_memory_cache code;
    struct pt_v8_rule rule;
    uint64_t pushed; /* last */
    bool has_tail_call;
};

static uint64_t stack_symbol(void *search, uint64_t address)
{
    uint64_t words = (address - STACK) / PT_WORD;

    return words < MOST_WORDS ? STACK_VALUE + words : PT_X86_UNKNOWN;
}

static bool read_code(void *search, uint64_t address, void *bytes, size_t size)
{
    return pt_memory_cache_read(&((struct rule_search *)search)->code, address, bytes, size);
}

static bool accept_return(struct rule_search *search, const struct pt_x86_state *state,
                          uint64_t above)
{
    uint64_t slot = pt_x86_register(state, PT_X86_SP, above);
    uint64_t value =
        slot & PT_X86_UNKNOWN
            ? search->pushed
            : pt_x86_load(state, &(struct pt_x86_memory){.word_at = stack_symbol}, slot);

    if (value - STACK_VALUE < MOST_WORDS)
        search->rule = (struct pt_v8_rule){PT_V8_ON_STACK, value - STACK_VALUE};
    else if (value - REGISTER_VALUE < PT_X86_NONE)
        search->rule = (struct pt_v8_rule){PT_V8_IN_REGISTER, value - REGISTER_VALUE};
    else
        return false;
    return true;
}

static bool moves(const struct pt_x86_instruction *next, unsigned target, unsigned source)
{
    return next->action == PT_X86_ADD && next->target == target && next->source == source;
}

static enum pt_x86_verdict judge(void *user, const struct pt_x86_state *state,
                                 const struct pt_x86_instruction *next)
{
    struct rule_search *search = user;
    bool pops_frame =
        next->target == PT_X86_BP &&
        (next->action == PT_X86_POP || (next->action == PT_X86_LOAD && next->source == PT_X86_BP));

    if (next->action == PT_X86_LEAVE || moves(next, PT_X86_SP, PT_X86_BP) || pops_frame) {
        search->rule = (struct pt_v8_rule){.place = PT_V8_IN_FRAME};
        return PT_X86_DONE;
    }
    if (moves(next, PT_X86_BP, PT_X86_SP))
        return accept_return(search, state, PT_WORD) ? PT_X86_DONE : PT_X86_GO_BACK;
    if (next->action == PT_X86_RETURN)
        return accept_return(search, state, 0) ? PT_X86_DONE : PT_X86_GO_BACK;

    /* This may also be a switch, so it counts only if nothing else is found. */
    if (next->action == PT_X86_JUMP_INDIRECT && !search->has_tail_call)
        search->has_tail_call = accept_return(search, state, 0);
    if (next->action == PT_X86_PUSH)
        search->pushed = pt_x86_register(state, next->source, 0);
    return PT_X86_GO_ON;
}

struct pt_v8_rule pt_v8_rule_derive(const struct pt_memory *memory, uint64_t pc, uint32_t steps)
{
    struct rule_search search = {.code.source = memory};
    struct pt_x86_search how = {{stack_symbol, &search}, judge, read_code, .max_steps = steps};
    struct pt_x86_code code = {.size = UINT64_MAX};
    struct pt_x86_state state = {.pc = pc};

    for (unsigned i = 0; i < PT_X86_NONE; i++)
        state.registers[i] = REGISTER_VALUE + i;
    state.registers[PT_X86_SP] = STACK;
    state.registers[PT_X86_BP] = FRAME;
    pt_x86_search_run(&how, &code, &state);
    pt_x86_code_deinit(&code);
    return search.rule;
}
