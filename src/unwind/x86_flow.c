#include "src/unwind/x86_flow.h"

#include "src/unwind/arch.h"

#define WORD 8
#define CALL_ALIGNMENT 16
#define MAX_DECODED 100000      /* then a module's instructions start afresh, at 5 MiB */
#define CALLEE_INSTRUCTIONS 256 /* searched for a way to its return */
#define CALLEE_DEPTH 3
#define REACH_INSTRUCTIONS 4096 /* a longer function may lead anywhere */

#define PUSH_FROM_GOT "\xff\x35"
#define JUMP_THROUGH_GOT "\xff\x25"
#define GOT_INSTRUCTION_SIZE 6
#define BND 0xf2
#define PAUSE "\xf3\x90"

struct instruction {
    struct pt_x86_instruction decoded;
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

static bool starts_with(struct pt_flow *flow, uint64_t elf_addr, const char *two_bytes)
{
    char code[2];

    return pt_module_read(flow->module, elf_addr, code, sizeof(code)) &&
           memcmp(code, two_bytes, sizeof(code)) == 0;
}

/* A jump through the GOT is a tail call. In the PLT's header, two words lie on top of the return
 * address by then. */
static struct pt_x86_instruction leave_through_got(struct pt_flow *flow, uint64_t elf_addr,
                                                   uint8_t size)
{
    bool in_header = starts_with(flow, elf_addr - GOT_INSTRUCTION_SIZE, PUSH_FROM_GOT);

    return (struct pt_x86_instruction){
        .action = PT_X86_RETURN, .length = size, .number = in_header ? 2 * WORD : 0};
}

static struct pt_x86_instruction decode(struct pt_flow *flow, uint64_t elf_addr)
{
    uint8_t code[PT_X86_LONGEST_INSTRUCTION] = {0};
    size_t size = sizeof(code);

    while (size && !pt_module_read(flow->module, elf_addr, code, size))
        size--;
    /* Zeros fill the gaps between sections, and would decode. */
    if (!code[0] && !code[1])
        return (struct pt_x86_instruction){.action = PT_X86_TRAP};

    uint8_t prefix = code[0] == BND;
    if (memcmp(code + prefix, JUMP_THROUGH_GOT, strlen(JUMP_THROUGH_GOT)) == 0)
        return leave_through_got(flow, elf_addr, prefix + GOT_INSTRUCTION_SIZE);
    return pt_x86_decode(code, size, elf_addr);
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
                            &(struct instruction){.decoded = decode(flow, elf_addr)}, 1);
    return index;
}

bool pt_flow_has_visited(const struct pt_flow *flow, uint64_t elf_addr)
{
    uint32_t found = pt_int_map_get(&flow->by_address, elf_addr);

    return found && instruction_at(flow, found - 1)->stretch >= flow->first_stretch;
}

static bool is_address(struct pt_flow_value value)
{
    return value.base != PT_X86_NONE && !value.loaded;
}

static uint64_t made_up_word(void *user, uint64_t address)
{
    return address | PT_X86_UNKNOWN;
}

/* A frame has too many stores to record. A new one counts only if it saves a caller's register. */
static bool is_notable(const struct pt_x86_state *machine, const struct pt_x86_instruction *store)
{
    uint64_t address = pt_x86_register(machine, store->target, store->number);
    struct pt_flow_value value = pt_flow_value_of(pt_x86_register(machine, store->source, 0));

    return (pt_flow_value_of(address).base == PT_X86_SP && is_address(value) && !value.offset &&
            pt_arch.preserved & pt_register_bit(value.base)) ||
           pt_x86_has_stored(machine, address);
}

static void execute(struct pt_flow_state *state, const struct pt_x86_instruction *next)
{
    static const struct pt_x86_memory memory = {made_up_word, NULL};

    if (next->action == PT_X86_AND) /* the made-up numbers have no true alignment */
        state->machine.registers[next->target] = PT_X86_UNKNOWN;
    else if (next->action != PT_X86_STORE || is_notable(&state->machine, next))
        pt_x86_execute(&state->machine, &memory, next);
}

/* Whether no instruction is known to come after it. */
static bool ends_way(const struct pt_x86_instruction *next)
{
    return next->action == PT_X86_RETURN || next->action > PT_X86_JUMP;
}

static void note_call(struct pt_flow_state *state)
{
    struct pt_flow_value sp = pt_flow_register(state, PT_X86_SP);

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

        for (seen[count] = index_of(flow, state->machine.pc); seen[at] != seen[count];)
            at++;

        struct pt_x86_instruction next = instruction_at(flow, seen[at])->decoded;
        bool goes_on = at == count && !ends_way(&next);
        count += at == count;
        state->machine.pc += next.length;
        if (next.action == PT_X86_RETURN && next.length < GOT_INSTRUCTION_SIZE &&
            pt_flow_same(pt_flow_register(state, PT_X86_SP),
                         (struct pt_flow_value){.base = PT_X86_SP}))
            return true;
        if (goes_on && next.action == PT_X86_CALL)
            goes_on = next.number && depth && is_known_to_return(flow, next.number, depth - 1);

        struct pt_flow_state straight_on = *state;
        if (next.action == PT_X86_JUMP || next.action == PT_X86_BRANCH)
            state->machine.pc = next.number;
        execute(state, &next);
        if (!goes_on)
            g_array_set_size(ways, ways->len - 1);
        else if (next.action == PT_X86_BRANCH)
            g_array_append_val(ways, straight_on);
    }
    return false;
}

static struct pt_flow_state state_at(uint64_t start)
{
    struct pt_flow_state state = {.machine.pc = start, .call_sp.base = PT_X86_NONE};

    for (uint64_t i = 0; i < PT_X86_NONE; i++)
        state.machine.registers[i] = (i + 1) << PT_FLOW_BASE_SHIFT;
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
static bool take_call(struct pt_flow *flow, struct pt_flow_state *state, uint64_t callee,
                      struct pt_flow_stretch *stretch)
{
    struct pt_flow_value sp = pt_flow_register(state, PT_X86_SP);

    state->passed_call = true;
    state->called_without_frame |= pt_flow_counts_from(sp, PT_X86_SP) && !sp.offset;
    if (callee && is_known_to_return(flow, callee, CALLEE_DEPTH))
        return true;
    if (pt_flow_counts_from(sp, PT_X86_SP))
        *((sp.offset + WORD) % CALL_ALIGNMENT ? &stretch->misaligned_call
                                              : &stretch->aligned_call) = true;
    else /* as after alloca */
        stretch->aligned_call |= pt_flow_counts_from(pt_flow_register(state, PT_X86_BP), PT_X86_SP);
    note_call(state);
    g_array_append_vals(flow->starts, state, 1);
    return false;
}

static bool follows_returning_call(struct pt_flow *flow, uint64_t elf_addr)
{
    struct pt_x86_instruction next =
        instruction_at(flow, index_of(flow, elf_addr - PT_X86_DIRECT_CALL_SIZE))->decoded;

    return next.action == PT_X86_CALL && next.length == PT_X86_DIRECT_CALL_SIZE && next.number &&
           is_known_to_return(flow, next.number, CALLEE_DEPTH);
}

/* A return to an address that the code has pushed itself is only a jump. */
static void take_return(struct pt_flow_state *state, const struct pt_x86_instruction *next,
                        struct pt_flow_stretch *stretch)
{
    uint64_t address = pt_x86_register(&state->machine, PT_X86_SP, next->number);
    struct pt_flow_value slot = pt_flow_value_of(address);

    if (!is_address(slot) || pt_x86_has_stored(&state->machine, address))
        return;
    state->machine.pc -= next->length;
    state->machine.registers[PT_X86_SP] = address;
    if (stretch->returns) {
        stretch->returns_disagree |=
            !pt_flow_same(slot, pt_flow_register(&stretch->at_return, PT_X86_SP));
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
    struct pt_flow_value sp = pt_flow_register(state, PT_X86_SP);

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
    if (pt_flow_counts_from(sp, PT_X86_SP)) {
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
        uint32_t index = index_of(flow, state->machine.pc);
        const struct pt_x86_instruction *next = &instruction_at(flow, index)->decoded;

        if (!visit(flow, index, state, stretch))
            return;
        if (flow->target_ends_call
                ? next->action == PT_X86_CALL && state->machine.pc + next->length == flow->target
                : state->machine.pc == flow->target) {
            stretch->reaches_target = true;
            stretch->at_target = *state;
        }
        state->machine.pc += next->length;
        switch (next->action) {
        case PT_X86_TRAP:
        case PT_X86_JUMP_INDIRECT:
        case PT_X86_JUMP_TABLE:
            if (pt_flow_counts_from(pt_flow_register(state, PT_X86_SP), PT_X86_SP))
                stretch->dispatch_depth =
                    MAX(stretch->dispatch_depth, -pt_flow_register(state, PT_X86_SP).offset);
            return;
        case PT_X86_RETURN:
            take_return(state, next, stretch);
            return;
        case PT_X86_CALL:
            execute(state, next);
            if (!take_call(flow, state, next->number, stretch))
                return;
            break;
        case PT_X86_BRANCH:
            g_array_append_vals(flow->branches, state, 1);
            g_array_index(flow->branches, struct pt_flow_state, flow->branches->len - 1)
                .machine.pc = next->number;
            break;
        case PT_X86_JUMP:
            state->machine.pc = next->number;
            break;
        default:
            execute(state, next);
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

/* A retpoline is a call with a pause behind it, and a return to what was just stored is a jump. */
static bool may_lead_anywhere(struct pt_flow *flow, const struct pt_x86_instruction *last,
                              const struct pt_x86_instruction *next, uint64_t end)
{
    if (next->action == PT_X86_RETURN)
        return next->length >= GOT_INSTRUCTION_SIZE || last->action == PT_X86_PUSH ||
               (last->action == PT_X86_STORE && last->target == PT_X86_SP && !last->number);
    if (next->action == PT_X86_CALL)
        return starts_with(flow, end, PAUSE);
    return next->action == PT_X86_TRAP ? !next->length : ends_way(next);
}

bool pt_flow_may_reach(struct pt_flow *flow, uint64_t entry, uint64_t elf_addr)
{
    g_autoptr(GArray) ways = g_array_new(false, false, sizeof(entry));
    unsigned left = REACH_INSTRUCTIONS;

    flow->stretch++;
    g_array_append_val(ways, entry);
    for (guint i = 0; i < ways->len; i++) {
        struct pt_x86_instruction last = {0};

        for (uint64_t pc = g_array_index(ways, uint64_t, i);
             last.action != PT_X86_RETURN && last.action != PT_X86_JUMP; pc += last.length) {
            struct instruction *next = instruction_at(flow, index_of(flow, pc));

            if (!left-- || elf_addr - pc < next->decoded.length ||
                may_lead_anywhere(flow, &last, &next->decoded, pc + next->decoded.length))
                return true;
            if (next->stretch == flow->stretch)
                break;
            next->stretch = flow->stretch;
            last = next->decoded;
            if (last.action == PT_X86_BRANCH || last.action == PT_X86_JUMP)
                g_array_append_val(ways, last.number);
        }
    }
    return false;
}
