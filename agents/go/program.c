#include "agents/go/program.h"

#include <string.h>

#include "agents/go/runtime_code.h"
#include "src/base/machine.h"

#define LARGEST_M 8192

/* A name that ends in a star stands for all that begin so, which takes in a function's closures. */
static const struct {
    const char *name;
    enum pt_go_role role;
} roles[] = {
    {"runtime.GC", PT_GO_COLLECTS},
    {"runtime.gcStart*", PT_GO_COLLECTS},
    {"runtime.gcBgMarkWorker*", PT_GO_COLLECTS},
    {"runtime.gcAssistAlloc*", PT_GO_COLLECTS},
    {"runtime.gcMarkDone*", PT_GO_COLLECTS},
    {"runtime.gcMarkTermination*", PT_GO_COLLECTS},
    {"runtime.wbBufFlush*", PT_GO_COLLECTS},
    {"runtime.bgsweep", PT_GO_COLLECTS},
    {"runtime.bgscavenge", PT_GO_COLLECTS},
    {"runtime.sweepone", PT_GO_COLLECTS},
    {"runtime.(*sweepLocked).sweep", PT_GO_COLLECTS},
    {"runtime.(*mheap).reclaim", PT_GO_COLLECTS},
    {"runtime.schedule", PT_GO_SCHEDULES},
    {"runtime.asyncPreempt", PT_GO_INJECTED},
    {"runtime.sigpanic", PT_GO_INJECTED},
    {"runtime.sigpanic0", PT_GO_INJECTED},
    {"runtime.sigtramp", PT_GO_HANDLES_SIGNAL},
    {"runtime.cgoSigtramp", PT_GO_HANDLES_SIGNAL},
    {"runtime.systemstack", PT_GO_RUNS_ON_SYSTEM_STACK},
    {"runtime.morestack", PT_GO_GROWS_STACK},
    {"runtime.asmcgocall", PT_GO_CALLS_C},
    {"runtime.cgocallback", PT_GO_CALLED_BY_C},
    {"runtime.nanotime1", PT_GO_CALLS_VDSO},
    {"runtime.walltime", PT_GO_CALLS_VDSO},
    {"runtime.vgetrandom1", PT_GO_CALLS_VDSO},
    {"time.now", PT_GO_CALLS_VDSO},
    {"runtime.callCgo*", PT_GO_ALIGNS_STACK},
    {"runtime.sigfwd", PT_GO_ALIGNS_STACK},
};

static bool matches(const char *name, const char *pattern)
{
    size_t length = strlen(pattern);

    return pattern[length - 1] == '*' ? !strncmp(name, pattern, length - 1)
                                      : g_str_equal(name, pattern);
}

/* A routine in assembly may have a wrapper of the same name, which switches no stacks. */
static void give_role(struct pt_go_program *program, const struct pt_go_function *function)
{
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        if (matches(function->name, roles[i].name) &&
            (roles[i].role < PT_GO_RUNS_ON_SYSTEM_STACK || function->switches_stacks)) {
            g_array_append_vals(program->specials,
                                &(struct pt_go_special){*function, roles[i].role}, 1);
            return;
        }
    }
}

static struct pt_go_code code_of(const struct pt_go_program *program,
                                 const struct pt_go_function *function)
{
    size_t size;
    const char *bytes = pt_elf_image_at(program->table->image, function->start, &size);

    return (struct pt_go_code){function->start, (const uint8_t *)bytes,
                               bytes ? MIN(size, function->size) : 0};
}

static bool starts_as_zeros(const struct pt_elf_image *image, uint64_t start, uint64_t size)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];

        if (segment->p_type == PT_LOAD && start >= segment->p_vaddr + segment->p_filesz &&
            start + size <= segment->p_vaddr + segment->p_memsz)
            return true;
    }
    return false;
}

static void learn_from(struct pt_go_program *program, const struct pt_go_function *function)
{
    struct pt_go_layout *layout = &program->layout;
    const char *name = function->name;

    if (g_str_equal(name, PT_GO_TLS_FUNCTION) && !layout->tls_offset &&
        !layout->tls_offset_address) {
        pt_go_code_find_tls(code_of(program, function), layout);
    } else if (g_str_equal(name, "runtime.nanotime1") && function->switches_stacks) {
        uint32_t offset = pt_go_code_vdso_sp(code_of(program, function));

        layout->vdso_sp = offset < LARGEST_M ? offset : 0;
    } else if (g_str_equal(name, "runtime.cgocallback") && function->switches_stacks) {
        layout->callback_return = PT_GO_RETURN_OFFSET(
            pt_go_frame_size(program->table, function, function->start + function->size / 2));
    } else if (g_str_equal(name, "runtime.semrelease1")) {
        uint64_t address = pt_go_code_first_address(code_of(program, function));

        if (starts_as_zeros(program->table->image, address,
                            PT_GO_SEMAPHORE_SLOTS * pt_go_semaphore_slot_size(program)))
            program->semaphores = address;
    }
}

struct pt_go_program *pt_go_program_create(const struct pt_go_table *table)
{
    struct pt_go_program *program = g_new0(struct pt_go_program, 1);
    struct pt_go_function function;

    program->table = table;
    program->specials = g_array_new(false, false, sizeof(struct pt_go_special));
    program->layout.is_before_1_25 = table->version < 25;
    for (uint32_t i = 0; i < table->count && pt_go_function(table, i, &function); i++) {
        if (g_str_equal(function.name, "crosscall2")) {
            program->layout.crosscall_start = function.start;
            program->layout.crosscall_end = function.start + function.size;
        } else if (g_str_has_prefix(function.name, "runtime.") ||
                   g_str_has_prefix(function.name, "time.")) {
            give_role(program, &function);
            learn_from(program, &function);
        }
    }
    return program;
}

void pt_go_program_destroy(struct pt_go_program *program)
{
    g_array_unref(program->specials);
    g_free(program);
}

const struct pt_go_special *pt_go_special_at(const struct pt_go_program *program, uint64_t elf_addr)
{
    for (uint32_t i = 0; i < program->specials->len; i++) {
        const struct pt_go_special *special =
            &g_array_index(program->specials, struct pt_go_special, i);

        if (elf_addr - special->function.start < special->function.size)
            return special;
    }
    return NULL;
}

struct pt_go_layout pt_go_layout_at(const struct pt_go_program *program, uint64_t bias)
{
    struct pt_go_layout layout = program->layout;

    if (layout.tls_offset_address)
        layout.tls_offset_address += bias;
    if (layout.crosscall_start) {
        layout.crosscall_start += bias;
        layout.crosscall_end += bias;
    }
    return layout;
}

size_t pt_go_semaphore_slot_size(const struct pt_go_program *program)
{
    return PT_ELF_MACHINE == EM_AARCH64 && program->table->version >= 20 ? 128 : 64;
}
