#include "src/unwind/go_rule.h"

#include "src/base/machine.h"
#include "src/process/go_table.h"
#include "src/unwind/arch.h"

#define WORD ((int32_t)sizeof(uint64_t))
#define SMALLEST_FRAME 16 /* with a link register */

#ifdef __x86_64__
#define SYSCALL "\x0f\x05"
#else
#define SYSCALL "\x01\x00\x00\xd4"
#endif

static bool has_link_register(void)
{
    return pt_arch.link != PT_NO_REGISTER;
}

/* With a link register, the return address is saved at the bottom of a frame. */
static struct pt_rule rule_of_frame(int32_t size)
{
    struct pt_rule rule = pt_rule_of_frame(pt_arch.sp, size + (has_link_register() ? 0 : WORD));

    if (has_link_register()) {
        rule.return_offset = -size;
        rule.return_register = size ? PT_NO_REGISTER : pt_arch.link;
    }
    if (!size)
        rule.kept = pt_register_bit(pt_arch.frame_pointer);
    return rule;
}

/* C calls Go through this function, whose frame is like C's. Its callers may need the frame
 * pointer, which no Go function does. */
static struct pt_rule rule_of_crosscall(const struct pt_go_table *go, int32_t size, bool is_calling)
{
    int32_t record = has_link_register() && go->version == 18 ? -10 * WORD : -2 * WORD;
    struct pt_rule rule = rule_of_frame(size);

    if (!size)
        return rule;
    if (has_link_register() && !is_calling)
        return (struct pt_rule){.kind = PT_RULE_UNUSABLE};
    rule.return_offset = record + WORD;
    rule.saved_count = 1;
    rule.saved_register[0] = pt_arch.frame_pointer;
    rule.saved_offset[0] = record;
    return rule;
}

/* Whether @elf_addr is where the parent and the child come back from runtime.clone's first system
 * call. That is where a sample in the kernel finds them. */
static bool is_after_clone(struct pt_module *module, const struct pt_go_function *function,
                           uint64_t elf_addr)
{
    size_t size = elf_addr - function->start, length = sizeof(SYSCALL) - 1;
    char code[256];

    return g_str_equal(function->name, "runtime.clone") && size >= length && size <= sizeof(code) &&
           pt_module_read(module, function->start, code, size) &&
           memmem(code, size, SYSCALL, length) == code + size - length;
}

static enum pt_rule_kind kind_of(const struct pt_go_function *function)
{
    static const struct {
        const char *name;
        enum pt_rule_kind kind;
    } exceptions[] = {
        /* These give their stack up. What runs after mcall is the scheduler, on its own. */
        {"runtime.mcall", PT_RULE_ROOT},
        {"gogo", PT_RULE_ROOT},
        /* Go's own tracebacks stop there, but a handler does interrupt something. */
        {"runtime.sigtramp", PT_RULE_SIMPLE},
        {"runtime.sigreturn", PT_RULE_SIGNAL_CONTEXT},
        {"runtime.sigreturn__sigaction", PT_RULE_SIGNAL_CONTEXT},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(exceptions); i++) {
        if (g_str_equal(function->name, exceptions[i].name))
            return exceptions[i].kind;
    }
    return function->is_root           ? PT_RULE_ROOT
           : function->switches_stacks ? PT_RULE_UNUSABLE
                                       : PT_RULE_SIMPLE;
}

bool pt_go_rule_read(struct pt_module *module, uint64_t elf_addr, struct pt_rule *rule)
{
    const struct pt_go_table *go = pt_module_go_table(module);
    struct pt_go_function function;

    if (!pt_go_function_at(go, elf_addr, &function))
        return false;

    enum pt_rule_kind kind = kind_of(&function);
    int32_t size = pt_go_frame_size(go, &function, elf_addr);
    if (!size && is_after_clone(module, &function, elf_addr)) {
        *rule = rule_of_frame(size);
        rule->kind = PT_RULE_AFTER_CLONE;
        return true;
    }
#ifdef __x86_64__
    /* It takes its return address off the stack, which the child is going to use. */
    if (size == -WORD && g_str_equal(function.name, "syscall.rawVforkSyscall")) {
        *rule = rule_of_frame(size);
        rule->return_register = PERF_REG_X86_R12;
        return true;
    }
#endif
    if (kind != PT_RULE_SIMPLE)
        rule->kind = kind;
    else if (size < 0)
        return false;
    else if (g_str_equal(function.name, "crosscall2"))
        *rule = rule_of_crosscall(go, size, pt_arch_follows_call(module, elf_addr + 1));
    else
        *rule = rule_of_frame(size);
    /* These lower the stack pointer further for their call, below the return address. */
    if (has_link_register() && size > SMALLEST_FRAME && rule->kind == PT_RULE_SIMPLE &&
        g_str_has_prefix(function.name, "runtime.callCgo"))
        rule->return_offset = -SMALLEST_FRAME;
    return true;
}
