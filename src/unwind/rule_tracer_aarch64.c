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

static int32_t signed_field(uint32_t instruction, int low_bit, int width)
{
    return (int32_t)(instruction << (32 - low_bit - width)) >> (32 - width);
}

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
    enum {
        POST_INDEX = 1,
        PRE_INDEX = 3
    };
    unsigned first = instruction & 31;
    unsigned second = instruction >> 10 & 31;
    bool load = instruction >> 22 & 1;
    bool pair = (instruction & 0x38000000) == 0x28000000;
    bool unscaled = (instruction & 0x3b200000) == 0x38000000;
    unsigned mode = pair ? instruction >> 23 & 3 : unscaled ? instruction >> 10 & 3 : 0;
    bool writes_back = mode == POST_INDEX || mode == PRE_INDEX;
    bool on_stack = (instruction >> 5 & 31) == SP;
    int32_t distance;

    if (on_stack && (instruction & 0xfe000000) == 0xa8000000) { /* ldp, stp of x registers */
        distance = 8 * signed_field(instruction, 15, 7);
    } else if (on_stack && (instruction & 0xffa00000) == 0xf8000000) { /* ldr, str, unscaled */
        distance = signed_field(instruction, 12, 9);
    } else if (on_stack && (instruction & 0xff800000) == 0xf9000000) { /* ldr, str, scaled */
        distance = 8 * (int32_t)(instruction >> 10 & 0xfff);
    } else {
        overwrite(trace, first);
        if (pair)
            overwrite(trace, second);
        return !(on_stack && writes_back);
    }

    int32_t offset = trace->sp + (mode == POST_INDEX ? 0 : distance);
    transfer(trace, first, load, offset);
    if (pair)
        transfer(trace, second, load, offset + 8);
    if (writes_back)
        trace->sp += distance;
    return true;
}

/* Likewise, for what is neither a branch nor an access to memory. */
static bool follow_arithmetic(struct trace *trace, uint32_t instruction)
{
    if ((instruction & 0xbf8003ff) == 0x910003ff) { /* add or sub sp, sp, #amount */
        int32_t amount = (int32_t)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0);

        trace->sp += instruction >> 30 & 1 ? -amount : amount;
        return trace->sp > -(1 << 30) && trace->sp < 1 << 30;
    }
    overwrite(trace, instruction & 31);

    /* In these three forms register 31 is the stack pointer, and elsewhere it is zero. */
    bool add_immediate = (instruction & 0x3f000000) == 0x11000000;
    bool add_extended = (instruction & 0x3f200000) == 0x0b200000;
    bool logical = (instruction & 0x1f800000) == 0x12000000 && (instruction >> 29 & 3) != 3;
    return (instruction & 31) != SP || !(add_immediate || add_extended || logical);
}

/* How far a conditional branch goes; 0 for any other instruction. */
static int32_t conditional_distance(uint32_t instruction)
{
    if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
        return SIZE * signed_field(instruction, 5, 19); /* b.cond, cbz, cbnz */
    if ((instruction & 0x7e000000) == 0x36000000)
        return SIZE * signed_field(instruction, 5, 14); /* tbz, tbnz */
    return 0;
}

static bool is_jump(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x14000000; /* b */
}

/* Of b and bl. */
static int64_t branch_distance(uint32_t instruction)
{
    return (int64_t)SIZE * signed_field(instruction, 0, 26);
}

/* Moves past @instruction. False where this path leads no further. */
static bool follow(struct trace *trace, uint32_t instruction)
{
    if (is_jump(instruction)) {
        trace->elf_addr += branch_distance(instruction);
        return true;
    }
    trace->elf_addr += SIZE;
    if (pt_aarch64_is_call(instruction)) {
        overwrite(trace, pt_arch.link);
        return true;
    }
    if (conditional_distance(instruction) || instruction == SVC)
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
            int32_t distance = conditional_distance(instruction);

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
    uint64_t open[MOST_INSTRUCTIONS + 1] = {return_addr - SIZE + branch_distance(call)};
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
            if (conditional_distance(instruction))
                open[open_count++] = pc + conditional_distance(instruction);
            pc += is_jump(instruction) ? branch_distance(instruction) : SIZE;
        }
    }
    return g_hash_table_size(visited) == MOST_INSTRUCTIONS;
}
