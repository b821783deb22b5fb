/* What functions are called, across compilers, linkers and languages. */
#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

#include "src/process/demangle.h"
#include "src/process/module_symbols.h"
#include "src/process/resolver.h"
#include "tests/process/subject.h"

static void check_same_function(struct subject *subject, const char *kind, const char *name)
{
    const GArray *apart = frames_at(subject, text("%s-apart", kind));
    const GArray *inlined = frames_at(subject, text("%s-inlined", kind));

    CHECK_TEXT(names(apart), name);
    CHECK_TEXT(names(inlined), text("main > %s", name));
    CHECK_TEXT(innermost(inlined)->signature, innermost(apart)->signature);
    CHECK_EQUAL(innermost(inlined)->twin, innermost(apart)->twin);
}

static void check_variable(struct subject *subject, const char *label, const char *name, int offset)
{
    uint64_t address = mark_elf_address(subject, label);
    uint64_t start = 0;
    g_autofree char *found =
        pt_module_variable_at(mark_mapping(subject, label)->module, address, &start);

    CHECK_TEXT(found ? found : "nothing", name);
    CHECK_EQUAL(address - start, offset);
}

static struct subject *check_c(const char *compiler, const char *options)
{
    SHELL("rm -f plain; %s -O2 -g %s -o plain " PLAIN_SOURCES, needed_program(compiler), options);

    struct subject *subject = subject_start("plain");
    const GArray *frames = frames_at(subject, "inlined");
    CHECK_TEXT(names(frames), "outer > middle > inner");
    CHECK_EQUAL(frame(frames, 0)->line, mark_line(subject, "call-of-middle"));
    CHECK_EQUAL(frame(frames, 1)->line, mark_line(subject, "call-of-inner"));
    CHECK_EQUAL(frame(frames, 2)->line, mark_line(subject, "inlined"));
    for (size_t i = 0; i < frames->len; i++)
        CHECK_CONTAINS(frame(frames, i)->file, "tests/process/programs/plain.c");
    CHECK_EQUAL(frame(frames, 0)->twin, 0);

    CHECK_TEXT(names(frames_at(subject, "cold")), "splits");
    CHECK_EQUAL(innermost(frames_at(subject, "cold"))->twin, 0);
    CHECK_TEXT(names(frames_at(subject, "clone")), "specialised");
    check_same_function(subject, "helper", "helper");
    CHECK_TEXT(names(frames_at(subject, "other-helper")), "helper");
    CHECK(innermost(frames_at(subject, "other-helper"))->twin !=
          innermost(frames_at(subject, "helper-apart"))->twin);
    check_variable(subject, "data", "counters", 8);
    check_variable(subject, "bss", "big_table", 900000);
    CHECK_TEXT(subject->notes->str, "");
    return subject;
}

TEST(gcc)
{
    struct subject *subject = check_c("gcc", "");

    check_same_function(subject, "alias", "public_name");
    CHECK_TEXT(frame(frames_at(subject, "libc"), 0)->name, "qsort");
    CHECK_CONTAINS(SHELL("nm plain"), "specialised.constprop");
}

TEST(dwarf_4_without_pie)
{
    check_c("gcc", "-gdwarf-4 -no-pie -fno-pie");
}

TEST(static_and_compressed)
{
    check_c("gcc", "-static -gz");
}

TEST(compressed_with_zstd_it_is_read_or_explained)
{
    SHELL("gcc -O2 -g -o plain " PLAIN_SOURCES "; objcopy --compress-debug-sections=zstd plain");

    struct subject *subject = subject_start("plain");
    CHECK(innermost(frames_at(subject, "inlined"))->line ||
          strstr(subject->notes->str, "cannot inflate"));
}

TEST(live_code_gets_no_line_of_a_dropped_function)
{
    SHELL("{ echo 'volatile long x; int main(void) { while (x < 99) x += 3 * x + 1; }';"
          "echo 'void dropped(void) {'; seq -f 'x += %%g;' 2000; echo '}'; } >gc.c;"
          "gcc -O1 -g -pie -fPIE -ffunction-sections -Wl,--gc-sections -o gc gc.c");

    struct subject *subject = subject_create(false);
    struct pt_event event = mapping_of_file(scratch("gc"));
    set_build_id(&event.mapping, build_id_of(scratch("gc")));

    struct pt_module *module = pt_module_set_open(subject->set, &event);
    for (uint64_t offset = 0; offset < 40; offset += 4) {
        const struct pt_source_frame *found =
            innermost(frames_in(subject, module, symbol_value(scratch("gc"), "main") + offset));

        CHECK_TEXT(found->name, "main");
        CHECK(found->line <= 1);
    }
}

TEST(split_dwarf)
{
    for (const char *const *compiler = ARGV("gcc", "clang"); *compiler; compiler++) {
        check_c(*compiler, "-gsplit-dwarf -gdwarf-4");
        check_c(*compiler, "-gsplit-dwarf -gdwarf-5");
    }
    check_c("gcc", "-gsplit-dwarf -gz -ffunction-sections -fdebug-types-section");
}

static const char *names_with_split_dwarf(const char *change)
{
    SHELL("rm -rf plain *.dwo made; mkdir made; cd made; gcc -O2 -g -gsplit-dwarf -c " PLAIN_SOURCES
          "; gcc -o ../plain *.o; %s",
          change);

    struct subject *subject = subject_start("plain");
    const GArray *frames = frames_at(subject, "inlined");
    CHECK_EQUAL(innermost(frames)->line, mark_line(subject, "inlined"));
    return names(frames);
}

TEST(only_the_right_half_of_split_dwarf_is_read)
{
    CHECK_TEXT(names_with_split_dwarf("mv *.dwo .."), "outer > middle > inner");
    CHECK_TEXT(names_with_split_dwarf("gcc -O2 -g -gsplit-dwarf -Dinner=wrong -c $SRC/plain.c"),
               "outer");
    CHECK_TEXT(names_with_split_dwarf("rm plain.dwo; mkfifo plain.dwo"), "outer");
}

TEST(root_reads_no_split_dwarf_that_the_programs_owner_cannot)
{
    need_root();
    CHECK_TEXT(names_with_split_dwarf("chown nobody ../plain plain.dwo; chmod 700 ."), "outer");
}

TEST(link_time_optimisation)
{
    check_c("gcc", "-flto");
}

TEST(clang_and_lld)
{
    needed_program("ld.lld");
    check_c("clang", "-fuse-ld=lld -ffunction-sections -Wl,--gc-sections");
    CHECK(!strstr(SHELL("readelf -SW plain"), ".debug_aranges"));
}

static void check_cxx(const char *compiler)
{
    SHELL("%s -O2 -g -fno-exceptions -o shapes $SRC/shapes.cc $SRC/mark.c",
          needed_program(compiler));

    struct subject *subject = subject_start("shapes");
    CHECK_TEXT(names(frames_at(subject, "template")), "geo::Box<long>::area");
    CHECK_TEXT(names(frames_at(subject, "overload-int")), "geo::scale");
    CHECK_TEXT(innermost(frames_at(subject, "overload-int"))->signature, "geo::scale(int)");
    CHECK_TEXT(innermost(frames_at(subject, "overload-double"))->signature, "geo::scale(double)");
    check_same_function(subject, "shared", "geo::shared");
    check_same_function(subject, "secret", "geo::(anonymous namespace)::secret");
    CHECK_TEXT(names(frames_at(subject, "only-inlined")),
               "main > geo::(anonymous namespace)::Local::only_inlined");
}

TEST(cxx_by_gcc)
{
    needed_program("g++");
    check_cxx("gcc");
}

TEST(cxx_by_clang)
{
    check_cxx("clang");
}

TEST(demangling)
{
    static const char *const cases[][3] = {
        {"_ZN2ns3Map4findERKi.isra.0.cold", "ns::Map::find", "ns::Map::find(int const&)"},
        {"_Z3maxIiET_S0_S0_", "max<int>", "int max<int>(int, int)"},
        {"_Z4nameB5cxx11v@@LIB_1", "name", "name[abi:cxx11]()"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write", ""},
        {"_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h0123456789abcdefE",
         "<T as core::any::Any>::type_id", ""},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar", ""},
        {"memcpy@GLIBC_2.2.5", "memcpy", ""},
        {"work.part.0.lto_priv.1", "work", ""},
        {"main._omp_fn.0", "main", ""},
        {"_Z5solvei.omp_outlined_debug__.3", "solve", "solve(int)"},
        {"__grid_MOD_relax", "grid::relax", ""},
        {"__BN_MOD_exp", "__BN_MOD_exp", ""},
        {"_ZN3map23$u65e5$$u672c$..Key$BP$17h0123456789abcdefE", "map::日本::Key*", ""},
        {"main.coldStart", "main.coldStart", ""},
        {"mime.part.Close", "mime.part.Close", ""},
        {"work.llvm.A5B3", "work", ""},
        {"_Znonsense", "_Znonsense", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        CHECK_TEXT(check_defer(g_free, pt_demangle_name(cases[i][0])), cases[i][1]);
        CHECK_TEXT(check_defer(g_free, pt_demangle_signature(cases[i][0])), cases[i][2]);
    }
}

TEST(a_symbol_that_expands_without_end_stays_mangled)
{
    const char *symbol = "_Z1f1PIiiE";

    /* Each parameter holds the one before it twice. */
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        symbol = text("%sS_IS%c_S%c_E", symbol, *digit, *digit);
    CHECK_TEXT(check_defer(g_free, pt_demangle_signature(symbol)), "");
    CHECK_CONTAINS(check_defer(g_free, pt_demangle_signature(text("%.20s", symbol))),
                   "P<P<int, int>");
}

TEST(without_a_symbol_the_unwind_entry_gives_the_start)
{
    static const char *const builds[] = {"", "-static",
                                         "-g -fno-asynchronous-unwind-tables -fno-unwind-tables"};

    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        SHELL("rm -f plain; gcc -O2 %s -o plain " PLAIN_SOURCES
              "; strip -K main -K splits --keep-section=.debug_frame plain",
              builds[i]);

        struct subject *subject = subject_start("plain");
        const char *expected = text("plain+0x%" PRIx64, mark_elf_address(subject, "outer-start"));
        CHECK_TEXT(names(frames_at(subject, "outer")), expected);
        CHECK_TEXT(names(frames_at(subject, "inlined")), expected);
        CHECK(innermost(frames_at(subject, "outer"))->unnamed);
        CHECK_TEXT(names(frames_at(subject, "hot")), "splits");
        CHECK_TEXT(names(frames_at(subject, "data")),
                   text("plain+0x%" PRIx64, mark_elf_address(subject, "data")));
    }
}

TEST(assembly_without_a_size)
{
    SHELL("printf '.text\\n.globl bare\\nbare: .cfi_startproc\\n.fill 16\\n.cfi_endproc\\n.fill "
          "16\\n' >bare.s;"
          "gcc -shared -nostdlib -o bare.so bare.s");

    struct subject *subject = subject_create(true);
    struct pt_event event = mapping_of_file(scratch("bare.so"));
    struct pt_module *module = pt_module_set_open(subject->set, &event);
    uint64_t start = symbol_value("bare.so", "bare");
    CHECK_TEXT(names(frames_in(subject, module, start + 15)), "bare");
    CHECK_TEXT(names(frames_in(subject, module, start + 16)),
               text("bare.so+0x%" PRIx64, start + 16));
}

TEST(a_function_has_its_cold_part)
{
    SHELL("gcc -O2 -freorder-blocks-and-partition -o plain " PLAIN_SOURCES);

    struct subject *subject = subject_start("plain");
    g_autoptr(GArray) ranges = pt_module_function_ranges(mark_mapping(subject, "hot")->module,
                                                         mark_elf_address(subject, "hot"));
    REQUIRE(ranges->len == 2);
    CHECK_EQUAL(g_array_index(ranges, struct pt_address_range, 0).start,
                symbol_value("plain", "splits.cold"));
    CHECK_EQUAL(g_array_index(ranges, struct pt_address_range, 1).start,
                symbol_value("plain", "splits"));
}

/* Every stub that objdump can name must have that name. */
static void check_stubs(const char *prefix, const char *options)
{
    SHELL("rm -f plain; %s -O2 %s -o plain " PLAIN_SOURCES, needed_program(text("%sgcc", prefix)),
          options);

    struct subject *subject = subject_create(true);
    struct pt_event event = mapping_of_file(scratch("plain"));
    struct pt_module *module = pt_module_set_open(subject->set, &event);
    g_auto(GStrv) stubs = g_strsplit(
        SHELL("%sobjdump -d plain | sed -n 's/^\\([0-9a-f]*\\) <\\([a-z_]*@plt\\)>:/\\1 \\2/p'",
              prefix),
        "\n", -1);
    CHECK(g_strv_length(stubs) > 3);
    for (char **stub = stubs; *stub && **stub; stub++)
        CHECK_TEXT(names(frames_in(subject, module, g_ascii_strtoull(*stub, NULL, 16) + 4)),
                   strchr(*stub, ' ') + 1);
}

TEST(plt_stubs)
{
    check_stubs("", "");
#ifdef __x86_64__
    check_stubs("", "-fcf-protection -Wl,-z,ibtplt,-z,now");
#endif
    needed_program("ld.lld");
    check_stubs("", "-fuse-ld=lld");
}

TEST(plt_stubs_of_aarch64)
{
    check_stubs("aarch64-linux-gnu-", "");
}

TEST(a_stub_for_an_ifunc_has_its_name)
{
    SHELL("gcc -O2 -static -o plain " PLAIN_SOURCES);

    struct subject *subject = subject_start("plain");
    const char *section = SHELL("objdump -h plain | awk '$2 == \".plt\" { print $4, $3 }'");
    uint64_t start = g_ascii_strtoull(section, NULL, 16);
    uint64_t size = g_ascii_strtoull(strchr(section, ' '), NULL, 16);
    const char *all = "";
    for (uint64_t at = start; at < start + size; at += 8)
        all = text("%s %s", all,
                   names(frames_in(subject, mark_mapping(subject, "outer")->module, at)));
    CHECK_CONTAINS(all, " strlen@plt");
}

TEST(libc_goes_by_its_public_names)
{
    static const char *const public_names[] = {"write", "malloc", "free", "nanosleep", "fopen"};
    struct subject *subject = subject_create(true);
    Dl_info library;

    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));

    struct pt_event event = mapping_of_file(library.dli_fname);
    struct pt_module *module = pt_module_set_open(subject->set, &event);
    for (size_t i = 0; i < G_N_ELEMENTS(public_names); i++) {
        uint64_t start = 0;
        uint64_t size = 0;

        CHECK(pt_module_find_symbol(module, public_names[i], &start, &size));
        CHECK_TEXT(frame(frames_in(subject, module, start + size - 1), 0)->name, public_names[i]);
    }
}
