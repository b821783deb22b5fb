/* Different functions get different rows, and one function one row, whatever was done to it. */
#include <inttypes.h>
#include <string.h>

#include "tests/process/subject.h"

static const char *name_at(struct subject *subject, const char *label)
{
    return innermost(frames_at(subject, label))->name;
}

static const char *row_at(struct subject *subject, const char *label)
{
    const struct pt_source_frame *found = innermost(frames_at(subject, label));

    return text("%s, %s, %" PRIx64, found->name, found->signature, found->twin);
}

static void check_one_row(struct subject *subject, const char *const *labels)
{
    for (const char *const *label = labels + 1; *label; label++)
        CHECK_TEXT(text("%s: %s", *label, row_at(subject, *label)),
                   text("%s: %s", *label, row_at(subject, *labels)));
}

static void check_a_row_each(struct subject *subject, const char *const *labels)
{
    for (const char *const *a = labels; *a; a++) {
        const char *row = row_at(subject, *a);

        for (const char *const *b = a + 1; *b; b++)
            CHECK_THAT(strcmp(row, row_at(subject, *b)), "%s and %s are both %s", *a, *b, row);
    }
}

/* For builds in which DWARF gives a function a better name than its symbol does. */
static struct subject *start_renamed(const char *program)
{
    struct subject *subject = subject_start(program);

    subject->may_rename = true;
    return subject;
}

static struct subject *check_private(const char *compiler, const char *options)
{
    SHELL("rm -f private; %s -O2 %s -fno-exceptions -o private $SRC/private.cc $SRC/mark.c",
          needed_program(compiler), options);

    struct subject *subject = subject_start("private");
    check_a_row_each(subject, ARGV("first", "second", "nested", "in-method", "left", "right",
                                   "holder-int", "holder-long", "caller-first", "caller-second",
                                   "twice-int", "twice-more"));
    check_one_row(subject, ARGV("holder-long", "holder-long-again"));
    return subject;
}

TEST(what_gcc_inlines_is_named_as_its_symbol_would_be)
{
    for (const char *const *options = ARGV("-g", "-g -flto", "-gdwarf-4 -gsplit-dwarf"); *options;
         options++) {
        struct subject *subject = check_private("gcc", *options);

        CHECK_TEXT(name_at(subject, "first"), "main::{lambda(long)#1}::operator()");
        CHECK_TEXT(name_at(subject, "second"), "main::{lambda(long)#2}::operator()");
        CHECK_TEXT(name_at(subject, "nested"),
                   "main::{lambda(long)#2}::operator()(long) const::{lambda()#1}::operator()");
        CHECK_TEXT(name_at(subject, "in-method"),
                   "api::Widget::draw(short) const::{lambda(char const*, long)#1}::operator()");
        CHECK_TEXT(innermost(frames_at(subject, "holder-long"))->signature,
                   "(anonymous namespace)::Holder<long>::put(char const*) const");
        CHECK_TEXT(innermost(frames_at(subject, "twice-more"))->signature,
                   "twice((anonymous namespace)::Left const&, unsigned long*)");
        CHECK_TEXT(name_at(subject, "flat"), "flat");
    }
}

TEST(with_line_tables_alone)
{
    CHECK_TEXT(name_at(check_private("gcc", "-g1"), "first"), "{lambda}::operator()");
    check_private("clang", "-g1");
}

TEST(what_clang_inlines)
{
    check_private("clang", "-g");
}

static struct subject *check_units(const char *compiler, const char *options, const char *then)
{
    SHELL("rm -f units *.dw?; for n in 0 1 2; do %s -O2 %s -DUNIT=$n -c -o $n.o $SRC/units.c; done;"
          "gcc -c $SRC/mark.c; gcc -o units 0.o 1.o 2.o mark.o; %s",
          needed_program(compiler), options, then);

    struct subject *subject = subject_start("units");
    CHECK_TEXT(names(frames_at(subject, "step-1")), "one > step");
    CHECK_TEXT(names(frames_at(subject, "header-0")), "main > from_header");
    check_one_row(subject, ARGV("header-apart", "header-0", "header-1"));
    return subject;
}

TEST(static_functions_across_source_files)
{
    static const char *const builds[][2] = {{"gcc", "-g"},
                                            {"gcc", "-g1"},
                                            {"gcc", "-g -x c++"},
                                            {"clang", "-g"},
                                            {"clang", "-g -x c++"}};

    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++)
        check_a_row_each(check_units(builds[i][0], builds[i][1], ""),
                         ARGV("step-0", "step-1", "step-2"));
}

TEST(a_package_of_split_units)
{
    needed_program("llvm-dwp");
    check_units("gcc", "-gdwarf-4 -gsplit-dwarf -ffunction-sections", "dwp -e units; rm *.dwo");
    check_units("clang", "-gdwarf-5 -gsplit-dwarf", "llvm-dwp -o units.dwp *.dwo; rm *.dwo");
}

static struct subject *check_regions(const char *compiler, const char *options)
{
    SHELL("rm -f parallel; %s %s -fopenmp -fno-exceptions -o parallel $SRC/parallel.cc $SRC/mark.c",
          needed_program(compiler), options);

    struct subject *subject = start_renamed("parallel");
    CHECK_TEXT(names(frames_at(subject, "solve-region")), "grid::solve");
    check_one_row(subject, ARGV("solve", "solve-region", "solve-task", "solve-nested"));
    check_one_row(subject, ARGV("overload", "overload-region"));
    check_a_row_each(subject, ARGV("solve-region", "overload-region"));
    if (strstr(options, "-g")) {
        CHECK_TEXT(names(frames_at(subject, "smooth-region")), "smooth");
        check_one_row(subject, ARGV("smooth", "smooth-region"));
        CHECK_EQUAL(frame(frames_at(subject, "solve-region"), 0)->line,
                    mark_line(subject, "solve-region"));
    }
    return subject;
}

TEST(openmp_regions_by_gcc)
{
    check_regions("gcc", "-O2");
    check_regions("gcc", "-O2 -g");
}

TEST(openmp_regions_by_clang)
{
    check_regions("clang", "-O2");
    check_regions("clang", "-O2 -g");
    check_regions("clang", "-O0 -g -fno-pie -no-pie");
}

static struct pt_module *open_module(struct subject *subject, const char *file)
{
    struct pt_event event = mapping_of_file(scratch(file));

    return pt_module_set_open(subject->set, &event);
}

static const char *name_in(const char *file, const char *symbol, uint64_t offset)
{
    struct subject *subject = subject_create(true);

    return names(
        frames_in(subject, open_module(subject, file), symbol_value(file, symbol) + offset));
}

TEST(openmp_regions_on_aarch64)
{
    needed_program("ld.lld");
    SHELL("clang --target=aarch64-linux-gnu -O2 -fopenmp -fno-exceptions -fPIC -c $SRC/parallel.cc;"
          "ld.lld -shared -o parallel.so parallel.o");
    CHECK_TEXT(name_in("parallel.so",
                       SHELL("nm -n parallel.so | awk '/omp_outlined/ { printf $3; exit }'"), 4),
               "grid::solve");
}

TEST(fortran_goes_by_the_names_in_its_source)
{
    for (const char *const *options = ARGV("-O0 -g", "-O2 -g", "-O2 -g -flto"); *options;
         options++) {
        SHELL("rm -f waves; %s %s -fopenmp -o waves $SRC/waves.f90 $SRC/mark.c",
              needed_program("gfortran"), *options);

        struct subject *subject = start_renamed("waves");
        CHECK_TEXT(name_at(subject, "module"), "sea::swell");
        CHECK_TEXT(name_at(subject, "external"), "ripple");
        CHECK_TEXT(name_at(subject, "contained"), "ripple::splash");
        CHECK_TEXT(name_at(subject, "program"), "waves");
        check_one_row(subject, ARGV("program", "region"));
    }
    SHELL("rm waves; gfortran -o waves $SRC/waves.f90 $SRC/mark.c");
    CHECK_TEXT(name_at(subject_start("waves"), "module"), "sea::swell");
}

TEST(rust_closures_and_instances)
{
    for (const char *const *options = ARGV("", "-C symbol-mangling-version=v0"); *options;
         options++) {
        SHELL("rm -f instances; gcc -c -fPIC $SRC/mark.c; %s -O -g %s -C link-arg=mark.o -C "
              "link-arg=-lc $SRC/instances.rs",
              needed_program("rustc"), *options);

        struct subject *subject = subject_start("instances");
        check_a_row_each(subject, ARGV("closure-1", "closure-2", "apart-u8", "apart-u64",
                                       "inlined-u8", "inlined-u64"));
        check_one_row(subject, ARGV("inlined-u64", "inlined-u64-again"));
        CHECK_TEXT(frame(frames_at(subject, "letters"), 0)->name,
                   "<instances::Würfel as instances::Measure>::größe");
    }
}

TEST(a_go_function_may_be_called_cold)
{
    SHELL("printf 'package main\\n//go:noinline\\nfunc cold() { println() }\\nfunc main() { cold() "
          "}\\n' >cold.go;"
          "GOCACHE=$PWD/cache GOPATH=$PWD/go GO111MODULE=off %s build cold.go",
          needed_program("go"));
    CHECK_TEXT(name_in("cold", "main.cold", 0), "main.cold");
}

TEST(a_nested_function_has_no_number)
{
    SHELL("echo 'int outer(int x) { int inner(void) { return x; } return inner(); }' >nested.c;"
          "gcc -g -shared -fPIC -o nested.so nested.c");

    struct subject *subject = subject_create(true);
    subject->may_rename = true;
    CHECK_TEXT(names(frames_in(subject, open_module(subject, "nested.so"),
                               symbol_value("nested.so", "inner.0"))),
               "inner");
}

TEST(folded_functions_say_so)
{
    needed_program("ld.lld");
    SHELL("for name in pear plum; do echo \"int $name(int x) { return 7 * x; }\"; done >folded.c;"
          "for name in a b c; do echo \"int $name(int x) { return 9 * x + 1; }\"; done >>folded.c;"
          "echo 'int lone(int x) { return x; }' >>folded.c;"
          "echo 'int other(int) __attribute__((weak, alias(\"lone\")));' >>folded.c;"
          "echo 'int __map(int x) { return x + 5; }' >>folded.c;"
          "echo '__attribute__((alias(\"__map\"))) int map(int), map64(int);' >>folded.c;"
          "gcc -O2 -g -ffunction-sections -fuse-ld=lld -nostdlib -Wl,--icf=all,-e,lone -o folded "
          "folded.c");
    CHECK_TEXT(name_in("folded", "plum", 0), "pear (or plum)");
    CHECK_TEXT(name_in("folded", "c", 0), "a (or others)");
    CHECK_TEXT(name_in("folded", "other", 0), "lone");
    CHECK_TEXT(name_in("folded", "map64", 0), "map");
}

TEST(a_symbol_without_a_size_reaches_to_the_next)
{
    static const char source[] = ".text\n"
                                 ".globl typed, untyped, sized, last\n"
                                 ".type typed, %function\n"
                                 "typed: .fill 32\n"
                                 "untyped: .fill 16\n"
                                 "untyped.loop: .fill 16\n"
                                 ".cfi_startproc\n.fill 16\n.cfi_endproc\n.fill 16\n"
                                 ".type sized, %function\n"
                                 "sized: .fill 8\n"
                                 "within: .fill 8\n"
                                 ".size sized, 16\n.fill 16\n"
                                 ".type last, %function\n"
                                 "last: .fill 16\n"
                                 ".section .other, \"ax\"\n.fill 16\n";
    static const char *const expected[] = {"typed", "typed", "untyped", "untyped", NULL,
                                           NULL,    "sized", NULL,      "last",    NULL};

    REQUIRE(g_file_set_contents(scratch("bare.s"), source, -1, NULL));
    SHELL("gcc -shared -nostdlib -o bare.so bare.s; strip -o stripped.so bare.so");

    struct subject *subject = subject_create(true);
    uint64_t start = symbol_value("bare.so", "typed");
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        const struct pt_source_frame *found =
            frame(frames_in(subject, open_module(subject, "bare.so"), start + 16 * i + 12), 0);

        CHECK_TEXT(found->unnamed ? "none" : found->name, expected[i] ?: "none");
    }
    /* What follows an exported symbol may have lost its own. */
    CHECK(frame(frames_in(subject, open_module(subject, "stripped.so"), start + 12), 0)->unnamed);
}
