#include "src/unwind/x86_emulator.h"

#define WORD UINT64_C(8)
#define MAX_FORKS 32          /* ways that wait to be tried */
#define MAX_DECODED (1 << 16) /* then a piece of code starts afresh */

static unsigned find_store(const struct pt_x86_state *state, uint64_t address)
{
    unsigned index = 0;

    while (index < state->store_count && state->stores[index].address != address)
        index++;
    return index;
}

bool pt_x86_has_stored(const struct pt_x86_state *state, uint64_t address)
{
    return find_store(state, address) < state->store_count;
}

uint64_t pt_x86_load(const struct pt_x86_state *state, const struct pt_x86_memory *memory,
                     uint64_t address)
{
    if (address & PT_X86_UNKNOWN)
        return PT_X86_UNKNOWN;

    unsigned index = find_store(state, address);
    return index < state->store_count ? state->stores[index].value
                                      : memory->word_at(memory->user, address);
}

/* What an epilogue reads back is written first, so later stores may go unrecorded. */
static void store(struct pt_x86_state *state, uint64_t address, uint64_t value)
{
    unsigned index = find_store(state, address);

    if (address & PT_X86_UNKNOWN || index == PT_X86_MAX_STORES)
        return;
    state->stores[index].address = address;
    state->stores[index].value = value;
    state->store_count = MAX(state->store_count, index + 1);
}

static void pop(struct pt_x86_state *state, const struct pt_x86_memory *memory, unsigned target)
{
    uint64_t top = state->registers[PT_X86_SP];

    state->registers[PT_X86_SP] = pt_x86_register(state, PT_X86_SP, WORD);
    if (target != PT_X86_NONE)
        state->registers[target] = pt_x86_load(state, memory, top);
}

void pt_x86_execute(struct pt_x86_state *state, const struct pt_x86_memory *memory,
                    const struct pt_x86_instruction *instruction)
{
    uint64_t *registers = state->registers;
    unsigned target = instruction->target;
    uint64_t number = instruction->number;
    uint64_t source = pt_x86_register(state, instruction->source, 0);

    switch (instruction->action) {
    case PT_X86_ADD:
        registers[target] = pt_x86_register(state, instruction->source, number);
        break;
    case PT_X86_AND:
        registers[target] = source & PT_X86_UNKNOWN ? PT_X86_UNKNOWN : source & number;
        break;
    case PT_X86_LOAD:
        registers[target] =
            pt_x86_load(state, memory, pt_x86_register(state, instruction->source, number));
        break;
    case PT_X86_STORE:
        store(state, pt_x86_register(state, target, number), source);
        break;
    case PT_X86_PUSH:
        registers[PT_X86_SP] = pt_x86_register(state, PT_X86_SP, -WORD);
        store(state, registers[PT_X86_SP], source);
        break;
    case PT_X86_POP:
        pop(state, memory, target);
        break;
    case PT_X86_LEAVE:
        registers[PT_X86_SP] = registers[PT_X86_BP];
        pop(state, memory, PT_X86_BP);
        break;
    default:
        for (uint32_t left = instruction->clobbers % (1U << PT_X86_NONE); left; left &= left - 1)
            registers[__builtin_ctz(left)] = PT_X86_UNKNOWN;
    }
}

void pt_x86_code_deinit(struct pt_x86_code *code)
{
    g_clear_pointer(&code->decoded, g_array_unref);
    pt_int_map_clear(&code->by_offset);
}

static struct pt_x86_instruction decode(const struct pt_x86_code *code, const uint8_t *bytes,
                                        size_t size, uint64_t pc)
{
    if (code->only_frame) {
        struct pt_x86_instruction quick = pt_x86_decode_flow(bytes, size, pc);

        if (!(quick.clobbers & PT_X86_FRAME_REGISTERS) && quick.action <= PT_X86_JUMP)
            return quick;
    }
    return pt_x86_decode(bytes, size, pc);
}

/* The number of the instruction at @pc, from 1; or 0, and a trap. A runtime may patch its code,
 * but never so that the height of the stack changes. */
static uint32_t fetch(struct pt_x86_code *code, const struct pt_x86_search *search, uint64_t pc,
                      struct pt_x86_instruction *result)
{
    uint64_t offset = pc - code->start;
    uint32_t number = offset < code->size ? pt_int_map_get(&code->by_offset, offset) : 0;
    uint8_t copy[PT_X86_LONGEST_INSTRUCTION];
    size_t size = MIN(code->size - offset, sizeof(copy));

    *result = number ? g_array_index(code->decoded, struct pt_x86_instruction, number - 1)
                     : (struct pt_x86_instruction){.action = PT_X86_TRAP};
    if (number || offset >= code->size ||
        (!code->bytes && !search->read_code(search->memory.user, pc, copy, size)))
        return number;
    *result = decode(code, code->bytes ? code->bytes + offset : copy, size, pc);
    code->decoded = code->decoded ?: g_array_new(false, false, sizeof(*result));
    return pt_int_map_intern(&code->by_offset, offset,
                             g_array_append_val(code->decoded, *result)->len);
}

static void copy_state(struct pt_x86_state *to, const struct pt_x86_state *from)
{
    memcpy(to, from,
           offsetof(struct pt_x86_state, stores) + from->store_count * sizeof(*from->stores));
}

bool pt_x86_search_run(const struct pt_x86_search *search, struct pt_x86_code *code,
                       struct pt_x86_state *state)
{
    struct pt_x86_state forks[MAX_FORKS];
    unsigned fork_count = 0;
    bool jumped = false;

    if (code->by_offset.count >= MAX_DECODED)
        pt_x86_code_deinit(code);

    g_autofree uint8_t *marked = g_malloc0((code->by_offset.count + search->max_steps) / 8 + 1);
    for (uint32_t steps = 0; steps < search->max_steps;) {
        struct pt_x86_instruction next;
        uint32_t number = fetch(code, search, state->pc, &next);
        enum pt_x86_verdict verdict = PT_X86_GO_BACK;
        bool marks = jumped || search->heads_for_end; /* which ends every loop */

        if (number && !(marks && marked[number / 8] >> number % 8 & 1)) {
            marked[number / 8] |= marks << number % 8;
            verdict = search->judge(search->memory.user, state, &next);
            steps++;
        }
        if (verdict == PT_X86_DONE)
            return true;

        uint64_t after = state->pc + next.length;
        jumped = next.action == PT_X86_JUMP;
        if (verdict == PT_X86_GO_ON && next.action <= PT_X86_CALL) {
            pt_x86_execute(state, &search->memory, &next);
            state->pc = after;
        } else if (verdict == PT_X86_GO_ON && next.action == PT_X86_JUMP) {
            state->pc = next.number;
        } else if (verdict == PT_X86_GO_ON && next.action == PT_X86_BRANCH) {
            state->pc = search->heads_for_end ? MAX(after, next.number) : after;
            if (fork_count < MAX_FORKS) {
                copy_state(&forks[fork_count], state);
                forks[fork_count].pc = state->pc == after ? next.number : after;
                fork_count += forks[fork_count].pc - code->start < code->size;
            }
        } else if (fork_count) {
            copy_state(state, &forks[--fork_count]);
            jumped = true;
        } else {
            break;
        }
    }
    return false;
}
