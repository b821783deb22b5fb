/* Small files whose debug information asks for gigabytes, and the same files asking for little. */
#include <sys/resource.h>

#include "tests/process/subject.h"

#define CAP (1500UL << 20)

/* In assembler symbols: the sizes that a test may raise. */
static const char source[] =
    ".text; .globl f; .type f, @function; f: ret; .size f, 1\n"

    ".section .debug_abbrev\n"
    ".rept ABBREVIATIONS; .uleb128 code; .byte 0x24, 0, 0, 0; code = code + 1; .endr\n"
    ".byte 1, 0x11, 0, 0x10, 0x17, 0x55, 0x17, 0, 0, 0\n" /* a unit, with lines and ranges */

    ".section .debug_info\n"
    ".rept UNITS; .long 16; .short 4; .long 0; .byte 8, 1; .long 0, 0; .endr\n"

    ".section .debug_ranges\n"
    ".rept RANGES; .quad f, f + 1; .endr; .quad 0, 0\n"

    ".section .debug_line\n"
    ".long 3f - 0f; 0: .short 4; .long 2f - 1f\n"
    "1: .byte 1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1\n"
    ".fill FOLDER, 1, 47; .byte 0, 0\n"
    ".rept FILES; .byte 120, 0, 1, 0, 0; .endr; .byte 0\n"
    "2: .byte 0, 9, 2; .quad f; .byte 3, 41\n" /* at f, line 42 */
    ".fill ROWS, 1, 13\n"
    ".byte 2, 1, 0, 1, 1; 3:\n";

static long peak_mib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

static bool has_note(struct subject *subject, const char *part)
{
    pthread_mutex_lock(&subject->lock);
    bool found = strstr(subject->notes->str, part);
    pthread_mutex_unlock(&subject->lock);
    return found;
}

/* A sanitizer reserves terabytes, and holds on to what is freed. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_IS_OURS false
#else
#define MEMORY_IS_OURS true
#endif

static void check_sizes(const char *sizes, bool refused)
{
    const char *whole = text("code = 2; ABBREVIATIONS = 1; UNITS = 1; RANGES = 1; FOLDER = 1\n"
                             "FILES = 1; ROWS = 1; %s\n%s",
                             sizes, source);
    struct subject *subject = subject_create(false);

    if (MEMORY_IS_OURS)
        REQUIRE(setrlimit(RLIMIT_DATA, &(struct rlimit){CAP, CAP}) == 0);
    REQUIRE(g_file_set_contents(scratch("f.s"), whole, -1, NULL));
    SHELL("rm -f f.so; gcc -shared -nostdlib -Wl,-Bsymbolic,--compress-debug-sections=zlib f.s -o "
          "f.so");

    long before = peak_mib();
    struct pt_module *module = pt_module_set_find(subject->set, PT_MODULE_FILE, scratch("f.so"),
                                                  build_id_of(scratch("f.so")), 0);
    GArray *frames = frames_in(subject, module, symbol_value(scratch("f.so"), "f"));

    CHECK_TEXT(names(frames), "f");
    CHECK_THAT(innermost(frames)->line == (refused ? 0 : 42), "%s: line %u", sizes,
               innermost(frames)->line);
    if (MEMORY_IS_OURS)
        CHECK_THAT(peak_mib() - before < 100, "%s: %ld MiB", sizes, peak_mib() - before);
    if (refused)
        WAIT_UNTIL(has_note(subject, "too much memory"));
}

TEST(modest_sizes_are_read)
{
    check_sizes(
        "ABBREVIATIONS = 300; UNITS = 300; RANGES = 30; FOLDER = 300; FILES = 300; ROWS = 30000",
        false);
}

TEST(a_flood_of_rows_or_of_units_is_refused)
{
    check_sizes("ROWS = 15000000", true);
    check_sizes("UNITS = 400000", true);
}

TEST(so_are_parts_that_multiply)
{
    check_sizes("FOLDER = 100000; FILES = 20000", true);
    check_sizes("UNITS = 5000; ABBREVIATIONS = 10000", true);
    check_sizes("UNITS = 10000; RANGES = 10000", true);
}
