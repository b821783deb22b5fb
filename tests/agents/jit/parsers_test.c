/* The parsers, on plain buffers. */
#include "agents/jit/ijit/log.h"
#include "agents/jit/jitdump.h"
#include "agents/jit/log_records.h"
#include "agents/jit/perf_map.h"
#include "src/base/machine.h"
#include "tests/support/check.h"

static GString *heard;

/* Reads all that it is given, so that a sanitizer sees a pointer that leads astray. */
static void declare(struct pt_agent_host *host, struct pt_agent_process *process,
                    const struct pt_agent_code *code)
{
    g_string_append_printf(heard, "%" G_GINT64_MODIFIER "x %s", code->start, code->frame.name);
    for (uint32_t i = 0; i < code->line_count; i++)
        g_string_append_printf(heard, " %u=%s:%u", code->lines[i].offset, code->lines[i].file ?: "",
                               code->lines[i].line);
    if (code->bytes)
        g_string_append_len(heard, code->bytes, (gssize)code->size);
    if (code->eh_frame)
        g_string_append_len(heard, code->eh_frame, code->eh_frame_size);
    g_string_append_c(heard, '|');
}

static void note(struct pt_agent_host *host, bool warning, const char *text, const char *remedy)
{
    g_string_append(heard, "warning|");
}

static void move(struct pt_agent_host *host, struct pt_agent_process *process, uint64_t from,
                 uint64_t to, uint64_t time)
{
    g_string_append(heard, "move|");
}

static struct pt_jit_sink fresh_sink(void)
{
    static struct pt_agent_host host = {.declare_code = declare, .note = note, .move_code = move};

    heard = g_string_truncate(heard ?: g_string_new(NULL), 0);
    return (struct pt_jit_sink){&host, .path = "input"};
}

static const char *read_map(const char *text, bool java)
{
    struct pt_perf_map map = {fresh_sink(), .java = java};
    size_t taken = pt_perf_map_take(&map, (const uint8_t *)text, strlen(text));

    pt_perf_map_try_unfinished(&map, (const uint8_t *)text + taken, strlen(text) - taken, true);
    return heard->str;
}

TEST(a_map_has_any_line_ending_and_no_guessed_entries)
{
    g_autofree char *filler = g_strnfill(70000, 'x');
    g_autofree char *overlong = g_strconcat("1 1 ", filler, "\n2 1 b", NULL);

    CHECK_TEXT(read_map("a 1 one\rB 1 two\r\nc 1 three\n", false), "a one|b two|c three|");
    CHECK_TEXT(read_map("10000000000000000 1 a\n-1 1 b\n1 1\n1g 1 c\n2 1 d\n3", false),
               "warning|2 d|");
    CHECK_TEXT(read_map(overlong, false), "warning|2 b|");
}

TEST(only_a_jvms_names_lose_their_types)
{
    static const char map[] = "0x1 0x1 long a.Split.heavy(int, int)\n0x2 0x1 StubRoutines (1)\n";

    CHECK_TEXT(read_map(map, true), "1 a.Split.heavy|2 StubRoutines (1)|");
    CHECK_TEXT(read_map(map, false), "1 long a.Split.heavy(int, int)|2 StubRoutines (1)|");
}

static const struct __attribute__((packed)) {
    uint32_t header[10];
    uint32_t lines[12];
    char file[4];
    uint32_t unwinding[10];
    char eh_frame[4];
    uint32_t first[14];
    char first_text[4];
    uint32_t second[14];
    char second_text[4];
} dump_file = {
    {0x4a695444, 1, 40, PT_ELF_MACHINE, 0, 7},
    {2, 52, 0, 0, 0x100, 0, 1, 0, 0x140, 0, 9},
    "f.c",
    {4, 44, 0, 0, 4},
    {'(', 'e', 'h', ')'},
    {0, 60, 0, 0, 7, 7, 0x100, 0, 0x100, 0, 2},
    {'a', 0, '<', '>'},
    {0, 60, 0, 0, 7, 7, 0x200, 0, 0x200, 0, 2},
    {'b', 0, '[', ']'},
};

static const char *read_dump(const void *bytes, size_t size)
{
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    struct pt_jitdump dump;

    pt_jitdump_init(&dump, fresh_sink());
    size_t taken = pt_jitdump_take(&dump, copy, size);
    pt_jitdump_end(&dump, copy + taken, size - taken);
    pt_jitdump_deinit(&dump);
    return heard->str;
}

TEST(a_jitdump_that_is_cut_anywhere_in_its_last_record_keeps_the_others)
{
    size_t last = offsetof(__typeof__(dump_file), second);

    CHECK_TEXT(read_dump(&dump_file, sizeof(dump_file)), "100 a 0=f.c:9<>(eh)|200 b[]|");
    for (size_t size = last + 1; size < sizeof(dump_file); size++)
        CHECK_TEXT(read_dump(&dump_file, size), "100 a 0=f.c:9<>(eh)|warning|");
}

TEST(no_spoilt_byte_in_one_record_costs_a_later_load)
{
    for (size_t at = sizeof(dump_file.header); at < offsetof(__typeof__(dump_file), second); at++) {
        uint8_t bytes[sizeof(dump_file)];

        memcpy(bytes, &dump_file, sizeof(bytes));
        bytes[at] = 0xff;
        read_dump(bytes, sizeof(bytes));
        CHECK_THAT(memmem(heard->str, heard->len, "200 b", 5), "byte %zu: %s", at, heard->str);
    }
}

TEST(a_log_record_whose_parts_do_not_fit_is_refused)
{
    struct {
        struct pt_ijit_record record;
        char rest[8];
    } entry = {{sizeof(entry), PT_IJIT_LOAD, .address = 1, .code_size = 2, .byte_count = 2},
               {'m', 0, 'C', 0, 0, 0, '<', '>'}};
    struct pt_jit_records records = {fresh_sink(), .until = UINT64_MAX};

    pt_jit_records_take(&records, (const uint8_t *)&entry, sizeof(entry));
    entry.record.line_count = UINT32_MAX;
    pt_jit_records_take(&records, (const uint8_t *)&entry, sizeof(entry));
    CHECK_TEXT(heard->str, "1 C.m<>|warning|");
}
