#include "src/unwind/arch.h"

#include <asm/perf_regs.h>
#include <signal.h>
#include <ucontext.h>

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
#define PACIASP 0xd503233fU
#define RET 0xd65f03c0U
#define SVC 0xd4000001U
#define BR_X17 0xd61f0220U
#define CMP_X0_ZERO 0xf100001fU
#define MOV_X0_SP 0x910003e0U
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

/* bl, blr, and the blraa family. */
static bool is_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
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
    return is_call(previous) && !is_sigreturn(module, elf_addr);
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

static bool has_no_frame(struct pt_module *module, uint64_t elf_addr)
{
    uint32_t instruction = instruction_at(module, elf_addr);

    return instruction == RET || instruction == BTI_C || instruction == PACIASP ||
           is_in_plt_entry(module, elf_addr);
}

void pt_arch_amend_rule(struct pt_module *module, uint64_t elf_addr, struct pt_rule *rule)
{
    if (elf_addr % SIZE)
        return;

    /* Where the vDSO has unwind data for its trampoline, that skips the interrupted function. */
    if (is_sigreturn(module, elf_addr) || is_sigreturn(module, elf_addr - SIZE)) {
        rule->kind = PT_RULE_SIGNAL_CONTEXT;
    } else if (rule->kind == PT_RULE_SIMPLE) {
        if (is_clone_test(module, elf_addr) || is_clone_test(module, elf_addr - SIZE))
            rule->kind = PT_RULE_AFTER_CLONE;
    } else if (rule->kind == PT_RULE_NONE && has_no_frame(module, elf_addr)) {
        rule->kind = PT_RULE_SIMPLE;
        rule->cfa_register = pt_arch.sp;
        rule->return_register = pt_arch.link;
        rule->kept = pt_arch.preserved;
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

    if (first == NOP || first == BTI_C)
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
