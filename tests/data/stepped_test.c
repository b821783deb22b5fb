/* Steps through the C library. Each address that is rebuilt after an instruction must be the one
 * that its operand had before it. */
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "counters/threads/mappings.h"
#include "src/data/site_values.h"
#include "src/process/x86_decoder.h"
#include "src/unwind/unwinder.h"
#include "tests/process/subject.h"

#define STEPS 30000

struct tracee {
    struct pt_sink sink;
    pid_t pid;
    struct subject *subject;
    struct pt_cursor cursor;
    uint8_t stack[512];
};

static void take_mapping(struct pt_sink *sink, const struct pt_event *event)
{
    g_autoptr(GArray) one = g_array_new(false, false, sizeof(*event));

    subject_apply(((struct tracee *)sink)->subject, g_array_append_vals(one, event, 1));
}

static void resume(struct tracee *tracee, enum __ptrace_request how)
{
    struct user_regs_struct now;
    int status = 0;

    ptrace(how, tracee->pid, NULL, NULL);
    waitpid(tracee->pid, &status, 0);
    REQUIRE(WIFSTOPPED(status) && ptrace(PTRACE_GETREGS, tracee->pid, NULL, &now) == 0);

    struct pt_registers registers = {.valid = pt_unwinder_register_mask(),
                                     .value = {now.rax, now.rbx, now.rcx, now.rdx, now.rsi, now.rdi,
                                               now.rbp, now.rsp, now.rip, [PT_X86_R8] = now.r8,
                                               now.r9, now.r10, now.r11, now.r12, now.r13, now.r14,
                                               now.r15}};
    ssize_t size =
        process_vm_readv(tracee->pid, &(struct iovec){tracee->stack, sizeof(tracee->stack)}, 1,
                         &(struct iovec){(void *)now.rsp, sizeof(tracee->stack)}, 1, 0);
    pt_cursor_init(&tracee->cursor, &(struct pt_sample_event){.registers = &registers,
                                                              .stack = tracee->stack,
                                                              .stack_size = MAX(size, 0)});
}

static void end_tracee(void *tracee)
{
    kill(((struct tracee *)tracee)->pid, SIGKILL);
    waitpid(((struct tracee *)tracee)->pid, NULL, 0);
    g_free(tracee);
}

static struct tracee *start(void)
{
    const char *path = built("tests/data/tour");
    struct tracee *tracee = g_new0(struct tracee, 1);

    tracee->pid = fork();
    if (tracee->pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve(path, (char *const *)ARGV(path), (char *const[]){"LD_BIND_NOW=1", NULL});
        _exit(127);
    }
    g_assert(tracee->pid > 0);
    check_defer(end_tracee, tracee);
    tracee->sink.emit = take_mapping;
    tracee->subject = subject_create(true);
    waitpid(tracee->pid, NULL, 0);
    resume(tracee, PTRACE_CONT);
    pt_emit_mappings(tracee->pid, 0, false, &(uint64_t){0}, &tracee->sink);
    return tracee;
}

struct rebuilt {
    uint64_t address; /* or 0 */
    uint64_t pc;      /* of the instruction */
    bool exists;
    bool contradicted;
    bool is_invariant; /* in a loop that the thread may only be entering */
};

static struct rebuilt rebuild(const struct tracee *tracee, struct pt_access_sites *sites,
                              bool has_run)
{
    const struct pt_mapping *code = pt_space_find(&tracee->subject->space, tracee->cursor.pc);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct pt_term_value));
    uint64_t elf_addr = tracee->cursor.pc - code->bias;
    const struct pt_access_site *site;

    if ((has_run ? pt_access_sites_before : pt_access_sites_at)(sites, code->module, elf_addr,
                                                                &site) != PT_SITE_FOUND ||
        site->operand.repeats)
        return (struct rebuilt){0};

    struct pt_site_evidence evidence = {code->bias, &tracee->cursor, .has_run = has_run};
    if (pt_site_has_other_way(site, &evidence, values))
        return (struct rebuilt){0};
    if (!pt_site_evaluate(site, &evidence, values))
        return (struct rebuilt){.exists = true, .contradicted = true};

    const struct pt_term_value *address =
        &g_array_index(values, struct pt_term_value, site->operand.address);
    return (struct rebuilt){address->has_unknown_part ? 0 : address->known_parts,
                            site->elf_addr + code->bias, true,
                            .is_invariant = site->other_way_enters_loop && !site->other_way};
}

TEST(rebuilt_addresses_are_those_that_were_used)
{
    struct tracee *tracee = start();
    struct pt_access_sites *sites =
        check_defer((GDestroyNotify)pt_access_sites_destroy, pt_access_sites_create());
    unsigned accesses = 0, rebuilt = 0, contradicted = 0, entered = 0;

    for (int step = 0; step < STEPS; step++) {
        struct rebuilt before = rebuild(tracee, sites, false);
        uint64_t pc = tracee->cursor.pc;

        resume(tracee, PTRACE_SINGLESTEP);

        struct rebuilt after = rebuild(tracee, sites, true);
        const struct pt_mapping *code = pt_space_find(&tracee->subject->space, pc);
        accesses += before.exists;
        contradicted += before.contradicted || after.contradicted;
        rebuilt += after.address != 0;
        if (after.address && after.pc != pc) {
            REQUIRE_THAT(after.is_invariant, "%s+%#" PRIx64 " is taken for another instruction",
                         code->module->name, pc - code->bias);
            entered++;
        } else if (after.address && !before.contradicted) {
            REQUIRE_THAT(after.address == before.address,
                         "%s+%#" PRIx64 ": %#" PRIx64 ", not %#" PRIx64, code->module->name,
                         pc - code->bias, after.address, before.address);
        }
    }
    CHECK_THAT(accesses > STEPS / 5 && rebuilt > accesses * 3 / 4 &&
                   contradicted + entered < accesses / 1000,
               "of %u accesses, %u rebuilt, %u contradicted and %u at a loop's entry", accesses,
               rebuilt, contradicted, entered);
}
