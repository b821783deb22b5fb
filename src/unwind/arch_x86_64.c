#include "src/unwind/arch.h"

#include <asm/perf_regs.h>
#include <glib.h>
#include <ucontext.h>

#define REG(name) PERF_REG_X86_##name
#define BIT(name) (UINT64_C(1) << REG(name))

const struct pt_arch pt_arch = {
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

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define RET "\xc3"
#define PUSH_RBP "\x55"
#define PROLOGUE PUSH_RBP "\x48\x89\xe5" /* ...; mov %rsp,%rbp */
#define JUMP_THROUGH_GOT "\xff\x25"
#define CALL_THROUGH_GOT "\xff\x15"
#define BND "\xf2"
#define LOAD_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00" /* mov $15,%rax */
#define SYSCALL "\x0f\x05"
#define TEST_RAX "\x48\x85\xc0"
#define CONTEXT_START "\x48\x89\xdc\x48\x8b\x3c\x24" /* mov %rbx,%rsp; mov (%rsp),%rdi */
#define LOADER_START "\x48\x89\xe7\xe8"              /* mov %rsp,%rdi; call */
#define LOADER_END "\x41\xff\xe4"                    /* jmp *%r12 */
#define CLEAR_EBP "\x31\xed"
#define REX_W "\x48"
#define MUSL_THREAD_START CLEAR_EBP "\x5f\x41\xff\xd1" /* ...; pop %rdi; call *%r9 */

/* From the start files that are linked into every module, and have no unwind data. */
#define ALIGN_STACK "\x48\x83\xec\x08"
#define LOAD_RAX "\x48\x8b\x05" /* these three take a 32-bit distance */
#define JUMP "\xe9"
#define COMPARE_BYTE "\x80\x3d"
#define CALL_GMON TEST_RAX "\x74\x02\xff\xd0" /* ...; je; call *%rax */
#define FINI_END "\x48\x83\xc4\x08" RET
#define DESTRUCTORS_START "\x55\x48\x83\x3d"    /* after a cmpb and a jne: push %rbp; cmpq */
#define CLONES_START "\x48\x29\xfe\x48\x89\xf0" /* after two lea */

#define LENGTH(code) (sizeof(code) - 1)
#define IS_AT(module, elf_addr, code) is_at(module, elf_addr, code, LENGTH(code))

enum {
    CALL_DIRECT = 0xe8,
    CALL_DIRECT_SIZE = 5,
    LONGEST_CALL = 7, /* without prefixes */
    LONGEST_ENTRY_STUB = 128,
    LONGEST_FUNCTION_READ = 4096,
};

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

/* Whether the @size bytes at @code, at least two, are one call through a register or memory. */
static bool is_indirect_call(const uint8_t *code, size_t size)
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7;

    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return false;
    if (mode == 3)
        return size == 2;

    bool indexed = base == 4;
    if (indexed && size > 2)
        base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return size == 2 + indexed + displacement;
}

static bool is_sigreturn(struct pt_module *module, uint64_t elf_addr)
{
    return IS_AT(module, elf_addr, LOAD_SIGRETURN SYSCALL);
}

static bool is_context_start(struct pt_module *module, uint64_t elf_addr)
{
    return IS_AT(module, skip_endbr(module, elf_addr), CONTEXT_START);
}

bool pt_arch_follows_call(struct pt_module *module, uint64_t elf_addr)
{
    uint8_t code[LONGEST_CALL];

    if (!pt_module_read(module, elf_addr - sizeof(code), code, sizeof(code)))
        return true;

    bool found = code[sizeof(code) - CALL_DIRECT_SIZE] == CALL_DIRECT;
    for (size_t size = 2; size <= sizeof(code) && !found; size++)
        found = is_indirect_call(&code[sizeof(code) - size], size);
    /* What precedes a trampoline belongs to another function. */
    return found && !is_sigreturn(module, elf_addr) && !is_context_start(module, elf_addr);
}

/* glibc leaves "syscall; test %rax,%rax; jl error; jz child; ret" without unwind data. */
static bool is_after_clone(struct pt_module *module, uint64_t elf_addr)
{
    static const uint8_t starts[] = {2, 5, 7};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        uint64_t start = elf_addr - starts[i];

        if (IS_AT(module, start, SYSCALL TEST_RAX "\x7c") &&
            IS_AT(module, start + 7, "\x74\x01" RET))
            return true;
    }
    return false;
}

/* Whether @elf_addr follows the first instruction of _init or _fini. */
static bool is_init_body(struct pt_module *module, uint64_t elf_addr)
{
    return IS_AT(module, elf_addr - LENGTH(ALIGN_STACK), ALIGN_STACK) &&
           (IS_AT(module, elf_addr, FINI_END) ||
            (IS_AT(module, elf_addr, LOAD_RAX) && IS_AT(module, elf_addr + 7, CALL_GMON)));
}

/* Whether _init, _fini, __do_global_dtors_aux or frame_dummy begins here. Each is often the first
 * code to run in its page, so it takes a page fault and with that far more than its share of time.
 */
static bool is_start_file_entry(struct pt_module *module, uint64_t elf_addr)
{
    int32_t distance;

    if (IS_AT(module, elf_addr, COMPARE_BYTE))
        return IS_AT(module, elf_addr + 9, DESTRUCTORS_START);
    if (IS_AT(module, elf_addr, JUMP))
        return pt_module_read(module, elf_addr + 1, &distance, sizeof(distance)) &&
               IS_AT(module, elf_addr + 5 + distance + 14, CLONES_START);
    return is_init_body(module, elf_addr + LENGTH(ALIGN_STACK));
}

static bool has_no_frame(struct pt_module *module, uint64_t elf_addr)
{
    elf_addr = skip_endbr(module, elf_addr);
    return IS_AT(module, elf_addr, RET) || IS_AT(module, elf_addr, PROLOGUE) ||
           IS_AT(module, elf_addr, JUMP_THROUGH_GOT) ||
           IS_AT(module, elf_addr, BND JUMP_THROUGH_GOT);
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

    /* _init begins a segment, where nothing can be read to show that no call ends. */
    bool at_entry = is_start_file_entry(module, skip_endbr(module, elf_addr));
    if (at_entry || is_init_body(module, elf_addr) ||
        (rule->ends_call && IS_AT(module, elf_addr + 1, FINI_END))) {
        set_frameless(rule, PT_RULE_SIMPLE, at_entry ? 0 : 1);
    } else if (rule->ends_call) {
        if (IS_AT(module, elf_addr + 1 - LENGTH(MUSL_THREAD_START), MUSL_THREAD_START))
            rule->kind = PT_RULE_ROOT;
    } else if (is_sigreturn(module, elf_addr) ||
               is_sigreturn(module, elf_addr - LENGTH(LOAD_SIGRETURN))) {
        rule->kind = PT_RULE_SIGNAL_CONTEXT;
    } else if (is_after_clone(module, elf_addr)) {
        set_frameless(rule, PT_RULE_AFTER_CLONE, 0);
    } else if (has_no_frame(module, elf_addr)) {
        set_frameless(rule, PT_RULE_SIMPLE, 0);
    } else if (IS_AT(module, elf_addr - LENGTH(PUSH_RBP), PROLOGUE)) {
        set_frameless(rule, PT_RULE_SIMPLE, 1);
    }
}

uint64_t pt_arch_entry_stub_size(struct pt_module *module, uint64_t entry)
{
    uint64_t start = skip_endbr(module, entry);
    bool loader = IS_AT(module, start, LOADER_START);

    if (!loader && !IS_AT(module, start, CLEAR_EBP) && !IS_AT(module, start, REX_W CLEAR_EBP))
        return 0;
    for (uint64_t size = 0; size < LONGEST_ENTRY_STUB; size++) {
        if (loader && IS_AT(module, entry + size, LOADER_END))
            return size + LENGTH(LOADER_END);
        if (!loader && IS_AT(module, entry + size, "\xe8"))
            return size + CALL_DIRECT_SIZE;
        if (!loader && IS_AT(module, entry + size, CALL_THROUGH_GOT))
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
    struct __attribute__((packed)) {
        uint8_t opcode;
        int32_t distance;
    } call;

    if (!pt_module_read(module, record_return - sizeof(call), &call, sizeof(call)) ||
        call.opcode != CALL_DIRECT)
        return false;

    uint64_t owner = skip_endbr(module, record_return + call.distance);
    return IS_AT(module, owner, PROLOGUE) && shares_prologue(module, owner, pc) &&
           !shares_prologue(module, owner, suspect);
}
