/* x86-64's registers, and the sequences of instructions that unwinding must recognise. */
#include "src/unwind/arch.h"

#include <asm/perf_regs.h>
#include <glib.h>
#include <ucontext.h>

#include "src/process/x86_decoder.h"

#define REG(name) PERF_REG_X86_##name
#define BIT(name) (UINT64_C(1) << REG(name))

const struct pt_arch pt_arch = {
    .machine = EM_X86_64,
    .pc = REG(IP),
    .sp = REG(SP),
    .frame_pointer = REG(BP),
    .link = PT_NO_REGISTER,
    .syscall_result = REG(AX),
    .preserved = BIT(BX) | BIT(BP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
    .dwarf_count = 17,
    .from_dwarf = {REG(AX), REG(DX), REG(CX), REG(BX), REG(SI), REG(DI), REG(BP), REG(SP), REG(R8),
                   REG(R9), REG(R10), REG(R11), REG(R12), REG(R13), REG(R14), REG(R15), REG(IP)},
    .record_ends_frame = true,
    .context_offset = offsetof(ucontext_t, uc_mcontext.gregs),
    .context_order = {REG(R8), REG(R9), REG(R10), REG(R11), REG(R12), REG(R13), REG(R14), REG(R15),
                      REG(DI), REG(SI), REG(BP), REG(BX), REG(DX), REG(AX), REG(CX), REG(SP),
                      REG(IP)},
};

const struct pt_arch *const pt_arch_32_bit = &(const struct pt_arch){
    .machine = EM_386,
    .pc = REG(IP),
    .sp = REG(SP),
    .frame_pointer = REG(BP),
    .link = PT_NO_REGISTER,
    .syscall_result = REG(AX),
    .preserved = BIT(BX) | BIT(BP) | BIT(SI) | BIT(DI),
    .dwarf_count = 9,
    .from_dwarf = {REG(AX), REG(CX), REG(DX), REG(BX), REG(SP), REG(BP), REG(SI), REG(DI), REG(IP)},
    .record_ends_frame = true,
};

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define RET "\xc3"
#define PUSH_RBP "\x55"
#define PROLOGUE PUSH_RBP "\x48\x89\xe5" /* ...; mov %rsp,%rbp */
#define CALL_THROUGH_GOT "\xff\x15"
#define LOAD_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00" /* mov $15,%rax */
#define SYSCALL "\x0f\x05"
#define TEST_RAX "\x48\x85\xc0"
#define TEST_EAX "\x85\xc0"
#define BOOST_START "\x55\xff\xe3"                   /* push %rbp; jmp *%rbx */
#define BOOST_FINISH "\x48\x31\xff\xe8"              /* xor %rdi,%rdi; call _exit */
#define CONTEXT_START "\x48\x89\xdc\x48\x8b\x3c\x24" /* mov %rbx,%rsp; mov (%rsp),%rdi */
#define LOADER_START "\x48\x89\xe7\xe8"              /* mov %rsp,%rdi; call */
#define LOADER_32_START "\x89\xe0"                   /* mov %esp,%eax */
#define LOADER_32_END "\xff\xe7"                     /* jmp *%edi */
#define LOADER_END "\x41\xff\xe4"                    /* jmp *%r12 */
#define CLEAR_EBP "\x31\xed"
#define REX_W "\x48"
#define MUSL_THREAD_START CLEAR_EBP "\x5f\x41\xff\xd1" /* ...; pop %rdi; call *%r9 */

#define LENGTH(code) (sizeof(code) - 1)
#define IS_AT(module, elf_addr, code) is_at(module, elf_addr, code, LENGTH(code))

#define LONGEST_ENTRY_STUB 128
#define LONGEST_FUNCTION_READ 4096

static bool is_at(struct pt_module *module, uint64_t elf_addr, const char *code, size_t size)
{
    uint8_t bytes[16];

    return pt_module_read(module, elf_addr, bytes, size) && memcmp(bytes, code, size) == 0;
}

static uint64_t skip_endbr(struct pt_module *module, uint64_t elf_addr)
{
    return IS_AT(module, elf_addr, ENDBR64) ? elf_addr + LENGTH(ENDBR64) : elf_addr;
}

uint64_t pt_arch_strip_signature(uint64_t return_addr)
{
    return return_addr;
}

static bool is_sigreturn(struct pt_module *module, uint64_t elf_addr)
{
    return IS_AT(module, elf_addr, LOAD_SIGRETURN SYSCALL);
}

/* Where the first function of a coroutine returns to: glibc's, or Boost.Context's. */
static bool is_context_start(struct pt_module *module, uint64_t elf_addr)
{
    uint64_t start = skip_endbr(module, elf_addr);

    return IS_AT(module, start, CONTEXT_START) ||
           (IS_AT(module, start, BOOST_FINISH) &&
            IS_AT(module, elf_addr - LENGTH(BOOST_START), BOOST_START));
}

bool pt_arch_follows_call(struct pt_module *module, uint64_t elf_addr)
{
    uint8_t code[PT_X86_LONGEST_CALL];
    size_t known = sizeof(code); /* less at the start of a segment */

    while (known && !pt_module_read(module, elf_addr - known, code + sizeof(code) - known, known))
        known--;
    if (!known)
        return true;
    /* What precedes a trampoline belongs to another function. */
    return pt_x86_ends_with_call(code + sizeof(code), known) && !is_sigreturn(module, elf_addr) &&
           !is_context_start(module, elf_addr);
}

/* glibc leaves "syscall; test %rax,%rax; jl error; jz child; ret" without unwind data, and musl
 * "syscall; test %eax,%eax; jnz parent". */
static bool is_after_clone(struct pt_module *module, uint64_t elf_addr)
{
    static const uint8_t starts[] = {2, 4, 5, 7};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        uint64_t start = elf_addr - starts[i];

        if (IS_AT(module, start, SYSCALL TEST_RAX "\x7c") &&
            IS_AT(module, start + 7, "\x74\x01" RET))
            return true;
        if (starts[i] <= 4 && IS_AT(module, start, SYSCALL TEST_EAX "\x75") &&
            IS_AT(module, start + 6, MUSL_THREAD_START))
            return true;
    }
    return false;
}

static bool is_musl_thread_start(struct pt_module *module, uint64_t elf_addr)
{
    for (size_t into = 0; into < LENGTH(MUSL_THREAD_START); into++) {
        if (IS_AT(module, elf_addr - into, MUSL_THREAD_START))
            return true;
    }
    return false;
}

/* GCC realigned the stack and pushed a copy of the return address from -8(%r10) or -8(%r13). */
static bool is_realigned_prologue(struct pt_module *module, uint64_t elf_addr)
{
    return IS_AT(module, elf_addr - 4, "\x41\xff\x72\xf8" PROLOGUE) ||
           IS_AT(module, elf_addr - 4, "\x41\xff\x75\xf8" PROLOGUE);
}

static void set_frameless(struct pt_rule *rule, enum pt_rule_kind kind, int32_t pushed_words)
{
    rule->kind = kind;
    rule->cfa_register = pt_arch.sp;
    rule->cfa_offset = 8 + 8 * pushed_words;
    rule->return_register = PT_NO_REGISTER;
    rule->return_offset = -8;
    rule->kept = pt_arch.preserved;
}

void pt_arch_amend_rule(struct pt_module *module, uint64_t elf_addr, struct pt_rule *rule)
{
    if (!rule->ends_call && is_context_start(module, elf_addr))
        rule->kind = PT_RULE_ROOT;
    if (rule->kind != PT_RULE_NONE)
        return;

    if (is_musl_thread_start(module, elf_addr)) {
        rule->kind = PT_RULE_ROOT;
    } else if (rule->ends_call) {
        return;
    } else if (is_sigreturn(module, elf_addr) ||
               is_sigreturn(module, elf_addr - LENGTH(LOAD_SIGRETURN)) ||
               is_sigreturn(module, elf_addr - LENGTH(LOAD_SIGRETURN SYSCALL))) {
        rule->kind = PT_RULE_SIGNAL_CONTEXT;
    } else if (is_after_clone(module, elf_addr)) {
        set_frameless(rule, PT_RULE_AFTER_CLONE, 0);
    } else if (is_realigned_prologue(module, elf_addr) ||
               is_realigned_prologue(module, elf_addr - LENGTH(PUSH_RBP))) {
        rule->kind = PT_RULE_UNUSABLE;
    } else if (IS_AT(module, elf_addr, RET) ||
               IS_AT(module, skip_endbr(module, elf_addr), PROLOGUE)) {
        set_frameless(rule, PT_RULE_SIMPLE, 0);
    } else if (IS_AT(module, elf_addr - LENGTH(PUSH_RBP), PROLOGUE)) {
        set_frameless(rule, PT_RULE_SIMPLE, 1);
    }
}

static uint64_t size_through(struct pt_module *module, uint64_t entry, const char *last,
                             size_t last_size)
{
    for (uint64_t size = 0; size < LONGEST_ENTRY_STUB; size++) {
        if (is_at(module, entry + size, last, last_size))
            return size + last_size;
    }
    return 0;
}

uint64_t pt_arch_entry_stub_size(struct pt_module *module, uint64_t entry)
{
    uint64_t start = skip_endbr(module, entry);

    if (IS_AT(module, start, LOADER_32_START))
        return size_through(module, entry, LOADER_32_END, LENGTH(LOADER_32_END));
    if (IS_AT(module, start, LOADER_START))
        return size_through(module, entry, LOADER_END, LENGTH(LOADER_END));
    if (!IS_AT(module, start, CLEAR_EBP) && !IS_AT(module, start, REX_W CLEAR_EBP))
        return 0;
    for (uint64_t size = 0; size < LONGEST_ENTRY_STUB; size++) {
        if (IS_AT(module, entry + size, "\xe8"))
            return size + PT_X86_DIRECT_CALL_SIZE;
        if (IS_AT(module, entry + size, CALL_THROUGH_GOT))
            return size + LENGTH(CALL_THROUGH_GOT) + sizeof(int32_t);
    }
    return 0;
}

/* Whether @elf_addr comes after the prologue at @start, and before the next one. */
static bool shares_prologue(struct pt_module *module, uint64_t start, uint64_t elf_addr)
{
    uint8_t code[LONGEST_FUNCTION_READ];
    uint64_t size = elf_addr - start;

    return size >= LENGTH(PROLOGUE) && size <= sizeof(code) &&
           pt_module_read(module, start, code, size) &&
           !memmem(code + 1, size - 1, PROLOGUE, LENGTH(PROLOGUE));
}

/* A direct call before @record_return names the function that made the record. Were that function
 * not the one at @pc but a caller of it, a live return address would point into it. */
bool pt_arch_is_leftover(struct pt_module *module, uint64_t pc, uint64_t record_return,
                         uint64_t suspect)
{
    uint8_t call[PT_X86_DIRECT_CALL_SIZE];

    if (!pt_module_read(module, record_return - sizeof(call), call, sizeof(call)) ||
        call[0] != PT_X86_DIRECT_CALL)
        return false;

    uint64_t owner = skip_endbr(module, pt_x86_call_target(call + sizeof(call), record_return));
    return IS_AT(module, owner, PROLOGUE) && shares_prologue(module, owner, pc) &&
           !shares_prologue(module, owner, suspect);
}
