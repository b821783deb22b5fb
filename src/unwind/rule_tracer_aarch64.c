/*
 * The vDSO has no unwind data, and its leaves make no frame record. But the instructions between an
 * address and the function's ret undo the frame, so following them yields a rule. Offsets count
 * from the stack pointer at that address.
 */
#include "src/unwind/rule_tracer.h"

#include <glib.h>

#include "src/unwind/aarch64.h"
#include "src/unwind/arch.h"

#define RET 0xd65f03c0U
#define SVC 0xd4000001U
#define SIZE 4 /* of an instruction */

enum {
    FIRST_TRACED = 19,
    LAST_TRACED = 30,
    SP = 31,
    UNCHANGED = -1, /* the register has the value that it had at the start */
    UNKNOWN = -2,
    MOST_INSTRUCTIONS = 512,
    MOST_OPEN_BRANCHES = 16,
};

struct trace {
    uint64_t elf_addr;
    int32_t sp;
    int32_t source[LAST_TRACED + 1]; /* the offset that a register was loaded from, or as above */
    struct {
        bool done;
        int32_t offset;
        int32_t source;
    } store[LAST_TRACED + 1];
};

static void overwrite(struct trace *trace, unsigned number)
{
    if (number <= LAST_TRACED)
        trace->source[number] = UNKNOWN;
}

static void transfer(struct trace *trace, unsigned number, bool load, int32_t offset)
{
    if (number < FIRST_TRACED || number > LAST_TRACED)
        return;
    if (!load) {
        trace->store[number].done = true;
        trace->store[number].offset = offset;
        trace->store[number].source = trace->source[number];
        return;
    }
    trace->source[number] = offset >= 0 ? offset : UNKNOWN;
    for (unsigned other = FIRST_TRACED; other <= LAST_TRACED; other++) {
        if (trace->store[other].done && trace->store[other].offset == offset)
            trace->source[number] = other == number ? trace->store[other].source : UNKNOWN;
    }
}

/* False if it moves the stack pointer in a way that is not followed. */
static bool follow_memory_access(struct trace *trace, uint32_t instruction)
{
    struct pt_aarch64_access access = pt_aarch64_access_of(instruction);

    if (access.base != SP || !access.of_words) {
        overwrite(trace, access.first);
        if (access.is_pair)
            overwrite(trace, access.second);
        return !(access.base == SP && access.writes_back);
    }
    transfer(trace, access.first, access.loads, trace->sp + access.offset);
    if (access.is_pair)
        transfer(trace, access.second, access.loads, trace->sp + access.offset + 8);
    if (access.writes_back)
        trace->sp += access.distance;
    return true;
}

/* Likewise, for what is neither a branch nor an access to memory. */
static bool follow_arithmetic(struct trace *trace, uint32_t instruction)
{
    if ((instruction & 0xbf8003ff) == 0x910003ff) { /* add or sub sp, sp, #amount */
        trace->sp += pt_aarch64_addend(instruction);
        return trace->sp > -(1 << 30) && trace->sp < 1 << 30;
    }
    overwrite(trace, instruction & 31);
    return (instruction & 31) != SP || !pt_aarch64_may_write_sp(instruction);
}

/* Moves past @instruction. False where this path leads no further. */
static bool follow(struct trace *trace, uint32_t instruction)
{
    if (pt_aarch64_is_jump(instruction)) {
        trace->elf_addr += pt_aarch64_branch_distance(instruction);
        return true;
    }
    trace->elf_addr += SIZE;
    if (pt_aarch64_is_call(instruction)) {
        overwrite(trace, pt_arch.link);
        return true;
    }
    if (pt_aarch64_conditional_distance(instruction) || instruction == SVC)
        return true;
    if ((instruction & 0x0a000000) == 0x08000000)
        return follow_memory_access(trace, instruction);
    /* Reserved and SVE encodings, jumps through a register, and traps. */
    if (!(instruction & 0x18000000) || (instruction & 0xfe000000) == 0xd6000000 ||
        (instruction & 0xff000000) == 0xd4000000)
        return false;
    return follow_arithmetic(trace, instruction);
}

static void conclude(const struct trace *trace, struct pt_rule *rule)
{
    int32_t link = trace->source[pt_arch.link];

    rule->kind = PT_RULE_SIMPLE;
    rule->cfa_register = pt_arch.sp;
    rule->cfa_offset = trace->sp;
    rule->return_register = link == UNCHANGED ? pt_arch.link : PT_NO_REGISTER;
    rule->return_offset = link == UNCHANGED ? 0 : link - trace->sp;
    for (unsigned number = FIRST_TRACED; number < pt_arch.link; number++) {
        if (trace->source[number] == UNCHANGED) {
            rule->kept |= pt_register_bit(number);
        } else if (trace->source[number] != UNKNOWN) {
            rule->saved_register[rule->saved_count] = number;
            rule->saved_offset[rule->saved_count++] = trace->source[number] - trace->sp;
        }
    }
}

static bool visit_once(GHashTable *visited, uint64_t elf_addr)
{
    return g_hash_table_size(visited) < MOST_INSTRUCTIONS &&
           g_hash_table_add(visited, GSIZE_TO_POINTER(elf_addr));
}

/* Leaves @rule alone unless some path from @start reaches a ret with a known return address. */
static void trace_to_return(struct pt_module *module, uint64_t start, bool after_call,
                            struct pt_rule *rule)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    struct trace open[MOST_OPEN_BRANCHES];
    size_t open_count = 1;

    open[0] = (struct trace){.elf_addr = start};
    for (unsigned number = FIRST_TRACED; number <= LAST_TRACED; number++)
        open[0].source[number] = after_call && number == pt_arch.link ? UNKNOWN : UNCHANGED;

    while (open_count > 0) {
        struct trace trace = open[--open_count];

        while (visit_once(visited, trace.elf_addr)) {
            uint32_t instruction = pt_aarch64_instruction_at(module, trace.elf_addr);
            int32_t distance = pt_aarch64_conditional_distance(instruction);

            if (instruction == RET && trace.sp >= 0 && trace.source[pt_arch.link] != UNKNOWN) {
                conclude(&trace, rule);
                return;
            }
            if (distance && open_count < MOST_OPEN_BRANCHES) {
                open[open_count] = trace;
                open[open_count++].elf_addr += distance;
            }
            if (!follow(&trace, instruction))
                break;
        }
    }
}

struct pt_rule_tracer {
    struct pt_module *module;
};

struct pt_rule_tracer *pt_rule_tracer_create(struct pt_module *module)
{
    return g_memdup2(&(struct pt_rule_tracer){module}, sizeof(struct pt_rule_tracer));
}

void pt_rule_tracer_destroy(struct pt_rule_tracer *tracer)
{
    g_free(tracer);
}

void pt_rule_tracer_derive(struct pt_rule_tracer *tracer, uint64_t elf_addr, bool after_call,
                           struct pt_rule *rule)
{
    if (elf_addr % SIZE == 0)
        trace_to_return(tracer->module, elf_addr, after_call, rule);
}

bool pt_rule_tracer_call_may_reach(struct pt_rule_tracer *tracer, uint64_t return_addr,
                                   uint64_t elf_addr)
{
    uint32_t call = pt_aarch64_instruction_at(tracer->module, return_addr - SIZE);
    uint64_t open[MOST_INSTRUCTIONS + 1] = {return_addr - SIZE + pt_aarch64_branch_distance(call)};
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);

    if ((call & 0xfc000000) != 0x94000000) /* bl */
        return true;
    for (size_t open_count = 1; open_count > 0;) {
        for (uint64_t pc = open[--open_count]; visit_once(visited, pc);) {
            uint32_t instruction = pt_aarch64_instruction_at(tracer->module, pc);

            if (elf_addr - pc < SIZE)
                return true;
            if (instruction == RET)
                break;
            if (!instruction || /* or a jump through a register */
                ((instruction & 0xfe000000) == 0xd6000000 && !pt_aarch64_is_call(instruction)))
                return true;
            if (pt_aarch64_conditional_distance(instruction))
                open[open_count++] = pc + pt_aarch64_conditional_distance(instruction);
            pc += pt_aarch64_is_jump(instruction) ? pt_aarch64_branch_distance(instruction) : SIZE;
        }
    }
    return g_hash_table_size(visited) == MOST_INSTRUCTIONS;
}
