/* The kernel and the vDSO. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/process/kernel_code.h"
#include "src/process/kernel_symbols.h"
#include "tests/process/subject.h"

static struct pt_kernel_symbols *read_list(const char *list, const char *anchor, uint64_t address)
{
    static const struct pt_kernel_code code[] = {{{0x9000, 0xc000}, 1, .is_bpf = false},
                                                 {{0x20000, 0x20040}, 1, .is_bpf = true}};
    GArray *loaded =
        check_defer((GDestroyNotify)g_array_unref, g_array_new(false, false, sizeof(*code)));

    g_array_append_vals(loaded, code, G_N_ELEMENTS(code));
    g_file_set_contents(scratch("kallsyms"), list, -1, NULL);
    return check_defer((GDestroyNotify)pt_kernel_symbols_destroy,
                       pt_kernel_symbols_create(
                           (struct pt_kallsyms){scratch("kallsyms"), loaded, anchor, address}));
}

static const char *name_at(struct pt_kernel_symbols *symbols, uint64_t address)
{
    const struct pt_symbol *symbol =
        pt_symbol_covering(pt_kernel_symbols_for(symbols, address), address);

    return symbol ? symbol->name : "";
}

static bool has_twin(struct pt_kernel_symbols *symbols, uint64_t address)
{
    const struct pt_symbol_table *table = pt_kernel_symbols_for(symbols, address);

    return pt_symbol_has_twin(table, pt_symbol_covering(table, address));
}

static const char list[] =
    "1000 T _text\n1000 t startup\n1080 t __in_context\n1100 T schedule\n1200 T _etext\n"
    "2000 D jiffies\n20000 t bpf_prog_1\t[bpf]\n9000 t ext4_read\t[ext4]\n"
    "8000 t startup\t[xfs]\n20100 t bpf_of_unknown_length\t[bpf]\n";

static void check_list(struct pt_kernel_symbols *table)
{
    CHECK(has_twin(table, 0x8000));
    CHECK(!has_twin(table, 0x9000));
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

TEST(functions_end_where_their_code_does_with_and_without_the_cache)
{
    check_list(read_list(list, NULL, 0));
    check_list(read_list(list, NULL, 0));
}

/* Lists of this kind have one head, so that only the cache tells them apart. */
static const char *name_after_reading(const char *name)
{
    g_autofree char *head = g_strnfill(2000, 'x');

    return name_at(read_list(text("1000 T %s\n1100 T %s\n1200 T _etext\n", head, name), NULL, 0),
                   0x1100);
}

TEST(the_cache_is_used_only_if_it_is_whole_and_private)
{
    const char *folder = g_getenv("PROF_TOP_CACHE");
    const char *file = text("%s/kernel-symbols", folder);
    struct stat status;

    CHECK_TEXT(name_after_reading("first"), "first");
    CHECK_TEXT(name_after_reading("second"), "first");
    REQUIRE(stat(file, &status) == 0);
    CHECK_EQUAL(status.st_mode & 0777, 0600);

    SHELL("sed -i s/first/worst/ %s", file);
    CHECK_TEXT(name_after_reading("third"), "third");
    REQUIRE(truncate(file, status.st_size - 1) == 0);
    CHECK_TEXT(name_after_reading("fourth"), "fourth");
    REQUIRE(chmod(file, 0666) == 0);
    CHECK_TEXT(name_after_reading("fifth"), "fifth");

    REQUIRE(chmod(folder, 0777) == 0);
    CHECK_TEXT(name_after_reading("sixth"), "sixth");
    REQUIRE(chmod(folder, 0700) == 0);
    CHECK_TEXT(name_after_reading("seventh"), "fifth");
}

TEST(hidden_addresses_give_no_names)
{
    check_list(read_list(list, NULL, 0));

    struct pt_kernel_symbols *table = read_list("0000 T _text\n0000 T schedule\n", NULL, 0);

    CHECK_TEXT(name_at(table, 0), "");
    CHECK_CONTAINS(pt_kernel_symbols_for(table, 0)->remedy, "kptr_restrict");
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
    CHECK_TEXT(pt_module_symbol_at(kernel, address) ?: "", "schedule");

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
    CHECK_CONTAINS(names(frames_in(live, pt_module_set_kernel(live->set), address)), "brief");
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
