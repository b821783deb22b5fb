#include "tests/unwind/stepper.h"

#include <asm/perf_regs.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/threads/mappings.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define STACK_COPY 32768
#define LONGEST_INSTRUCTION 15
#define CODE_SEGMENT_32 0x23
#define MOST_CUTS_SHOWN 20

struct call {
    uint64_t code_addr; /* as the unwinder gives it */
    uint64_t slot;      /* of the return address; the highest, for a call from before the start */
};

struct stepper {
    struct pt_sink sink;
    pid_t pid;
    struct pt_module_set *modules;
    struct pt_space space;
    struct pt_unwinder *unwinder;
    GArray *calls; /* the outermost first */
    GArray *walked;
    GString *cuts;
    GString *functions;
    struct pt_cursor cursor;
    uint8_t stack[STACK_COPY];
};

static void destroy_stepper(void *data)
{
    struct stepper *stepper = data;

    kill(stepper->pid, SIGKILL);
    waitpid(stepper->pid, NULL, 0);
    pt_unwinder_destroy(stepper->unwinder);
    pt_space_deinit(&stepper->space);
    pt_module_set_destroy(stepper->modules);
    g_array_unref(stepper->calls);
    g_array_unref(stepper->walked);
    g_string_free(stepper->cuts, true);
    g_string_free(stepper->functions, true);
    g_free(stepper);
}

static void take_mapping(struct pt_sink *sink, const struct pt_event *event)
{
    struct stepper *stepper = (struct stepper *)sink;
    const struct pt_mapping_event *mapped = &event->mapping;
    struct pt_module *module = pt_module_set_open(stepper->modules, event);

    pt_space_map(&stepper->space,
                 &(struct pt_mapping){mapped->start, mapped->start + mapped->length,
                                      pt_module_bias(module, mapped), module, .executable = true});
}

static void await_trap(struct stepper *stepper)
{
    int status = 0;

    waitpid(stepper->pid, &status, 0);
    REQUIRE_THAT(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP, "status %#x", status);
}

static void resume(struct stepper *stepper, enum __ptrace_request how)
{
    REQUIRE(ptrace(how, stepper->pid, NULL, NULL) == 0);
    await_trap(stepper);
}

static void take_sample(struct stepper *stepper)
{
    struct user_regs_struct now;

    REQUIRE(ptrace(PTRACE_GETREGS, stepper->pid, NULL, &now) == 0);

    struct pt_registers registers = {
        .valid = pt_unwinder_register_mask(),
        .value = {now.rax, now.rbx, now.rcx, now.rdx, now.rsi, now.rdi, now.rbp, now.rsp,
                  now.rip, [PERF_REG_X86_R8] = now.r8, now.r9, now.r10, now.r11, now.r12, now.r13,
                  now.r14, now.r15},
        .is_32_bit = now.cs == CODE_SEGMENT_32,
    };
    ssize_t size = process_vm_readv(stepper->pid, &(struct iovec){stepper->stack, STACK_COPY}, 1,
                                    &(struct iovec){(void *)now.rsp, STACK_COPY}, 1, 0);
    REQUIRE(size > 0);
    REQUIRE(pt_cursor_init(&stepper->cursor, &(struct pt_sample_event){.registers = &registers,
                                                                       .stack = stepper->stack,
                                                                       .stack_size = size}));
}

static const char *symbol_at(const struct stepper *stepper, uint64_t address, const char **module,
                             uint64_t *elf_addr)
{
    const struct pt_mapping *mapping = pt_space_find(&stepper->space, address);

    REQUIRE_THAT(mapping, "nothing is mapped at %#" PRIx64, address);
    *module = mapping->module->name;
    *elf_addr = address - mapping->bias;
    return pt_module_symbol_at(mapping->module, *elf_addr) ?: "?";
}

static const char *place(const struct stepper *stepper, uint64_t address)
{
    const char *module;
    uint64_t elf_addr;
    const char *symbol = symbol_at(stepper, address, &module, &elf_addr);

    return text("%s+%#" PRIx64 " (%s)", module, elf_addr, symbol);
}

static void note_function(struct stepper *stepper)
{
    const char *module;
    const char *symbol = symbol_at(stepper, stepper->cursor.pc, &module, &(uint64_t){0});
    g_autofree char *name = g_strdup_printf(" %s:%s ", module, symbol);

    if (!g_str_has_suffix(stepper->functions->str, name))
        g_string_append(stepper->functions, name + 1);
}

static enum pt_step walk(struct stepper *stepper)
{
    struct pt_cursor cursor = stepper->cursor;

    return pt_unwinder_walk(stepper->unwinder, &stepper->space, &cursor, UINT16_MAX,
                            g_array_set_size(stepper->walked, 0));
}

static uint64_t walked(const struct stepper *stepper, guint depth)
{
    return g_array_index(stepper->walked, uint64_t, depth);
}

static struct call *innermost_call(const struct stepper *stepper, guint skipped)
{
    return &g_array_index(stepper->calls, struct call, stepper->calls->len - 1 - skipped);
}

/* A call is an instruction that pushes its own end, and goes elsewhere. */
static void track_calls(struct stepper *stepper, uint64_t former_pc, uint64_t former_sp)
{
    const struct pt_cursor *cursor = &stepper->cursor;
    uint64_t top;

    while (innermost_call(stepper, 0)->slot < cursor->sp)
        g_array_set_size(stepper->calls, stepper->calls->len - 1);
    if (cursor->sp == former_sp - pt_cursor_word_size(cursor) &&
        pt_cursor_read(cursor, cursor->sp, &top) && top - former_pc <= LONGEST_INSTRUCTION &&
        top != cursor->pc)
        g_array_append_vals(stepper->calls, &(struct call){top - 1, cursor->sp}, 1);
}

/* Whether the stack is whole. */
static bool judge(struct stepper *stepper)
{
    bool whole = walk(stepper) == PT_STEP_ROOT;
    guint callers = stepper->walked->len - 1;
    bool right = whole ? callers == stepper->calls->len : callers <= stepper->calls->len;

    for (guint i = 0; right && i < callers; i++)
        right = walked(stepper, i + 1) == innermost_call(stepper, i)->code_addr;
    if (!right)
        REQUIRE_THAT(false, "a wrong stack at %s: %u callers of %u",
                     place(stepper, stepper->cursor.pc), callers, stepper->calls->len);
    return whole;
}

static struct stepper *start(const char *program)
{
    const char *path = scratch(program);
    struct stepper *stepper = g_new(struct stepper, 1);
    pid_t pid = fork();

    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve(path, (char *const *)ARGV(path), (char *const[]){NULL});
        _exit(127);
    }
    g_assert(pid > 0);
    *stepper = (struct stepper){{.emit = take_mapping},
                                pid,
                                pt_module_set_create(true),
                                .unwinder = pt_unwinder_create(),
                                .calls = g_array_new(false, false, sizeof(struct call)),
                                .walked = g_array_new(false, false, sizeof(uint64_t)),
                                .cuts = g_string_new(""),
                                .functions = g_string_new(" ")};
    pt_space_init(&stepper->space);
    check_defer(destroy_stepper, stepper);
    await_trap(stepper);
    resume(stepper, PTRACE_CONT);
    pt_emit_mappings(pid, 0, false, &(uint64_t){0}, &stepper->sink);

    take_sample(stepper);
    bool whole = walk(stepper) == PT_STEP_ROOT;
    REQUIRE_THAT(whole, "%s: the first stack is cut at %s", program,
                 place(stepper, walked(stepper, stepper->walked->len - 1)));
    for (guint depth = stepper->walked->len; --depth;)
        g_array_append_vals(stepper->calls, &(struct call){walked(stepper, depth), UINT64_MAX}, 1);
    return stepper;
}

static bool is_at_breakpoint(const struct stepper *stepper)
{
    return (uint16_t)ptrace(PTRACE_PEEKTEXT, stepper->pid, stepper->cursor.pc, NULL) == 0x03cd;
}

struct stepping step_through(const char *program)
{
    struct stepper *stepper = start(program);
    struct stepping result = {0};

    for (; !is_at_breakpoint(stepper); result.steps++) {
        uint64_t pc = stepper->cursor.pc;
        uint64_t sp = stepper->cursor.sp;

        resume(stepper, PTRACE_SINGLESTEP);
        take_sample(stepper);
        track_calls(stepper, pc, sp);
        note_function(stepper);
        if (judge(stepper))
            continue;

        const char *end = place(stepper, walked(stepper, stepper->walked->len - 1));
        if (result.cut++ < MOST_CUTS_SHOWN || !strstr(stepper->cuts->str, strrchr(end, '(')))
            g_string_append_printf(stepper->cuts, " %s", end);
    }
    for (int path = 0; path < PT_STEP_PATHS; path++)
        result.paths[path] = pt_unwinder_step_count(stepper->unwinder, path);
    result.cuts = stepper->cuts->str;
    result.functions = stepper->functions->str;
    return result;
}
