/* perf's files through the whole program. */
#include "tests/counters/perf_data/craft.h"
#include "tests/counters/perf_data/reading.h"
#include "tests/support/check.h"
#include "tests/support/folded.h"
#include "tests/support/process.h"

#define CLOCK "-e cpu-clock:u -F 1999"
#define COPIES CLOCK " --call-graph dwarf,8192"

/* The tools differ on the aliases of the runtime's functions, so each run of those counts as one
 * "~". */
static char *outline(char *const *root_first, size_t depth)
{
    static const char *const own[] = {"[truncated]", "main", "work",  "heavy",
                                      "light",       "spin", "touch", NULL};
    GString *stack = g_string_new("~");

    for (size_t index = 0; index < depth; index++) {
        if (g_strv_contains(own, root_first[index]))
            g_string_append_printf(stack, ";%s", root_first[index]);
        else if (!g_str_has_suffix(stack->str, "~"))
            g_string_append(stack, ";~");
    }
    return g_string_free(stack, false);
}

static GHashTable *new_stacks(void)
{
    return check_defer((GDestroyNotify)g_hash_table_unref,
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
}

static uint64_t value_of(GHashTable *stacks, const char *stack)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(stacks, stack));
}

static void add_stack(GHashTable *stacks, char *stack, uint64_t value)
{
    g_hash_table_insert(stacks, stack, GSIZE_TO_POINTER(value_of(stacks, stack) + value));
}

static GHashTable *our_stacks(const char *input, bool unwound, uint64_t *total)
{
    const char *folded = output_of(text("%s report --format folded %s", built("prof-top"), input));
    g_auto(GStrv) lines = g_strsplit(folded, "\n", -1);
    GHashTable *stacks = new_stacks();

    for (char **line = lines; *line && **line; line++) {
        char *space = strrchr(*line, ' ');
        uint64_t value = g_ascii_strtoull(space, NULL, 10);

        *space = '\0';

        g_auto(GStrv) frames = g_strsplit(*line, ";", -1);
        /* Where a chain of frame pointers ends, perf does not say whether that is the root. */
        char **first = frames + (!unwound && !strcmp(frames[0], "[truncated]"));

        add_stack(stacks, outline(first, g_strv_length(first)), value);
        *total += value;
    }
    return stacks;
}

/* perf prints a period, then a line of address and name for each frame, leaf first. */
static GHashTable *perfs_stacks(const char *path, bool only_whole, uint64_t *total)
{
    const char *script = output_of(text("perf script --no-inline -F period,ip,sym -i %s", path));
    g_auto(GStrv) samples = g_strsplit(script, "\n\n", -1);
    GHashTable *stacks = new_stacks();

    for (char **sample = samples; *sample && **sample; sample++) {
        g_auto(GStrv) lines = g_strsplit(*sample, "\n", -1);
        size_t depth = g_strv_length(lines) - 1;
        g_autofree char **frames = g_new(char *, depth);
        uint64_t period = g_ascii_strtoull(lines[0], NULL, 10);

        for (size_t index = 0; index < depth; index++)
            frames[index] = strrchr(lines[depth - index], ' ') + 1;
        *total += period;
        if (!only_whole || (depth && (!strcmp(frames[0], "_start") || strstr(frames[0], "clone"))))
            add_stack(stacks, outline(frames, depth), period);
    }
    return stacks;
}

/* Returns our stacks. */
static GHashTable *compare_stacks(const char *path, const char *input, bool unwound)
{
    uint64_t our_total = 0, perfs_total = 0, compared = 0;
    GHashTable *ours = our_stacks(input, unwound, &our_total);
    GHashTableIter perfs;
    void *stack, *value;

    g_hash_table_iter_init(&perfs, perfs_stacks(path, unwound, &perfs_total));
    while (g_hash_table_iter_next(&perfs, &stack, &value)) {
        CHECK_THAT(value_of(ours, stack) >= GPOINTER_TO_SIZE(value), "%s: %zu for perf, %zu for us",
                   (char *)stack, GPOINTER_TO_SIZE(value), (size_t)value_of(ours, stack));
        compared += GPOINTER_TO_SIZE(value);
    }
    CHECK_EQUAL(our_total, perfs_total);
    CHECK(compared > perfs_total / 4);
    return ours;
}

static void compare_unwound(const char *path, const char *input)
{
    GHashTable *ours = compare_stacks(path, input, true);

    CHECK(value_of(ours, "~;main;work;heavy;spin") > 0);
    CHECK(value_of(ours, "~;work;heavy;spin") > 0);
}

TEST(stack_copies_unwind_as_in_perf)
{
    const char *path = perf_record(COPIES);

    compare_unwound(path, path);
}

TEST(compressed_stack_copies_unwind_as_in_perf)
{
    const char *path = perf_record(COPIES " -z");

    compare_unwound(path, path);
}

TEST(piped_stack_copies_on_standard_input_unwind_as_in_perf)
{
    const char *path = perf_record_piped(COPIES);

    compare_unwound(path, text("- <%s", path));
}

TEST(frame_pointer_chains_read_as_in_perf)
{
    const char *path = perf_record(CLOCK " -g");

    compare_stacks(path, path, false);
}

TEST(an_event_that_was_read_is_called_blurred_and_adds_no_samples)
{
    const char *path = perf_record("-e '{cpu-clock,page-faults}:Su' -c 200000");
    const char *report = output_of(text("%s report %s", built("prof-top"), path));
    const char *count = output_of(text("perf script -F event -i %s | grep -c cpu-clock", path));

    CHECK_CONTAINS(report, "was read at another event's samples");
    CHECK_CONTAINS(report, text(", %ld samples in ", strtol(count, NULL, 10)));
}

TEST(a_cut_file_is_reported_with_a_warning)
{
    const char *path = perf_record(COPIES);

    output_of(text("truncate -s 200000 %s", path));
    CHECK_CONTAINS(output_of(text("%s report %s 2>&1", built("prof-top"), path)), "cut short");
}

/* Two programs that differ only in the name of their busy function. Each writes a line and reads
 * one before it starts. */
static void build_two_programs(void)
{
    REQUIRE(g_file_set_contents(scratch("work.c"),
                                "#include <time.h>\n#include <unistd.h>\n"
                                "void NAME(void) { for (volatile int i = 0; i < 100000; i++); }\n"
                                "int main(void) { char c = 10; write(1, &c, 1); read(0, &c, 1);\n"
                                "while (clock() < 50000) NAME(); }\n",
                                -1, NULL));
    for (const char *const *name = ARGV("apple", "berry"); *name; name++)
        output_of(text("%s -DNAME=%s -o %s %s", needed_program("gcc"), *name, scratch(*name),
                       scratch("work.c")));
}

static void in_scratch(const char *script)
{
    output_of(text("sh -ec 'cd %s; %s'", scratch("."), script));
}

static const char *scratch_report(void)
{
    return output_of(text("%s report --format folded %s", built("prof-top"), scratch("perf.data")));
}

#define RECORD "perf record -q --no-buildid-cache --no-bpf-event " CLOCK

TEST(a_build_id_that_perf_took_from_a_later_file_gives_no_names)
{
    build_two_programs();
    for (const char *const *change = ARGV("cp berry program", "ln -f berry program"); *change;
         change++) {
        in_scratch(text("rm -f program; cp apple program;" RECORD
                        " -o perf.data -- sh -c \"./program </dev/null; %s\"",
                        *change));
        CHECK_CONTAINS(scratch_report(), "program+0x");
        CHECK(!strstr(scratch_report(), "berry"));
    }
}

TEST(a_new_binary_that_perf_has_put_into_its_cache_keeps_its_names)
{
    build_two_programs();
    in_scratch(
        "perf --buildid-dir $PWD/cache record -e cpu-clock:u -o perf.data ./apple </dev/null;"
        "test $(stat -c %h apple) = 2");
    CHECK(folded_percent(scratch_report(), ";apple$") > 50);
}

/* perf gives no time to the mappings of a process that it attaches to. When that ends, perf may
 * fail for having killed its own command. */
TEST(a_file_that_is_newer_than_the_recording_gives_no_names)
{
    build_two_programs();
    in_scratch("cp apple program; mkfifo go said; ./program <go >said & exec 3>go 4<said;"
               "read started <&4;" RECORD
               " -B -p $! -o perf.data -- sh -c \"echo >&3; cat <&4\" || true; wait");
    CHECK_CONTAINS(scratch_report(), "apple");
    in_scratch("until [ program -nt perf.data ]; do cp berry program; done");
    CHECK_CONTAINS(scratch_report(), "program+0x");
    CHECK(!strstr(scratch_report(), "berry"));
}

TEST(a_leader_that_only_counts_is_known_to_be_read)
{
    struct perf_event_attr cycles = {.sample_period = 1000,
                                     .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
                                                    PERF_SAMPLE_TID | PERF_SAMPLE_READ,
                                     .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID};
    struct perf_event_attr slots = cycles;
    GByteArray *file = make_pipe();

    slots.type = PERF_TYPE_RAW;
    slots.config = 0x400;
    slots.sample_period = 0;
    put_attr(file, slots, 1);
    put_attr(file, cycles, 2);
    put_record(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
               WORDS(2, 0x1000, PAIR(7, 7), 2, 5000, 1, 1000, 2));
    REQUIRE(g_file_set_contents(scratch("slots.data"), (char *)file->data, file->len, NULL));

    const char *flat = prof_top_output(ARGV("report", scratch("slots.data")));
    CHECK_CONTAINS(flat, "Metrics  cycles: 1.00k");
    CHECK_CONTAINS(flat, "5.00k, read at another event's samples");
}
