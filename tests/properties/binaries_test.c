/* A target whose binary is made to hang or crash the libraries that read it. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define SHARED_ID "0x1111111111111111"

static void build(const char *name, const char *section, const char *link, const char *option)
{
    struct child *compiler = child_run(
        ARGV(needed_program("gcc"), option, "-o", name, source_file("tests/properties/crafted.c"),
             text("-DLINK_SECTION=\"%s\"", section), link ? text("-DLINK=\"%s\"", link) : NULL),
        NULL);

    REQUIRE_THAT(!compiler->status, "%s", child_stderr(compiler));
}

static const char *link_to(const char *name)
{
    return text(".asciz \\\"%s\\\"; .quad " SHARED_ID, scratch(name));
}

static void check_profiled(void)
{
    prof_top_output(ARGV("record", "-o", "out.prof", "./crafted"));
    CHECK(folded_percent(folded_of("out.prof", NULL), ";main$") > 50);
}

TEST(a_dwz_link_under_another_name_opens_no_pipe)
{
    REQUIRE(mkfifo(scratch("pipe"), 0666) == 0);
    build("crafted", ".zgnu_debugaltlink", link_to("pipe"), "-O0");
    check_profiled();
}

TEST(nor_does_one_in_the_dwz_file_itself)
{
    REQUIRE(mkfifo(scratch("pipe"), 0666) == 0);
    build("shared", ".gnu_debugaltlink", link_to("pipe"), "-Wl,--build-id=" SHARED_ID);
    build("crafted", ".gnu_debugaltlink", link_to("shared"), "-DBY_ORIGIN");
    check_profiled();
}

TEST(a_compressed_dwz_link_is_survived)
{
    const char *one_zero_byte = "0x78, 0x9c, 0x63, 0, 0, 0, 1, 0, 1";

    build("crafted", ".zgnu_debugaltlink",
          text(".ascii \\\"ZLIB\\\"; .byte 0, 0, 0, 0, 0, 0, 0, 1, %s", one_zero_byte), "-O0");
    check_profiled();
}

TEST(a_division_that_overflows_only_cuts_the_stack)
{
    build("crafted", "", NULL, "-DRULE=\"0x0f, 7, 0x31, 0x08, 63, 0x24, 0x09, 0xff, 0x1b\"");
    check_profiled();
}

TEST(so_does_a_register_that_is_kept_in_one_with_a_vast_number)
{
    /* On x86-64 the second leads outside the canonical addresses, which gives SIGBUS. */
    for (const char *const *more = ARGV("", "0x80, 0x80, 0x80,"); *more; more++) {
        build("crafted", "", NULL,
              text("-DRULE=\"0x09, 3, 0x80, 0x80, 0x80, 0x80, %s 0x01\"", *more));
        check_profiled();
    }
}

TEST(code_in_sparse_memory_is_not_read_in)
{
    size_t size = 64 << 20;
    int fd = memfd_create("code", 0);
    struct stat status;

    REQUIRE(fd >= 0 && ftruncate(fd, size) == 0);

    void *code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    REQUIRE(code != MAP_FAILED);
    prof_top_output(ARGV("record", "-o", "out.prof", "-d", "0.3", "-t", text("%d", getpid())));
    CHECK(fstat(fd, &status) == 0 && status.st_blocks * 512 < 8 << 20);
    munmap(code, size);
    close(fd);
}
