#include "src/unwind/arch.h"

#include <asm/perf_regs.h>
#include <glib.h>
#include <signal.h>
#include <ucontext.h>

#include "src/unwind/aarch64.h"

/* The kernel, DWARF and the signal context all count x0 to x30, sp, pc. */
#define IN_ORDER                                                                                   \
    {                                                                                              \
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,  \
            25, 26, 27, 28, 29, 30, 31, 32                                                         \
    }

const struct pt_arch pt_arch = {
    .pc = PERF_REG_ARM64_PC,
    .sp = PERF_REG_ARM64_SP,
    .frame_pointer = PERF_REG_ARM64_X29,
    .link = PERF_REG_ARM64_LR,
    .syscall_result = PERF_REG_ARM64_X0,
    .preserved = (UINT64_C(1) << PERF_REG_ARM64_LR) - (UINT64_C(1) << PERF_REG_ARM64_X19),
    .dwarf_count = 33,
    .from_dwarf = IN_ORDER,
    .record_ends_frame = false,
    .context_offset = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
    .context_order = IN_ORDER,
};

#define NOP 0xd503201fU
#define BTI_C 0xd503245fU
#define RET 0xd65f03c0U
#define SVC 0xd4000001U
#define BR_X17 0xd61f0220U
#define CMP_X0_ZERO 0xf100001fU
#define MOV_X0_SP 0x910003e0U
#define MOV_X0_X19 0xaa1303e0U
#define CLEAR_X29 0xd280001dU
#define LOAD_SYSCALL(number) (0xd2800008U | (number) << 5) /* mov x8, #number */

enum {
    SIZE = 4, /* of an instruction */
    SYSCALL_SIGRETURN = 139,
    SYSCALL_CLONE = 220,
    SYSCALL_CLONE3 = 435,
    ADDRESS_BITS = 48,
    LONGEST_ENTRY_STUB = 128,
    LONGEST_FUNCTION_READ = 4096,
};

/* 0, which is no instruction, where the code cannot be read. */
static uint32_t instruction_at(struct pt_module *module, uint64_t elf_addr)
{
    uint32_t instruction = 0;

    return pt_module_read(module, elf_addr, &instruction, SIZE) ? instruction : 0;
}

/* glibc's assembly starts each function with one or the other. */
static bool is_landing_pad(uint32_t instruction)
{
    return instruction == BTI_C || instruction == NOP;
}

/* b, br, ret, and their authenticating forms. */
static bool never_falls_through(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x14000000 || (instruction & 0xfebff000) == 0xd61f0000;
}

uint64_t pt_arch_strip_signature(uint64_t return_addr)
{
    /* xpaclri knows this kernel's address size, and does nothing on a CPU that cannot sign. The
     * mask serves samples that were taken on another machine. */
    register uint64_t link __asm__("x30") = return_addr;

    __asm__("hint #7" : "+r"(link));
    return link & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

static bool is_sigreturn(struct pt_module *module, uint64_t elf_addr)
{
    return instruction_at(module, elf_addr) == LOAD_SYSCALL(SYSCALL_SIGRETURN) &&
           instruction_at(module, elf_addr + SIZE) == SVC;
}

bool pt_arch_follows_call(struct pt_module *module, uint64_t elf_addr)
{
    uint32_t previous;

    if (elf_addr % SIZE)
        return false;
    if (!pt_module_read(module, elf_addr - SIZE, &previous, SIZE))
        return true;
    return pt_aarch64_is_call(previous) && !is_sigreturn(module, elf_addr);
}

/* Until it branches, the child of glibc's clone runs under the parent's unwind data. */
static bool is_clone_test(struct pt_module *module, uint64_t elf_addr)
{
    if (instruction_at(module, elf_addr) != CMP_X0_ZERO ||
        instruction_at(module, elf_addr - SIZE) != SVC)
        return false;

    uint32_t load = instruction_at(module, elf_addr - 2 * SIZE);
    return load == LOAD_SYSCALL(SYSCALL_CLONE) || load == LOAD_SYSCALL(SYSCALL_CLONE3);
}

/* Linkers write no unwind data for "adrp x16; ldr x17; add x16; br x17". */
static bool is_in_plt_entry(struct pt_module *module, uint64_t elf_addr)
{
    for (uint64_t start = elf_addr - 3 * SIZE; start != elf_addr + SIZE; start += SIZE) {
        if ((instruction_at(module, start) & 0x9f00001f) == 0x90000010 &&
            instruction_at(module, start + 3 * SIZE) == BR_X17)
            /* The PLT's header has the same four, after "stp x16, x30, [sp, #-16]!". */
            return instruction_at(module, start - SIZE) != 0xa9bf7bf0;
    }
    return false;
}

/*
 * The vDSO has no unwind data, and its leaves make no frame record. But the instructions between an
 * address and the function's ret undo the frame, so following them yields a rule. Offsets count
 * from the stack pointer at that address.
 */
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

/* Moves past @instruction. False where this path leads no further. */
static bool follow(struct trace *trace, uint32_t instruction)
{
    if ((instruction & 0xfc000000) == 0x14000000) { /* b */
        trace->elf_addr += (int64_t)SIZE * signed_field(instruction, 0, 26);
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
            uint32_t instruction = instruction_at(module, trace.elf_addr);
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

/* "mov x0, x19; cbnz x0, setcontext; b exit", where glibc's makecontext has a function return. */
static bool is_context_start(struct pt_module *module, uint64_t elf_addr)
{
    if (is_landing_pad(instruction_at(module, elf_addr)))
        elf_addr += SIZE;
    return instruction_at(module, elf_addr) == MOV_X0_X19 &&
           (instruction_at(module, elf_addr + SIZE) & 0xff00001f) == 0xb5000000 &&
           (instruction_at(module, elf_addr + 2 * SIZE) & 0xfc000000) == 0x14000000;
}

/* The unwind data of glibc's lazy resolver leaves out the pair that the PLT has pushed, and so has
 * the return address above the CFA. */
static void include_plt_pair(struct pt_rule *rule)
{
    const int32_t pair = 2 * sizeof(uint64_t);

    if (rule->kind != PT_RULE_SIMPLE || rule->cfa_register != pt_arch.sp ||
        rule->return_register != PT_NO_REGISTER || rule->return_offset != pair / 2)
        return;
    rule->from_eh_frame = false;
    rule->cfa_offset += pair;
    rule->return_offset -= pair;
    for (unsigned i = 0; i < rule->saved_count; i++)
        rule->saved_offset[i] -= pair;
}

void pt_arch_amend_rule(struct pt_module *module, uint64_t elf_addr, struct pt_rule *rule)
{
    include_plt_pair(rule);
    if (elf_addr % SIZE) {
        if (rule->kind == PT_RULE_NONE && rule->ends_call)
            trace_to_return(module, elf_addr + 1, true, rule);
    } else if (is_sigreturn(module, elf_addr) || is_sigreturn(module, elf_addr - SIZE)) {
        /* Where the vDSO has unwind data for this, that skips the interrupted function. */
        rule->kind = PT_RULE_SIGNAL_CONTEXT;
    } else if (rule->kind == PT_RULE_SIMPLE) {
        if (is_clone_test(module, elf_addr) || is_clone_test(module, elf_addr - SIZE))
            rule->kind = PT_RULE_AFTER_CLONE;
        else if (rule->cfa_offset == 0 && is_context_start(module, elf_addr))
            rule->kind = PT_RULE_ROOT;
    } else if (rule->kind == PT_RULE_NONE && is_in_plt_entry(module, elf_addr)) {
        rule->kind = PT_RULE_SIMPLE;
        rule->cfa_register = pt_arch.sp;
        rule->return_register = pt_arch.link;
        rule->kept = pt_arch.preserved;
    } else if (rule->kind == PT_RULE_NONE) {
        trace_to_return(module, elf_addr, false, rule);
    }
}

/* The bytes from @start to the end of the first instruction that cannot fall through, or @limit. */
static uint64_t straight_run(struct pt_module *module, uint64_t start, uint64_t limit)
{
    for (uint64_t size = 0; size < limit; size += SIZE) {
        uint32_t instruction = instruction_at(module, start + size);

        if (!instruction || never_falls_through(instruction))
            return size + SIZE;
    }
    return limit;
}

uint64_t pt_arch_entry_stub_size(struct pt_module *module, uint64_t entry)
{
    uint32_t first = instruction_at(module, entry);

    if (is_landing_pad(first))
        first = instruction_at(module, entry + SIZE);
    if (first != MOV_X0_SP && first != CLEAR_X29)
        return 0;
    return straight_run(module, entry, LONGEST_ENTRY_STUB);
}

/* An address from which the code runs straight on to @pc was left by a call that has returned. */
bool pt_arch_is_leftover(struct pt_module *module, uint64_t pc, uint64_t record_return,
                         uint64_t suspect)
{
    return pc - suspect < LONGEST_FUNCTION_READ &&
           pc - suspect < straight_run(module, suspect, pc - suspect + SIZE);
}
