/* The stack at every instruction, of programs that are built in many ways. */
#include <stdio.h>

#include "tests/process/subject.h"
#include "tests/unwind/stepper.h"

#define NO_TABLES "-fno-asynchronous-unwind-tables -fno-unwind-tables"
#define SPLIT_OFF                                                                                  \
    "objcopy --only-keep-debug --compress-debug-sections a a.debug;"                               \
    "objcopy --strip-all --add-gnu-debuglink=a.debug a"

/* @command may name the sources under programs/ as $P/NAME, and makes the program "a". */
static struct stepping check_stacks(const char *command, unsigned percent_whole)
{
    SHELL("rm -f a; P=%s; %s", source_file("tests/unwind/programs"), command);

    struct stepping result = step_through("a");
    printf("# %u of %u stacks are cut: %s\n", result.cut, result.steps, command);
    CHECK_THAT(result.steps > 10 && 100 * result.cut <= (100 - percent_whole) * result.steps,
               "%s: cut at%s", command, result.cuts);
    return result;
}

static void check_plt(const char *machine, const char *linker, const char *flags,
                      unsigned percent_whole)
{
    struct stepping result =
        check_stacks(text("gcc %s -O2 -fuse-ld=%s %s $P/imports.c -L. -lb -Wl,-rpath,$PWD -o a",
                          machine, linker, flags),
                     percent_whole);

    /* By the second call of each, the entry is all that lies between. */
    CHECK_CONTAINS(result.functions, "libb.so:lazy a:main a:lazy libb.so:lazy a:main ");
    CHECK_CONTAINS(result.functions, "libb.so:taken a:main a:taken libb.so:taken a:main ");
}

static void make_library(const char *machine)
{
    SHELL("gcc %s -O2 -shared -fPIC %s -o libb.so", machine,
          source_file("tests/unwind/programs/library.c"));
}

TEST(through_the_plt_of_each_linker)
{
    static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};
    static const char *const ways[] = {"", "-Wl,-z,now", "-no-pie -fno-pie"};

    make_library("");
    for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++) {
        needed_program(text("ld.%s", linkers[i]));
        for (size_t way = 0; way < G_N_ELEMENTS(ways); way++)
            check_plt("", linkers[i], ways[way], 100);
    }
    check_plt("", "bfd", "-fcf-protection -Wl,-z,ibtplt", 100);
    check_plt("", "bfd", "-fcf-protection -Wl,-z,ibtplt,-z,now,--no-ld-generated-unwind-info", 100);
    check_plt("", "bfd", "-Wl,--no-ld-generated-unwind-info", 100);
    check_plt("", "lld", "-fcf-protection -Wl,-z,force-ibt", 100);
}

TEST(musl_has_no_unwind_data)
{
    needed_program("musl-gcc");
    check_stacks("musl-gcc -O2 -static -s $P/libc_tour.c -o a", 99);
    check_stacks("musl-gcc -O2 $P/libc_tour.c -o a", 99);
}

/* Only unwind data can describe the way in which GCC realigns a stack. */
TEST(neither_unwind_data_nor_symbols)
{
    static const char *const compilers[] = {
        "gcc -O0", "gcc -O2", "gcc -Os",
        "gcc -O3 -fcf-protection -fstack-clash-protection -fstack-protector-all"};

    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++)
        check_stacks(text("%s -DALIGNMENT=16 -s " NO_TABLES " $P/frames.c -o a", compilers[i]),
                     100);
    check_stacks("gcc -O2 -s " NO_TABLES " $P/frames.c -o a", 80);
    needed_program("clang");
    check_stacks("clang -O2 -s " NO_TABLES " $P/frames.c -o a", 100);
}

TEST(a_realigned_stack_in_debug_frame)
{
    static const char *const afterwards[] = {"", SPLIT_OFF,
                                             "objcopy --compress-debug-sections=zlib-gnu a"};

    for (size_t i = 0; i < G_N_ELEMENTS(afterwards); i++) {
        struct stepping result =
            check_stacks(text("gcc -O2 -g " NO_TABLES " $P/frames.c -o a; %s", afterwards[i]), 100);

        CHECK(result.paths[PT_PATH_EXPRESSION] > 0);
    }
}

TEST(each_operation_from_either_section)
{
    CHECK(check_stacks("gcc $P/expressions.S -o a", 100).paths[PT_PATH_LIBUNWIND] > 0);
    CHECK(!check_stacks("gcc -DDEBUG_FRAME $P/expressions.S -o a", 100).paths[PT_PATH_LIBUNWIND]);
}

/* The vDSO, and the PLTs of two linkers, have no unwind data. */
TEST(code_of_32_bits)
{
    check_stacks("gcc -m32 -O2 $P/libc_tour.c -Wl,-z,now -lm -o a", 95);
    check_stacks("gcc -m32 -O2 -static $P/frames.c -o a", 100);
    check_stacks("gcc -m32 -O2 -g " NO_TABLES " $P/frames.c -o a; " SPLIT_OFF, 100);
    make_library("-m32");
    check_plt("-m32", "bfd", "", 100);
    check_plt("-m32", "bfd", "-no-pie -fno-pie", 100);
    check_plt("-m32", "lld", "", 95);
    check_plt("-m32", "mold", "", 95);
}
