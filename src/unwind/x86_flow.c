#include "src/unwind/x86_flow.h"

#include <glib.h>

#include "src/base/int_map.h"
#include "src/unwind/arch.h"
#include "src/unwind/x86_effect.h"

#define WORD 8
#define CALL_ALIGNMENT 16
#define LONGEST_INSTRUCTION 15
#define MAX_DECODED 100000 /* then a module's instructions start afresh, at 5 MiB */
#define MAX_OFFSET (1 << 30)
#define CALLEE_INSTRUCTIONS 256 /* searched for a way to its return */
#define CALLEE_DEPTH 3

#define PUSH_FROM_GOT "\xff\x35"
#define JUMP_THROUGH_GOT "\xff\x25"
#define GOT_INSTRUCTION_SIZE 6
#define DIRECT_CALL_SIZE 5
#define BND 0xf2

static const struct pt_flow_value unknown = {.base = PT_NO_REGISTER};

struct instruction {
    struct pt_x86_effect effect;
    uint64_t stretch;        /* the latest that visited it */
    struct pt_flow_value sp; /* then */
    enum {
        NOT_ASKED,
        RETURNS,
        MAY_NOT_RETURN
    } as_callee;
};

struct pt_flow {
    struct pt_module *module;
    struct pt_effect_decoder *decoder; /* only during searches, since it is large */
    GArray *instructions;
    struct pt_int_map by_address; /* to an index, plus 1 */
    unsigned allowance;

    uint64_t target;
    bool target_ends_call;
    uint64_t first_stretch; /* of this search */
    uint64_t stretch;
    GArray *starts; /* of struct pt_flow_state: a queue of stretches */
    guint next_start;
    guint earlier_starts; /* those that were known before the latest stretch */
    GArray *branches;     /* of struct pt_flow_state, within the stretch */
    GArray *visited;      /* the indexes of its instructions */
};

struct pt_flow *pt_flow_create(struct pt_module *module)
{
    struct pt_flow *flow = g_new0(struct pt_flow, 1);

    flow->module = module;
    flow->instructions = g_array_new(false, false, sizeof(struct instruction));
    return flow;
}

void pt_flow_rest(struct pt_flow *flow)
{
    g_clear_pointer(&flow->decoder, pt_effect_decoder_destroy);
    g_clear_pointer(&flow->starts, g_array_unref);
    g_clear_pointer(&flow->branches, g_array_unref);
    g_clear_pointer(&flow->visited, g_array_unref);
    if (flow->instructions->len > MAX_DECODED) {
        g_array_set_size(flow->instructions, 0);
        pt_int_map_clear(&flow->by_address);
    }
}

void pt_flow_destroy(struct pt_flow *flow)
{
    pt_flow_rest(flow);
    g_array_unref(flow->instructions);
    pt_int_map_clear(&flow->by_address);
    g_free(flow);
}

void pt_flow_allow(struct pt_flow *flow, unsigned instructions)
{
    flow->allowance = instructions;
}

/* A jump through the GOT is a tail call. In the PLT's header, two words lie on top of the return
 * address by then. */
static struct pt_x86_effect leave_through_got(struct pt_flow *flow, uint64_t elf_addr, uint8_t size)
{
    char before[sizeof(PUSH_FROM_GOT) - 1];
    bool in_header =
        pt_module_read(flow->module, elf_addr - GOT_INSTRUCTION_SIZE, before, sizeof(before)) &&
        memcmp(before, PUSH_FROM_GOT, sizeof(before)) == 0;

    return (struct pt_x86_effect){
        .action = PT_X86_RETURN, .size = size, .number = in_header ? 2 * WORD : 0};
}

static struct pt_x86_effect decode(struct pt_flow *flow, uint64_t elf_addr)
{
    uint8_t code[LONGEST_INSTRUCTION] = {0};
    size_t size = sizeof(code);

    while (size && !pt_module_read(flow->module, elf_addr, code, size))
        size--;
    /* Zeros fill the gaps between sections, and would decode. */
    if (!code[0] && !code[1])
        return (struct pt_x86_effect){.action = PT_X86_DEAD_END};

    uint8_t prefix = code[0] == BND;
    if (memcmp(code + prefix, JUMP_THROUGH_GOT, strlen(JUMP_THROUGH_GOT)) == 0)
        return leave_through_got(flow, elf_addr, prefix + GOT_INSTRUCTION_SIZE);
    flow->decoder = flow->decoder ?: pt_effect_decoder_create();
    return pt_effect_decode(flow->decoder, code, size);
}

static struct instruction *instruction_at(const struct pt_flow *flow, uint32_t index)
{
    return &g_array_index(flow->instructions, struct instruction, index);
}

static uint32_t index_of(struct pt_flow *flow, uint64_t elf_addr)
{
    uint32_t index =
        pt_int_map_intern(&flow->by_address, elf_addr, flow->instructions->len + 1) - 1;

    if (index == flow->instructions->len)
        g_array_append_vals(flow->instructions,
                            &(struct instruction){.effect = decode(flow, elf_addr)}, 1);
    return index;
}

bool pt_flow_has_visited(const struct pt_flow *flow, uint64_t elf_addr)
{
    uint32_t found = pt_int_map_get(&flow->by_address, elf_addr);

    return found && instruction_at(flow, found - 1)->stretch >= flow->first_stretch;
}

static struct pt_flow_value get(const struct pt_flow_state *state, unsigned index, int64_t plus)
{
    if (index >= PT_FLOW_REGISTERS || plus > MAX_OFFSET || plus < -MAX_OFFSET)
        return unknown;

    struct pt_flow_value value = state->registers[index];
    int64_t offset = value.offset + plus;
    if (value.base == PT_NO_REGISTER || (plus && value.loaded) || ABS(offset) > MAX_OFFSET)
        return unknown;
    value.offset = (int32_t)offset;
    return value;
}

static void set(struct pt_flow_state *state, unsigned index, struct pt_flow_value value)
{
    if (index < PT_FLOW_REGISTERS)
        state->registers[index] = value;
}

static bool is_address(struct pt_flow_value value)
{
    return value.base != PT_NO_REGISTER && !value.loaded;
}

static unsigned find_write(const struct pt_flow_state *state, struct pt_flow_value address)
{
    unsigned index = 0;

    while (index < state->write_count && !pt_flow_same(state->writes[index].address, address))
        index++;
    return index;
}

static struct pt_flow_value load(const struct pt_flow_state *state, struct pt_flow_value address)
{
    unsigned index = find_write(state, address);

    if (!is_address(address))
        return unknown;
    if (index < state->write_count)
        return state->writes[index].value;
    address.loaded = true;
    return address;
}

/* A frame has too many stores to record, so a new one counts only if it is @notable. */
static void store(struct pt_flow_state *state, struct pt_flow_value address,
                  struct pt_flow_value value, bool notable)
{
    unsigned index = find_write(state, address);

    if (!is_address(address) || index == PT_FLOW_WRITES ||
        (index == state->write_count && !notable))
        return;
    state->writes[index].address = address;
    state->writes[index].value = value;
    state->write_count = MAX(state->write_count, index + 1);
}

static void pop(struct pt_flow_state *state, unsigned index)
{
    struct pt_flow_value value = load(state, get(state, pt_arch.sp, 0));

    set(state, pt_arch.sp, get(state, pt_arch.sp, WORD));
    set(state, index, value);
}

static void play(struct pt_flow_state *state, const struct pt_x86_effect *effect)
{
    struct pt_flow_value subject = get(state, effect->subject, 0);
    struct pt_flow_value operand = get(state, effect->base, effect->number);

    switch (effect->action) {
    case PT_X86_PUSH:
        set(state, pt_arch.sp, get(state, pt_arch.sp, -WORD));
        store(state, get(state, pt_arch.sp, 0), subject, true);
        break;
    case PT_X86_POP:
        pop(state, effect->subject);
        break;
    case PT_X86_LEAVE:
        set(state, pt_arch.sp, get(state, pt_arch.frame_pointer, 0));
        pop(state, pt_arch.frame_pointer);
        break;
    case PT_X86_SET:
        set(state, effect->subject, operand);
        break;
    case PT_X86_MASK:
        set(state, effect->subject, unknown);
        break;
    case PT_X86_LOAD:
        set(state, effect->subject, load(state, operand));
        break;
    case PT_X86_STORE:
        store(state, operand, subject,
              operand.base == pt_arch.sp && is_address(subject) && !subject.offset &&
                  pt_arch.preserved & pt_register_bit(subject.base));
        break;
    default:
        for (uint32_t left = effect->spoiled; left; left &= left - 1)
            set(state, __builtin_ctz(left), unknown);
    }
}

static void note_call(struct pt_flow_state *state)
{
    struct pt_flow_value sp = state->registers[pt_arch.sp];

    if (is_address(sp) && (sp.base != state->call_sp.base || sp.offset > state->call_sp.offset))
        state->call_sp = sp;
}

static bool is_known_to_return(struct pt_flow *flow, uint64_t entry, unsigned depth);

/* Each way is a state of its own. The return must find the stack pointer where it was, or the way
 * has run on into another function. */
static bool has_way_to_return(struct pt_flow *flow, GArray *ways, unsigned depth)
{
    uint32_t seen[CALLEE_INSTRUCTIONS + 1];

    for (unsigned count = 0; ways->len && count < CALLEE_INSTRUCTIONS;) {
        struct pt_flow_state *state = &g_array_index(ways, struct pt_flow_state, ways->len - 1);
        unsigned at = 0;

        for (seen[count] = index_of(flow, state->pc); seen[at] != seen[count];)
            at++;

        struct pt_x86_effect effect = instruction_at(flow, seen[at])->effect;
        bool goes_on = at == count && effect.action != PT_X86_RETURN &&
                       effect.action != PT_X86_DEAD_END && effect.action != PT_X86_HAND_OVER;
        count += at == count;
        state->pc += effect.size;
        if (effect.action == PT_X86_RETURN && effect.size < GOT_INSTRUCTION_SIZE &&
            pt_flow_same(state->registers[pt_arch.sp], (struct pt_flow_value){.base = pt_arch.sp}))
            return true;
        if (goes_on && effect.action == PT_X86_CALL)
            goes_on = effect.number && depth &&
                      is_known_to_return(flow, state->pc + effect.number, depth - 1);

        struct pt_flow_state straight_on = *state;
        if (effect.action == PT_X86_JUMP || effect.action == PT_X86_BRANCH)
            state->pc += effect.number;
        play(state, &effect);
        if (!goes_on)
            g_array_set_size(ways, ways->len - 1);
        else if (effect.action == PT_X86_BRANCH)
            g_array_append_val(ways, straight_on);
    }
    return false;
}

static struct pt_flow_state state_at(uint64_t start)
{
    struct pt_flow_state state = {.pc = start, .call_sp = unknown};

    for (uint8_t i = 0; i < PT_FLOW_REGISTERS; i++)
        state.registers[i] = (struct pt_flow_value){.base = i};
    return state;
}

static bool is_known_to_return(struct pt_flow *flow, uint64_t entry, unsigned depth)
{
    uint32_t index = index_of(flow, entry);

    if (instruction_at(flow, index)->as_callee == NOT_ASKED) {
        struct pt_flow_state start = state_at(entry);
        g_autoptr(GArray) ways = g_array_new(false, false, sizeof(start));
        bool returns = has_way_to_return(flow, g_array_append_val(ways, start), depth);

        instruction_at(flow, index)->as_callee = returns ? RETURNS : MAY_NOT_RETURN;
    }
    return instruction_at(flow, index)->as_callee == RETURNS;
}

/* Whether the stretch goes on. A call to a function that the compiler saw may lack alignment. */
static bool take_call(struct pt_flow *flow, struct pt_flow_state *state, int64_t distance,
                      struct pt_flow_stretch *stretch)
{
    struct pt_flow_value sp = state->registers[pt_arch.sp];

    state->passed_call = true;
    state->called_without_frame |= pt_flow_counts_from(sp, pt_arch.sp) && !sp.offset;
    if (distance && is_known_to_return(flow, state->pc + distance, CALLEE_DEPTH))
        return true;
    if (pt_flow_counts_from(sp, pt_arch.sp))
        *((sp.offset + WORD) % CALL_ALIGNMENT ? &stretch->misaligned_call
                                              : &stretch->aligned_call) = true;
    else /* as after alloca */
        stretch->aligned_call |=
            pt_flow_counts_from(state->registers[pt_arch.frame_pointer], pt_arch.sp);
    note_call(state);
    g_array_append_vals(flow->starts, state, 1);
    return false;
}

static bool follows_returning_call(struct pt_flow *flow, uint64_t elf_addr)
{
    struct pt_x86_effect effect =
        instruction_at(flow, index_of(flow, elf_addr - DIRECT_CALL_SIZE))->effect;

    return effect.action == PT_X86_CALL && effect.size == DIRECT_CALL_SIZE && effect.number &&
           is_known_to_return(flow, elf_addr + effect.number, CALLEE_DEPTH);
}

/* A return to an address that the code has pushed itself is only a jump. */
static void take_return(struct pt_flow_state *state, const struct pt_x86_effect *effect,
                        struct pt_flow_stretch *stretch)
{
    struct pt_flow_value slot = get(state, pt_arch.sp, effect->number);

    if (!is_address(slot) || find_write(state, slot) < state->write_count)
        return;
    state->pc -= effect->size;
    state->registers[pt_arch.sp] = slot;
    if (stretch->returns) {
        stretch->returns_disagree |= !pt_flow_same(slot, stretch->at_return.registers[pt_arch.sp]);
    } else {
        stretch->returns = true;
        stretch->at_return = *state;
    }
}

/* False if the instruction has been visited. */
static bool visit(struct pt_flow *flow, uint32_t index, const struct pt_flow_state *state,
                  struct pt_flow_stretch *stretch)
{
    struct instruction *instruction = instruction_at(flow, index);
    struct pt_flow_value sp = state->registers[pt_arch.sp];

    if (instruction->stretch >= flow->first_stretch) {
        if (pt_flow_same(sp, instruction->sp))
            stretch->joins |= instruction->stretch != flow->stretch;
        else
            stretch->conflicts |= is_address(sp) && is_address(instruction->sp);
        return false;
    }
    instruction->stretch = flow->stretch;
    instruction->sp = sp;
    g_array_append_val(flow->visited, index);
    if (pt_flow_counts_from(sp, pt_arch.sp)) {
        stretch->has_frame |= sp.offset < 0;
        /* Then the call was the last of a function, and this is the next one's prologue. */
        stretch->misaligned_call |= sp.offset < 0 && state->called_without_frame;
        stretch->pops_caller |= sp.offset > 0;
    }
    return true;
}

/* Goes on until this way ends, and leaves the other side of each branch for later. */
static void follow(struct pt_flow *flow, struct pt_flow_state *state,
                   struct pt_flow_stretch *stretch)
{
    for (; flow->allowance; flow->allowance--) {
        uint32_t index = index_of(flow, state->pc);
        const struct pt_x86_effect *effect = &instruction_at(flow, index)->effect;

        if (!visit(flow, index, state, stretch))
            return;
        if (flow->target_ends_call
                ? effect->action == PT_X86_CALL && state->pc + effect->size == flow->target
                : state->pc == flow->target) {
            stretch->reaches_target = true;
            stretch->at_target = *state;
        }
        state->pc += effect->size;
        switch (effect->action) {
        case PT_X86_DEAD_END:
        case PT_X86_HAND_OVER:
            if (pt_flow_counts_from(state->registers[pt_arch.sp], pt_arch.sp))
                stretch->dispatch_depth =
                    MAX(stretch->dispatch_depth, -state->registers[pt_arch.sp].offset);
            return;
        case PT_X86_RETURN:
            take_return(state, effect, stretch);
            return;
        case PT_X86_CALL:
            play(state, effect);
            if (!take_call(flow, state, effect->number, stretch))
                return;
            break;
        case PT_X86_BRANCH:
            g_array_append_vals(flow->branches, state, 1);
            g_array_index(flow->branches, struct pt_flow_state, flow->branches->len - 1).pc +=
                effect->number;
            break;
        case PT_X86_JUMP:
            state->pc += effect->number;
            break;
        default:
            play(state, effect);
        }
    }
    stretch->exhausted = true;
}

void pt_flow_begin(struct pt_flow *flow, uint64_t start, bool after_call, uint64_t target,
                   bool target_ends_call)
{
    struct pt_flow_state state = state_at(start);

    if (!flow->starts) {
        flow->starts = g_array_new(false, false, sizeof(state));
        flow->branches = g_array_new(false, false, sizeof(state));
        flow->visited = g_array_new(false, false, sizeof(uint32_t));
    }
    state.passed_call = after_call;
    if (after_call && !follows_returning_call(flow, start))
        note_call(&state);
    g_array_append_val(g_array_set_size(flow->starts, 0), state);
    flow->next_start = 0;
    flow->first_stretch = flow->stretch + 1;
    flow->target = target;
    flow->target_ends_call = target_ends_call;
}

bool pt_flow_next(struct pt_flow *flow, struct pt_flow_stretch *stretch)
{
    if (flow->next_start == flow->starts->len || !flow->allowance)
        return false;

    struct pt_flow_state state =
        g_array_index(flow->starts, struct pt_flow_state, flow->next_start++);
    *stretch = (struct pt_flow_stretch){0};
    flow->stretch++;
    flow->earlier_starts = flow->starts->len;
    g_array_set_size(flow->visited, 0);
    g_array_set_size(flow->branches, 0);
    for (;;) {
        follow(flow, &state, stretch);
        if (!flow->branches->len ||
            (flow->target && (stretch->pops_caller || stretch->misaligned_call)))
            return true;
        state = g_array_index(flow->branches, struct pt_flow_state, flow->branches->len - 1);
        g_array_set_size(flow->branches, flow->branches->len - 1);
    }
}

void pt_flow_reject(struct pt_flow *flow)
{
    for (guint i = 0; i < flow->visited->len; i++)
        instruction_at(flow, g_array_index(flow->visited, uint32_t, i))->stretch = 0;
    g_array_set_size(flow->starts, flow->earlier_starts);
}
