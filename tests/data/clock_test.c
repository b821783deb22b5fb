/* Addresses that are rebuilt from a clock's samples, of threads that really stall, without root. */
#include "tests/data/query.h"

static void record(const char *scene, const char *engine)
{
    struct child *child =
        child_run(ARGV(prof_top(), "record", "--data", "--engine", engine, "-e", "cpu-clock", "-F",
                       "4999", "-o", "out.prof", staged(built("tests/data/contend")), scene),
                  &(struct child_options){.unprivileged = true});

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
}

static unsigned line_of(const char *code)
{
    const char *source = file_text(source_file("tests/data/programs/contend.c"));
    unsigned line = 1;

    for (const char *end = strstr(source, code); source < end; source++)
        line += *source == '\n';
    return line;
}

#define OF_STATS ".cache_lines |= map(select(.within | test(\"^(stats|padded|plain)$\"))) | "

TEST(neighbouring_fields_are_false_sharing)
{
    record("neighbours", "kernel");
    CHECK_TEXT(query("out.prof", OF_STATS SHARED_LINES),
               "false: stats.hits+0 w1/1, stats.misses+8 w1/1");
    CHECK_TEXT(query("out.prof", ".cache_lines[0] | .within, .estimated"), "statstrue");

    const char *report = prof_top_output(ARGV("report", "out.prof", "--format", "data"));
    CHECK_CONTAINS(report, "False sharing: stats.hits, stats.misses");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof", "--format", "data", "--function",
                                        "count", "--limit", "1")),
                   text("count contend.c:%u\n", line_of("++*(atomic_long *)counter")));
    CHECK_CONTAINS(report, "Data that samples hit, estimated");
}

TEST(also_without_atomics_and_with_the_signal_engine)
{
    record("plain", "signal");
    CHECK_TEXT(query("out.prof", OF_STATS SHARED_LINES),
               "false: plain.hits+0 w1/1, plain.misses+8 w1/1");
}

TEST(also_at_the_end_of_an_if)
{
    record("some", "kernel");
    CHECK_TEXT(query("out.prof", OF_STATS SHARED_LINES),
               "false: stats.hits+0 w1/1, stats.misses+8 w1/1");
}

TEST(one_field_is_true_sharing)
{
    record("same", "kernel");
    CHECK_TEXT(query("out.prof", OF_STATS SHARED_LINES), "true: stats.hits+0 w2/2");
}

TEST(padded_fields_are_neither)
{
    record("padded", "kernel");
    CHECK_TEXT(query("out.prof", OF_STATS SHARED_LINES), "");
    CHECK_TEXT(query("out.prof", "[.data[:2][].name] | sort | join(\" \")"),
               "padded.hits padded.misses");
}

TEST(a_large_table_ranks_above_a_small_one_that_is_read_as_often)
{
    record("tables", "kernel");
    CHECK_TEXT(query("out.prof", ".data[0].name"), "table");
    CHECK_TEXT(query("out.prof", ".data[0].total.samples > 2 * ([.data[] | select(.name == "
                                 "\"small_table\").total.samples] | add // 0)"),
               "true");
}

TEST(a_new_heap_has_its_name_and_so_has_a_field_whose_address_is_lost)
{
    struct child *program = child_start(ARGV(built("tests/data/heap")), NULL);

    child_await_output(program, "ready");

    struct child *recorder =
        record_process(program->pid, "out.prof",
                       ARGV("--data", "-e", "cpu-clock,page-faults", "-F", "4999"), NULL);
    child_send(program, "\n");
    child_await_output(program, "done");
    stop_recording(recorder);
    CHECK_TEXT(query("out.prof", "any(.data[]; .name == \"[heap]\")"), "true");
    CHECK_TEXT(
        query("out.prof", "[.data[].name | select(startswith(\"struct entry\"))] | unique[]"),
        "struct entry.value");
}

TEST(a_recording_without_the_option_has_no_data)
{
    prof_top_output(ARGV("record", "-e", "cpu-clock", "-o", "out.prof", "true"));
    CHECK_TEXT(query("out.prof", "(.data | length), has(\"cache_lines\")"), "0false");

    struct child *report =
        child_run(ARGV(prof_top(), "report", "out.prof", "--format", "data"), NULL);
    CHECK_EQUAL(report->status, 1);
    CHECK_CONTAINS(child_stderr(report), "record it with --data");
}
