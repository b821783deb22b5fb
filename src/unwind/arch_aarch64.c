/* AArch64's registers, and the sequences of instructions that unwinding must recognise. */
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
    .machine = EM_AARCH64,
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

const struct pt_arch *const pt_arch_32_bit = NULL;

#define NOP 0xd503201fU
#define BTI_C 0xd503245fU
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
    return pt_aarch64_instruction_at(module, elf_addr) == LOAD_SYSCALL(SYSCALL_SIGRETURN) &&
           pt_aarch64_instruction_at(module, elf_addr + SIZE) == SVC;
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
    if (pt_aarch64_instruction_at(module, elf_addr) != CMP_X0_ZERO ||
        pt_aarch64_instruction_at(module, elf_addr - SIZE) != SVC)
        return false;

    uint32_t load = pt_aarch64_instruction_at(module, elf_addr - 2 * SIZE);
    return load == LOAD_SYSCALL(SYSCALL_CLONE) || load == LOAD_SYSCALL(SYSCALL_CLONE3);
}

/* Linkers write no unwind data for "adrp x16; ldr x17; add x16; br x17". */
static bool is_in_plt_entry(struct pt_module *module, uint64_t elf_addr)
{
    for (uint64_t start = elf_addr - 3 * SIZE; start != elf_addr + SIZE; start += SIZE) {
        if ((pt_aarch64_instruction_at(module, start) & 0x9f00001f) == 0x90000010 &&
            pt_aarch64_instruction_at(module, start + 3 * SIZE) == BR_X17)
            /* The PLT's header has the same four, after "stp x16, x30, [sp, #-16]!". */
            return pt_aarch64_instruction_at(module, start - SIZE) != 0xa9bf7bf0;
    }
    return false;
}

/* "mov x0, x19; cbnz x0, setcontext; b exit", where glibc's makecontext has a function return. */
static bool is_context_start(struct pt_module *module, uint64_t elf_addr)
{
    if (is_landing_pad(pt_aarch64_instruction_at(module, elf_addr)))
        elf_addr += SIZE;
    return pt_aarch64_instruction_at(module, elf_addr) == MOV_X0_X19 &&
           (pt_aarch64_instruction_at(module, elf_addr + SIZE) & 0xff00001f) == 0xb5000000 &&
           (pt_aarch64_instruction_at(module, elf_addr + 2 * SIZE) & 0xfc000000) == 0x14000000;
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
    if (elf_addr % SIZE)
        return;
    if (is_sigreturn(module, elf_addr) || is_sigreturn(module, elf_addr - SIZE) ||
        (rule->kind == PT_RULE_NONE && is_sigreturn(module, elf_addr - UINT64_C(2) * SIZE))) {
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
    }
}

/* The bytes from @start to the end of the first instruction that cannot fall through, or @limit. */
static uint64_t straight_run(struct pt_module *module, uint64_t start, uint64_t limit)
{
    for (uint64_t size = 0; size < limit; size += SIZE) {
        uint32_t instruction = pt_aarch64_instruction_at(module, start + size);

        if (!instruction || never_falls_through(instruction))
            return size + SIZE;
    }
    return limit;
}

uint64_t pt_arch_entry_stub_size(struct pt_module *module, uint64_t entry)
{
    uint32_t first = pt_aarch64_instruction_at(module, entry);

    if (is_landing_pad(first))
        first = pt_aarch64_instruction_at(module, entry + SIZE);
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
