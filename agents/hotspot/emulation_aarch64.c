/* Finds a frame's caller from what its AArch64 code does next. The code is run as far as the stack
 * and the general registers go, until it comes to a place where the frame's shape is certain.
 * Conditions are not evaluated, since the stack has one height at an instruction. */
#include "agents/hotspot/frame_search.h"
#include "src/unwind/aarch64.h"

#define UNKNOWN (UINT64_C(1) << 63)
#define DISPATCH 0xd61f0120 /* br x9, to the next bytecode */
#define MAX_STORES 24
#define MAX_FORKS 16
#define MAX_JUMPS 128
#define SMALLEST_INTERPRETED_FRAME 80 /* below its frame pointer */

enum {
    FP = 29,
    LR = 30,
    SP = 31,
    CLOBBERED_BY_CALLS = 0x7ffff | 1 << LR,
};

struct arm_state {
    uint64_t pc;
    uint64_t registers[SP + 1];
    unsigned store_count;
    struct {
        uint64_t address, value;
    } stores[MAX_STORES]; /* laid over the stack */
};

struct arm_emulation {
    struct pt_jvm_search search; /* first, so that it leads here */
    struct arm_state state;
    struct pt_memory_cache code;
    uint32_t word; /* the next instruction, and the same decoded */
    struct pt_jvm_instruction next;
};

enum verdict {
    GO_ON,
    GO_BACK,
    DONE,
};

/* --- Instructions --- */

static uint64_t plus(uint64_t value, uint64_t addend)
{
    return (value | (addend == UNKNOWN ? UNKNOWN : 0)) & UNKNOWN ? UNKNOWN : value + addend;
}

static uint64_t load(const struct arm_emulation *run, uint64_t address)
{
    struct pt_agent_host *host = run->search.jvm->host;
    uint64_t word;

    if (address & UNKNOWN)
        return UNKNOWN;
    for (unsigned i = run->state.store_count; i-- > 0;) {
        if (run->state.stores[i].address == address)
            return run->state.stores[i].value;
    }
    return host->read_stack(host, address, &word) ? word : UNKNOWN;
}

/* What an epilogue reads back is written first, so later stores may go unrecorded. */
static void store(struct arm_state *state, uint64_t address, unsigned name)
{
    if (address & UNKNOWN || state->store_count == MAX_STORES)
        return;
    state->stores[state->store_count].address = address;
    state->stores[state->store_count++].value = name == SP ? 0 : state->registers[name];
}

/* Register 31 is the zero register here. */
static void set(struct arm_state *state, unsigned name, uint64_t value)
{
    if (name != SP)
        state->registers[name] = value;
}

static bool is_access(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

/* What vector registers and narrow values add to the base. */
static uint64_t other_write_back(uint32_t word, bool is_pair)
{
    unsigned log2_size = word >> 26 & 1 ? 2 + (word >> 30) : 2;

    return (uint64_t)(int64_t)(is_pair ? pt_aarch64_signed_field(word, 15, 7) * (1 << log2_size)
                                       : pt_aarch64_signed_field(word, 12, 9));
}

/* ld1 and st1 of one to four whole vectors, with their size added to the base. */
static uint64_t vectors_write_back(uint32_t word)
{
    static const uint8_t counts[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};

    if ((word & 0x011f0000) != 0x001f0000)
        return UNKNOWN;
    return counts[word >> 12 & 15] * (word >> 30 & 1 ? UINT64_C(16) : 8);
}

static void execute_access(struct arm_emulation *run, uint32_t word)
{
    struct arm_state *state = &run->state;
    struct pt_aarch64_access access = pt_aarch64_access_of(word);
    uint64_t base = state->registers[access.base];
    uint64_t address = plus(base, (uint64_t)(int64_t)access.offset);
    bool of_vectors = word >> 26 & 1;
    bool is_store = (word & 0x38000000) == 0x38000000 ? !(word >> 22 & 3) : !access.loads;

    if ((word & 0x3b000000) == 0x18000000) /* a literal */
        is_store = false;
    if (access.of_words && access.loads) {
        set(state, access.first, load(run, address));
        if (access.is_pair)
            set(state, access.second, load(run, plus(address, PT_WORD)));
    } else if (access.of_words) {
        store(state, address, access.first);
        if (access.is_pair)
            store(state, plus(address, PT_WORD), access.second);
    } else if (!of_vectors && !is_store) {
        set(state, access.first, UNKNOWN);
        if (access.is_pair)
            set(state, access.second, UNKNOWN);
    }
    if ((word & 0xbe800000) == 0x0c800000)
        state->registers[access.base] = plus(base, vectors_write_back(word));
    else if (access.writes_back && !(word >> 24 & 1 && !access.is_pair))
        state->registers[access.base] =
            plus(base, access.of_words ? (uint64_t)(int64_t)access.distance
                                       : other_write_back(word, access.is_pair));
}

/* Of what is no load, store or branch. */
static uint64_t result_of(const struct arm_state *state, uint32_t word)
{
    uint64_t first = state->registers[word >> 5 & 31];
    uint64_t second = (word >> 16 & 31) == SP ? 0 : state->registers[word >> 16 & 31];

    if ((word & 0xbf800000) == 0x91000000) /* add, sub */
        return plus(first, (uint64_t)(int64_t)pt_aarch64_addend(word));
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        return second;
    if ((word & 0xbfe0fc00) == 0x8b206000 && !(second & UNKNOWN)) /* the same, of a register */
        return plus(first, word >> 30 & 1 ? -second : second);
    if ((word & 0xfffffc00) == 0x927cec00) /* and with -16 */
        return first & UNKNOWN ? UNKNOWN : first & ~UINT64_C(15);
    if ((word & 0x7fe00000) == 0x52800000) /* movz */
        return word >> 5 & 0xffff;
    if ((word & 0x9f000000) == 0x90000000)
        return pt_aarch64_page_of(word, state->pc);
    return UNKNOWN;
}

static void execute(struct arm_emulation *run)
{
    struct arm_state *state = &run->state;
    uint32_t word = run->word;
    bool of_vectors = (word & 0x0e000000) == 0x0e000000 || (word & 0x1e000000) == 0x04000000;
    bool of_system = (word & 0x1c000000) == 0x14000000;
    bool compares = (word & 0x1fe00000) == 0x1a400000; /* ccmp, whose last bits are flags */

    if (run->next.flow == PT_JVM_CALL) {
        for (uint32_t left = CLOBBERED_BY_CALLS; left; left &= left - 1)
            state->registers[__builtin_ctz(left)] = UNKNOWN;
    } else if (is_access(word)) {
        execute_access(run, word);
    } else if (!of_vectors && !of_system && !compares &&
               ((word & 31) != SP || pt_aarch64_may_write_sp(word))) {
        state->registers[word & 31] = result_of(state, word);
    }
}

/* --- Places where the frame's shape is certain --- */

static uint64_t or_zero(uint64_t value)
{
    return value & UNKNOWN ? 0 : value;
}

static uint64_t emulated_word(struct pt_jvm_search *search, uint64_t address)
{
    return or_zero(load((struct arm_emulation *)search, address));
}

static uint64_t value_of(const struct arm_emulation *run, unsigned name)
{
    return or_zero(run->state.registers[name]);
}

static enum verdict done_if(bool found)
{
    return found ? DONE : GO_BACK;
}

static bool is_indirect_jump(uint32_t word)
{
    return (word & 0xfffffc1f) == 0xd61f0000;
}

static bool leaves_blob(const struct arm_emulation *run)
{
    return run->next.flow == PT_JVM_RETURN || is_indirect_jump(run->word) ||
           (run->next.flow == PT_JVM_JUMP &&
            !pt_jvm_blob_has_code(run->search.frame->blob, run->next.target));
}

/* For a return, and for a jump that hands the link register on. */
static bool try_link_register(struct arm_emulation *run, unsigned stack_pointer)
{
    uint64_t sp = value_of(run, stack_pointer);
    unsigned link = run->next.flow == PT_JVM_RETURN ? run->word >> 5 & 31 : LR;

    return sp && pt_jvm_try_caller(&run->search, value_of(run, link), MAX(sp, run->search.walk->sp),
                                   value_of(run, FP));
}

/* The register in which an interpreted method is given its caller's stack pointer. */
static unsigned callers_sp_register(const struct arm_emulation *run)
{
    return run->search.jvm->layout.version <= 17 ? 13 : 19;
}

/* An adapter ends by a jump to a method, whose entry it has loaded, or to a stub. */
static bool enters_method(struct arm_emulation *run)
{
    uint64_t target = value_of(run, run->word >> 5 & 31);
    const struct pt_jvm_blob *blob =
        target ? pt_jvm_code_cache_find(run->search.jvm->code_cache, target, run->search.walk->time)
               : NULL;

    return !blob || blob->kind != PT_JVM_STUBS;
}

static enum verdict judge_stub(struct arm_emulation *run)
{
    if (run->next.flow == PT_JVM_CALL && pt_jvm_try_fixed_frame(&run->search, value_of(run, SP)))
        return DONE;
    if (!leaves_blob(run))
        return GO_ON;

    /* On the way into the interpreter, the stack has grown by the arguments. */
    bool has_grown = run->search.frame->blob->kind == PT_JVM_ADAPTERS &&
                     is_indirect_jump(run->word) && enters_method(run);
    return done_if(try_link_register(run, has_grown ? callers_sp_register(run) : SP));
}

static enum verdict judge_interpreter(struct arm_emulation *run)
{
    uint32_t word = run->word;
    struct pt_aarch64_access access = pt_aarch64_access_of(word);
    bool uses_frame = is_access(word) && access.of_words && access.base == FP && access.offset < 0;

    if (uses_frame || word == DISPATCH)
        return done_if(pt_jvm_try_interpreted_frame(&run->search, value_of(run, FP)));

    /* A method's entry has yet to make the frame, or has left it out, or the frame is gone. */
    bool makes_frame = is_access(word) && access.of_words && access.is_pair && !access.loads &&
                       access.first == FP && access.second == LR &&
                       access.offset >= SMALLEST_INTERPRETED_FRAME;
    if (!makes_frame && !leaves_blob(run))
        return GO_ON;
    run->search.frame->at.method = 0;
    return done_if(try_link_register(run, makes_frame ? callers_sp_register(run) : SP));
}

static enum verdict judge_compiled(struct arm_emulation *run)
{
    struct pt_jvm_search *search = &run->search;

    if (run->next.flow == PT_JVM_CALL &&
        pt_jvm_blob_scope_at(search->frame->blob, &search->jvm->layout, run->state.pc + 4) &&
        pt_jvm_try_fixed_frame(search, value_of(run, SP)))
        return DONE;

    /* An indirect jump here may be a switch. */
    if (is_indirect_jump(run->word) || !leaves_blob(run))
        return GO_ON;
    return done_if(try_link_register(run, SP));
}

/* --- The ways through the code --- */

static bool fetch(struct arm_emulation *run)
{
    const struct pt_jvm_blob *blob = run->search.frame->blob;
    uint64_t pc = run->state.pc;

    if (!pt_jvm_blob_has_code(blob, pc) || !pt_jvm_blob_has_code(blob, pc + 3))
        return false;
    if (blob->text.data)
        memcpy(&run->word, blob->text.data + (pc - blob->code), sizeof(run->word));
    else if (!pt_memory_cache_read(&run->code, pc, &run->word, sizeof(run->word)))
        return false;
    run->next = pt_jvm_decode(&(struct pt_jvm_text){(uint8_t *)&run->word, pc, 4}, pc);
    return true;
}

struct jump_log {
    uint64_t targets[MAX_JUMPS];
    unsigned count;
};

/* Only the first jump to a place is followed, which ends every loop. */
static bool is_new_target(struct jump_log *log, uint64_t target)
{
    for (unsigned i = 0; i < log->count; i++) {
        if (log->targets[i] == target)
            return false;
    }
    if (log->count == MAX_JUMPS)
        return false;
    log->targets[log->count++] = target;
    return true;
}

static bool search_ways(struct arm_emulation *run, enum verdict (*judge)(struct arm_emulation *),
                        uint32_t max_steps)
{
    struct arm_state forks[MAX_FORKS];
    unsigned fork_count = 0;
    struct jump_log jumps = {.count = 0};

    for (uint32_t steps = 0; steps < max_steps; steps++) {
        enum verdict verdict = fetch(run) ? judge(run) : GO_BACK;
        enum pt_jvm_flow flow = verdict == GO_ON ? run->next.flow : PT_JVM_ELSEWHERE;

        if (verdict == DONE)
            return true;
        if (flow == PT_JVM_BRANCH && fork_count < MAX_FORKS) {
            forks[fork_count] = run->state;
            forks[fork_count++].pc = run->next.target;
        }
        if (flow <= PT_JVM_BRANCH) {
            execute(run);
            run->state.pc += 4;
        } else if (flow == PT_JVM_JUMP && is_new_target(&jumps, run->next.target)) {
            run->state.pc = run->next.target;
        } else {
            while (fork_count && !is_new_target(&jumps, forks[fork_count - 1].pc))
                fork_count--;
            if (!fork_count)
                break;
            run->state = forks[--fork_count];
        }
    }
    return false;
}

bool pt_jvm_emulate(struct pt_jvm_search *search, enum pt_jvm_code_kind kind, uint32_t max_steps)
{
    struct pt_agent_host *host = search->jvm->host;
    struct arm_emulation run = {
        *search, {.pc = search->walk->pc}, .code = {.source = &search->jvm->memory}};

    for (unsigned name = 0; name < SP; name++) {
        if (!host->read_register(host, name, &run.state.registers[name]))
            run.state.registers[name] = UNKNOWN;
    }
    run.state.registers[SP] = search->walk->sp;
    run.search.emulated_word = emulated_word;

    bool found = search_ways(&run,
                             kind == PT_JVM_IN_STUB          ? judge_stub
                             : kind == PT_JVM_IN_INTERPRETER ? judge_interpreter
                                                             : judge_compiled,
                             max_steps);
    search->certain = run.search.certain;
    return found;
}
