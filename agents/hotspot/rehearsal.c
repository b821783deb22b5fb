#include "agents/hotspot/rehearsal.h"

#define MAX_STORES 256
#define MAX_BRANCHES 32
#define MAX_TARGETS 128
#define MAX_KEPT_INSTRUCTIONS (1 << 16) /* of one blob */
#define LONGEST_INSTRUCTION 15

#define BIT(name) (1U << PT_X86_##name)
#define KEPT_BY_CALLS (BIT(BX) | BIT(BP) | BIT(SP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15))

struct pt_rehearsal {
    const struct pt_memory *memory;
    struct pt_x86_decoder *decoder;

    /* The rest is of the current run. */
    const struct pt_rehearsal_script *script;
    struct pt_jvm_blob *blob;
    struct {
        uint64_t address, value;
    } stores[MAX_STORES]; /* a state's own are the first store_count */
    struct pt_x86_state branches[MAX_BRANCHES];
    uint64_t targets[MAX_TARGETS]; /* of the jumps that were followed */
    uint32_t branch_count, target_count;
    uint64_t window_start;
    struct pt_memory_struct window; /* onto the code */
};

struct pt_rehearsal *pt_rehearsal_create(const struct pt_memory *memory)
{
    struct pt_x86_decoder *decoder = pt_x86_decoder_create();

    if (!decoder)
        return NULL;

    struct pt_rehearsal *rehearsal = g_new0(struct pt_rehearsal, 1);
    rehearsal->memory = memory;
    rehearsal->decoder = decoder;
    return rehearsal;
}

void pt_rehearsal_destroy(struct pt_rehearsal *rehearsal)
{
    if (!rehearsal)
        return;
    pt_x86_decoder_destroy(rehearsal->decoder);
    g_free(rehearsal);
}

static bool decode(struct pt_rehearsal *rehearsal, uint64_t pc, struct pt_x86_instruction *result)
{
    struct pt_memory_struct *window = &rehearsal->window;
    uint64_t left = rehearsal->blob->code_end - pc;
    uint64_t offset = pc - rehearsal->window_start;

    if (rehearsal->blob->text.size) {
        const uint8_t *code = rehearsal->blob->text.data + (pc - rehearsal->blob->code);

        *result = pt_x86_decode(rehearsal->decoder, pc, code, left);
        return true;
    }
    if (offset >= window->size || window->size - offset < MIN(left, LONGEST_INSTRUCTION)) {
        if (!pt_memory_read_struct(rehearsal->memory, pc, left, window)) {
            window->size = 0;
            return false;
        }
        rehearsal->window_start = pc;
        offset = 0;
    }
    *result = pt_x86_decode(rehearsal->decoder, pc, window->bytes + offset, window->size - offset);
    return true;
}

/* The JVM patches its code, but never so that the height of the stack changes. */
static bool fetch(struct pt_rehearsal *rehearsal, uint64_t pc, struct pt_x86_instruction *result)
{
    struct pt_jvm_blob *blob = rehearsal->blob;
    uint32_t known = pt_int_map_get(&blob->steps, pc - blob->code);

    if (known) {
        *result = g_array_index(blob->instructions, struct pt_x86_instruction, known - 1);
        return true;
    }
    if (!pt_jvm_blob_has_code(blob, pc) || !decode(rehearsal, pc, result))
        return false;
    if (!blob->instructions)
        blob->instructions = g_array_new(false, false, sizeof(*result));
    if (blob->instructions->len < MAX_KEPT_INSTRUCTIONS) {
        g_array_append_val(blob->instructions, *result);
        pt_int_map_intern(&blob->steps, pc - blob->code, blob->instructions->len);
    }
    return true;
}

bool pt_rehearsal_decode(struct pt_rehearsal *rehearsal, struct pt_jvm_blob *blob, uint64_t pc,
                         struct pt_x86_instruction *result)
{
    rehearsal->blob = blob;
    rehearsal->window.size = 0;
    return fetch(rehearsal, pc, result);
}

uint64_t pt_rehearsal_word(const struct pt_rehearsal *rehearsal, const struct pt_x86_state *state,
                           uint64_t address)
{
    for (uint32_t i = state->store_count; i-- > 0;) {
        if (rehearsal->stores[i].address == address)
            return rehearsal->stores[i].value;
    }
    return rehearsal->script->read_stack(rehearsal->script->user, address);
}

static uint64_t sum(uint64_t base, uint64_t number)
{
    return base ? base + number : 0;
}

static bool store(struct pt_rehearsal *rehearsal, struct pt_x86_state *state, uint64_t address,
                  uint64_t value)
{
    if (!address || state->store_count == MAX_STORES)
        return false;
    rehearsal->stores[state->store_count].address = address;
    rehearsal->stores[state->store_count++].value = value;
    return true;
}

static void pop(const struct pt_rehearsal *rehearsal, struct pt_x86_state *state, uint8_t target)
{
    uint64_t top = state->registers[PT_X86_SP];

    state->registers[PT_X86_SP] = sum(top, PT_WORD);
    state->registers[target] = pt_rehearsal_word(rehearsal, state, top);
}

static void spoil(struct pt_x86_state *state, uint16_t mask)
{
    for (; mask; mask &= mask - 1)
        state->registers[__builtin_ctz(mask)] = 0;
}

/* False for a place that was jumped to before, which ends every loop. */
static bool is_new_target(struct pt_rehearsal *rehearsal, uint64_t pc)
{
    for (uint32_t i = 0; i < rehearsal->target_count; i++) {
        if (rehearsal->targets[i] == pc)
            return false;
    }
    if (rehearsal->target_count == MAX_TARGETS)
        return false;
    rehearsal->targets[rehearsal->target_count++] = pc;
    return true;
}

static void note_branch(struct pt_rehearsal *rehearsal, const struct pt_x86_state *state,
                        uint64_t target)
{
    if (rehearsal->branch_count == MAX_BRANCHES || !pt_jvm_blob_has_code(rehearsal->blob, target))
        return;
    rehearsal->branches[rehearsal->branch_count] = *state;
    rehearsal->branches[rehearsal->branch_count++].pc = target;
}

/* False if the path ends here. */
static bool perform(struct pt_rehearsal *rehearsal, struct pt_x86_state *state,
                    const struct pt_x86_instruction *instruction)
{
    uint64_t *target = &state->registers[instruction->target];
    uint64_t *sp = &state->registers[PT_X86_SP];
    uint64_t source = state->registers[instruction->source];

    state->pc += instruction->length;
    switch (instruction->action) {
    case PT_X86_OTHER:
        spoil(state, instruction->spoils);
        return true;
    case PT_X86_ADD:
        *target = sum(source, instruction->number);
        return true;
    case PT_X86_AND:
        *target &= instruction->number;
        return true;
    case PT_X86_LOAD:
        *target = pt_rehearsal_word(rehearsal, state, sum(source, instruction->number));
        return true;
    case PT_X86_STORE:
        return !*target || store(rehearsal, state, *target + instruction->number, source);
    case PT_X86_PUSH:
        *sp = sum(*sp, -PT_WORD);
        return store(rehearsal, state, *sp, source);
    case PT_X86_POP:
        pop(rehearsal, state, instruction->target);
        return true;
    case PT_X86_LEAVE:
        *sp = state->registers[PT_X86_BP];
        pop(rehearsal, state, PT_X86_BP);
        return true;
    case PT_X86_CALL:
        spoil(state, (uint16_t)~KEPT_BY_CALLS);
        return true;
    case PT_X86_BRANCH:
        note_branch(rehearsal, state, instruction->number);
        return true;
    case PT_X86_JUMP:
        state->pc = instruction->number;
        return is_new_target(rehearsal, state->pc);
    default:
        return false;
    }
}

static bool go_back(struct pt_rehearsal *rehearsal, struct pt_x86_state *state)
{
    while (rehearsal->branch_count) {
        *state = rehearsal->branches[--rehearsal->branch_count];
        if (is_new_target(rehearsal, state->pc))
            return true;
    }
    return false;
}

bool pt_rehearsal_run(struct pt_rehearsal *rehearsal, struct pt_jvm_blob *blob,
                      struct pt_x86_state state, const struct pt_rehearsal_script *script)
{
    rehearsal->script = script;
    rehearsal->blob = blob;
    rehearsal->branch_count = rehearsal->target_count = rehearsal->window.size = 0;

    for (uint32_t steps = 0; steps < script->max_steps; steps++) {
        struct pt_x86_instruction next;
        enum pt_rehearsal_verdict verdict = fetch(rehearsal, state.pc, &next)
                                                ? script->judge(script->user, &state, &next)
                                                : PT_REHEARSAL_GO_BACK;

        if (verdict == PT_REHEARSAL_DONE)
            return true;
        if ((verdict == PT_REHEARSAL_GO_BACK || !perform(rehearsal, &state, &next)) &&
            !go_back(rehearsal, &state))
            break;
        state.registers[PT_X86_NONE] = 0;
    }
    return false;
}
