/* The kernel and the vDSO. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/process/kallsyms.h"
#include "src/process/kernel_code.h"
#include "tests/process/subject.h"

static struct pt_symbol_table *read_list(const char *list, const char *anchor, uint64_t address)
{
    static const struct pt_kernel_code code[] = {{{0x9000, 0xc000}, 1, .is_bpf = false},
                                                 {{0x20000, 0x20040}, 1, .is_bpf = true}};
    g_autoptr(GArray) loaded = g_array_new(false, false, sizeof(*code));
    struct pt_symbol_table *table = pt_symbol_table_create();

    g_array_append_vals(loaded, code, G_N_ELEMENTS(code));
    g_file_set_contents(scratch("kallsyms"), list, -1, NULL);
    pt_kallsyms_read(&(struct pt_kallsyms){scratch("kallsyms"), loaded, anchor, address}, table);
    return check_defer((GDestroyNotify)pt_symbol_table_destroy, table);
}

static const char *name_at(const struct pt_symbol_table *table, uint64_t address)
{
    const struct pt_symbol *symbol = pt_symbol_covering(table, address);

    return symbol ? symbol->name : "";
}

static const char list[] =
    "1000 T _text\n1000 t startup\n1080 t __in_context\n1100 T schedule\n1200 T _etext\n"
    "2000 D jiffies\n20000 t bpf_prog_1\t[bpf]\n9000 t ext4_read\t[ext4]\n"
    "20100 t bpf_of_unknown_length\t[bpf]\n";

TEST(functions_end_where_their_code_does)
{
    const struct pt_symbol_table *table = read_list(list, NULL, 0);

    CHECK_TEXT(name_at(table, 0x1000), "startup");
    CHECK_TEXT(name_at(table, 0x1090), "__in_context");
    CHECK_TEXT(name_at(table, 0x11ff), "schedule");
    CHECK_TEXT(name_at(table, 0x1200), "");
    CHECK_TEXT(name_at(table, 0xbfff), "ext4_read");
    CHECK_TEXT(name_at(table, 0xc000), "");
    CHECK_TEXT(name_at(table, 0x20010), "bpf_prog_1");
    CHECK_TEXT(name_at(table, 0x20040), "");
    CHECK_TEXT(name_at(table, 0x20110), "");
}

TEST(hidden_addresses_give_no_names)
{
    const struct pt_symbol_table *table = read_list("0000 T _text\n0000 T schedule\n", NULL, 0);

    CHECK_TEXT(name_at(table, 0), "");
    CHECK_CONTAINS(table->remedy, "kptr_restrict");
}

TEST(a_recorded_kernel_must_lie_where_it_did)
{
    CHECK_TEXT(name_at(read_list(list, "_text", 0x1000), 0x1100), "schedule");
    CHECK_TEXT(name_at(read_list(list, "_text", 0x1000), 0x9000), "");
    CHECK_TEXT(name_at(read_list(list, "_text", 0x800), 0x1100), "");
}

static uint64_t kernel_address(const char *name)
{
    uint64_t address =
        g_ascii_strtoull(SHELL("grep -m1 ' %s$' /proc/kallsyms || true", name), NULL, 16);

    if (!address)
        check_skip("the kernel's addresses are hidden from this user");
    return address;
}

TEST(the_running_kernel)
{
    uint64_t address = kernel_address("schedule") + 4;
    struct subject *live = subject_create(true);
    struct pt_module *kernel = pt_module_set_kernel(live->set);

    CHECK_TEXT(names(frames_in(live, kernel, address)), "schedule");

    struct subject *recorded = subject_create(false);
    struct pt_event event = {
        .pid = PT_KERNEL_PID,
        .mapping = {.path = "[kernel.kallsyms]_stext", .file_offset = kernel_address("_stext")}};
    set_build_id(&event.mapping, "abcdef");
    CHECK(innermost(frames_in(recorded, pt_module_set_open(recorded->set, &event), address))
              ->unnamed);
    CHECK_CONTAINS(recorded->notes->str, "no names for [kernel]");
    set_build_id(&event.mapping, kernel->build_id);
    pt_module_set_open(recorded->set, &event);
    CHECK_EQUAL(
        innermost(frames_in(recorded, pt_module_set_kernel(recorded->set), address))->unnamed,
        !*kernel->build_id);
}

static void close_program(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

/* Loads a filter that is attached to nothing, and gives an address in its code. */
static uint64_t load_program(const char *name, int *fd)
{
    static const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV},
                                           {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr request;

    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insn_cnt = G_N_ELEMENTS(code);
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "";
    g_strlcpy(request.prog_name, name, sizeof(request.prog_name));

    *fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
    REQUIRE(*fd >= 0);
    check_defer(close_program, GINT_TO_POINTER(*fd));
    return kernel_address(text("bpf_prog_.*_%s.\\[bpf\\]", name)) + 4;
}

TEST(a_bpf_program_that_comes_later_takes_no_name_from_another)
{
    need_root();

    const char *name = text("early%d", getpid());
    uint64_t early = load_program(name, &(int){0});
    struct subject *live = subject_create(true);
    struct pt_module *kernel = pt_module_set_kernel(live->set);

    CHECK_CONTAINS(names(frames_in(live, kernel, early)), name);
    CHECK(innermost(frames_in(live, kernel, load_program(text("late%d", getpid()), &(int){0})))
              ->unnamed);

    g_autoptr(GArray) before = pt_kernel_code_list();
    struct pt_kernel_code *holder = pt_ranges_last_before(before, early);
    CHECK(!pt_kernel_code_is_replaced(before, early));
    holder->id--; /* as if another had lain there */
    CHECK(pt_kernel_code_is_replaced(before, early));
}

TEST(the_name_of_an_address_ends_with_its_bpf_program)
{
    need_root();

    int fd;
    uint64_t address = load_program(text("brief%d", getpid()), &fd);
    struct subject *live = subject_create(true);
    uint64_t while_loaded = pt_now();

    CHECK(!pt_module_set_kernel_is_stale(live->set, address, while_loaded));
    REQUIRE(dup2(STDIN_FILENO, fd) == fd); /* unloads it, and leaves something to close */
    CHECK(pt_module_set_kernel_is_stale(live->set, address, pt_now()));
    CHECK(!pt_module_set_kernel_is_stale(live->set, address, while_loaded));
    CHECK(!pt_module_set_kernel_is_stale(live->set, kernel_address("schedule"), pt_now()));
    CHECK_CONTAINS(names(frames_in(live, pt_module_set_later_kernel_code(live->set), address)),
                   "[unknown kernel code]+0x");
}

TEST(the_vdso)
{
    struct subject *subject = subject_create(true);
    struct pt_event event = {.mapping = {.path = "[vdso]",
                                         .start = getauxval(AT_SYSINFO_EHDR),
                                         .length = 8192,
                                         .executable = true}};
    void *library = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);

    REQUIRE(library);

    void *function = dlsym(library, "__vdso_clock_getres");
    function = function ? function : dlsym(library, "__kernel_clock_getres");

    struct pt_module *module = pt_module_set_open(subject->set, &event);
    uint64_t elf_addr = (uintptr_t)function - pt_module_bias(module, &event.mapping);
    CHECK_CONTAINS(frame(frames_in(subject, module, elf_addr), 0)->name, "clock_getres");

    struct pt_module_set *recorded = subject_create(false)->set;
    CHECK(pt_module_set_open(recorded, &event)->unreadable);
    set_build_id(&event.mapping, module->build_id);
    CHECK_EQUAL(!pt_module_set_open(recorded, &event)->unreadable, !!*module->build_id);

    set_build_id(&event.mapping, "");
    event.mapping.start = 0xf7f00000; /* as in a 32-bit process */
    CHECK(pt_module_set_open(subject->set, &event)->unreadable);
}
