#include <jansson.h>
#include <signal.h>
#include <stdio.h>

#include "agents/jruby/counts.h"
#include "agents/lib/jruby_names.h"
#include "tests/support/folded.h"

/* As quick a start as still compiles Ruby to bytecode. */
#define JRUBY                                                                                      \
    needed_program("jruby"), "--disable-gems", "-J-XX:TieredStopAtLevel=1", "-J-Xshare:auto"

static const char *ruby_name(const char *method)
{
    return check_defer(g_free, pt_jruby_name("app/script", method));
}

TEST(mangled_names_are_decoded)
{
    CHECK_TEXT(ruby_name("RUBY$method$go!$12"), "go!");
    CHECK_TEXT(ruby_name("RUBY$method$sha256$0"), "sha256");
    CHECK_TEXT(ruby_name("RUBY$method$\\=\\^=\\_$1"), "<=>");
    CHECK_TEXT(ruby_name("RUBY$block$\\=\\{\\}=$3"), "block in []=");
    CHECK_TEXT(ruby_name("RUBY$class$Work$0"), "<class:Work>");
    CHECK_TEXT(ruby_name("RUBY$method$\\=\\"), "\\");
    CHECK(!ruby_name("RUBY$method$go$0$varargs") && !ruby_name("INTERPRET_METHOD"));
    CHECK(pt_jruby_is_glue("script", "invokeOther3:go", "-e"));
    CHECK(!pt_jruby_is_glue("app/Bean", "invokeOtherService", "Bean.java"));
    CHECK(!pt_jruby_is_glue("org/jruby/RubyArray", "each", "RubyArray.java"));
}

static pt_agent_frame_id frame_of_line(struct pt_agent_host *host,
                                       const struct pt_agent_frame *frame)
{
    return frame->line;
}

static pt_agent_context_id add_up(struct pt_agent_host *host, pt_agent_context_id caller,
                                  pt_agent_frame_id frame)
{
    return caller + frame;
}

static bool read_record(const char *record, size_t size, GArray *found)
{
    struct pt_agent_host host = {.intern_frame = frame_of_line, .extend_context = add_up};
    struct pt_jruby_counts *counts = pt_jruby_counts_create(&host);
    g_autofree char *exact = g_memdup2(record, size);
    bool sound = pt_jruby_counts_read(counts, exact, size, g_array_set_size(found, 0));

    pt_jruby_counts_destroy(counts);
    return sound;
}

TEST(damaged_records_give_no_counts)
{
    char record[] = "M\1\0\0\0\7\0\0\0\2\0\0\0go\0\0\0\0"
                    "C\1\0\0\0\0\0\0\0\1\0\0\0"
                    "V\11\0\0\0\1\0\0\0\3\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0";
    static const size_t kinds_ids_and_lengths[] = {0, 1, 12, 18, 20, 24, 28, 37};
    size_t size = sizeof(record) - 1;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct pt_jruby_count));

    REQUIRE(read_record(record, size, found) && found->len == 1);
    struct pt_jruby_count count = g_array_index(found, struct pt_jruby_count, 0);
    CHECK(count.tid == 9 && count.context == 7 && count.calls == 3 && count.self_time == 5);
    for (size_t cut = 1; cut < size; cut++) {
        CHECK_EQUAL(read_record(record, cut, found), cut == 19 || cut == 32);
        CHECK_EQUAL(found->len, 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(kinds_ids_and_lengths); i++) {
        record[kinds_ids_and_lengths[i]] ^= 0x40;
        CHECK(!read_record(record, size, found) && !found->len);
        record[kinds_ids_and_lengths[i]] ^= 0x40;
    }
}

TEST(samples_read_3_to_1_under_ruby_names)
{
#ifndef __x86_64__
    check_skip("HotSpot's frames are known for x86-64 only");
#endif
    struct child *jruby =
        child_start(ARGV(JRUBY, source_file("tests/agents/jruby/split.rb")), NULL);

    child_await_output(jruby, "ready");

    struct child *recorder =
        record_process(jruby->pid, scratch("out.prof"), ARGV("--count-calls"), NULL);
    REQUIRE_THAT(child_wait(jruby) == 0, "%s", child_stderr(jruby));
    REQUIRE(child_wait(recorder) == 0);
    CHECK_CONTAINS(child_stderr(recorder), "a running JRuby's calls cannot be counted");

    const char *folded =
        prof_top_output(ARGV("report", scratch("out.prof"), "--format", "folded", "--hide-glue"));
    double heavy = folded_sum(
        folded, ";<main>;play;\\[\\];org.jruby.RubyFixnum.times;block in \\[\\];heavy;spin");
    double light = folded_sum(folded, ";<main>;play;<=>;spin");
    printf("# heavy has %.1f%%\n", 100 * heavy / (heavy + light));
    CHECK_NEAR(100 * heavy / (heavy + light),
               g_ascii_strtod(strstr(child_stdout(jruby), "heavy ") + 6, NULL), 5);
    CHECK(heavy + light > 0.9 * folded_sum(folded, ";spin"));

    const char *flat = prof_top_output(ARGV("report", scratch("out.prof"), "--hide-glue"));
    CHECK_CONTAINS(flat, "split.rb:3)");
    CHECK_CONTAINS(flat, "split.rb:25)");
}

static double calls_of(const char *folded, const char *caller_and_callee)
{
    return folded_sum(folded, text(";%s$", caller_and_callee));
}

/* Names with a '.' for the '#', since JRuby writes a module's methods so. */
static void add_calls(GHashTable *calls, const char *name, json_int_t count)
{
    char *key = g_strdelimit(g_strdup(name), "#", '.');

    g_hash_table_insert(calls, key, (void *)((intptr_t)g_hash_table_lookup(calls, key) + count));
}

static void add_built_in_calls(GHashTable *calls, const char *path)
{
    json_t *report = json_load_file(path, 0, NULL);
    json_t *thread;
    json_t *method;
    size_t i;
    size_t j;

    json_array_foreach(json_object_get(report, "thread_profiles"), i, thread)
    {
        json_array_foreach(json_object_get(thread, "methods"), j, method)
        {
            add_calls(calls, json_string_value(json_object_get(method, "name")),
                      json_integer_value(json_object_get(method, "total_calls")));
        }
    }
    json_decref(report);
}

/* JRuby's own report leaves out the fibers that never finish. */
static void check_against_built_in(const char *folded, const char *path)
{
    g_autoptr(GHashTable) surplus = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) lines = g_strsplit(folded, "\n", -1);
    GHashTableIter each;
    void *name;
    void *count;

    add_built_in_calls(surplus, path);
    printf("# JRuby reports %u methods\n", g_hash_table_size(surplus));
    CHECK(g_hash_table_size(surplus) > 30);
    for (char **line = lines; **line; line++) {
        char *space = strrchr(*line, ' ');

        *space = 0;
        if (!g_str_has_prefix(*line, "(top);Calls#produce"))
            add_calls(surplus, strrchr(*line, ';') + 1, -g_ascii_strtoll(space + 1, NULL, 10));
    }
    g_hash_table_remove(surplus, "(top)");
    g_hash_table_remove(surplus, "Module.to_s"); /* JRuby counts those of its own report */
    for (g_hash_table_iter_init(&each, surplus); g_hash_table_iter_next(&each, &name, &count);)
        CHECK_THAT(!count, "JRuby has %td more calls of %s", (intptr_t)count, (char *)name);
}

TEST(counts_are_true_and_equal_to_those_of_jruby)
{
    static const struct {
        const char *edge;
        int calls;
    } known[] = {{"Calls#fib", 177},
                 {"Calls#fib;Calls#fib", 176},
                 {"Array#each;Calls#visit", 40},
                 {"Calls#each_twice", 10},
                 {"Calls#risky", 30},
                 {"Calls#fail_deep", 30},
                 {"Calls#risky;Calls#recover", 10},
                 {"Calls#find_first", 5},
                 {"Calls#leap", 7},
                 {"Calls#hop", 7},
                 {"Calls#produce", 3},
                 {"Calls#pause", 6},
                 {"Calls#run;Calls#after", 4},
                 {"Calls#in_thread", 1},
                 {"Calls#tick", 25}};
    const char *script = source_file("tests/agents/ruby/calls.rb");
    /* --count-calls has every Ruby require the prelude, which is a call like any other. */
    const char *prelude = text("RUBYOPT=-r%s", built("agents/prof_top_prelude.rb"));
    struct child *built_in =
        child_start(ARGV(JRUBY, "--profile.json", "--profile.out", scratch("own.json"), script),
                    &(struct child_options){.env = ARGV(prelude)});

    prof_top_output(
        ARGV("record", "--count-calls", "-o", scratch("out.prof"), "--", JRUBY, script));

    const char *calls = folded_of(scratch("out.prof"), "calls");
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        CHECK_THAT(calls_of(calls, known[i].edge) == known[i].calls, "%s: %.0f", known[i].edge,
                   calls_of(calls, known[i].edge));
    REQUIRE(child_wait(built_in) == 0);
    check_against_built_in(calls, scratch("own.json"));

    const char *report = prof_top_output(ARGV("report", scratch("out.prof"), "--format", "folded",
                                              "--metric", "calls", "--thread", "main"));
    CHECK(calls_of(report, "Calls#fib") == 177 && !calls_of(report, "Calls#tick"));
}

/* What a recording that is still being written has so far. */
static const char *so_far(const char *metric)
{
    return child_stdout(child_run(ARGV(built("prof-top"), "report", scratch("out.prof"), "--format",
                                       "folded", "--metric", metric),
                                  NULL));
}

TEST(counts_are_live_and_jruby_outlives_prof_top)
{
    struct child *run = child_start(
        ARGV(prof_top(), "record", "--count-calls", "-o", scratch("out.prof"), "--", JRUBY, "-J-cp",
             ".", "-J-Dproftop.contexts=50", staged(source_file("tests/agents/jruby/live.rb"))),
        &(struct child_options){.unprivileged = true});

    child_await_output(run, "ready");
    WAIT_UNTIL((g_usleep(G_USEC_PER_SEC / 4), folded_sum(so_far("elapsed"), "IO#read$") > 1e8));

    const char *calls = so_far("calls");
    CHECK(calls_of(calls, "Object#leaf") == 100 && calls_of(calls, "Object#nest") == 100);
    CHECK(folded_sum(calls, "^\\[truncated\\];Object#leaf$") > 50);

    kill(run->pid, SIGKILL);
    child_wait(run);
    WAIT_UNTIL(strstr(child_stdout(run), "done"));
}
