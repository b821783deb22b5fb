/* Programs by name: attaching to them, a report of many, and sources that were built elsewhere. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define PROF_TOP(...) child_run(ARGV(built("prof-top"), __VA_ARGS__), NULL)
#define CHECK_MATCH(output, pattern)                                                               \
    CHECK_THAT(g_regex_match_simple(pattern, output, G_REGEX_MULTILINE, 0), "no %s in:\n%s",       \
               pattern, output)

/* No other process has it. Its first 15 bytes are alike for each @ending. */
static const char *unique_name(const char *ending)
{
    return text("pt%07d-program-%s", getpid(), ending);
}

static const char *install(const char *name)
{
    child_run(ARGV("cp", built("tests/workloads/on_cue"), scratch(name)), NULL);
    return scratch(name);
}

static struct child *start(const char *const *argv)
{
    struct child *child = child_start(argv, NULL);

    child_await_output(child, "done nothing");
    return child;
}

static const char *find(const char *name)
{
    return child_stderr(PROF_TOP("stat", "-e", "task-clock", "-d", "0.01", "-p", name));
}

TEST(a_long_name_takes_all_of_its_processes_and_none_that_only_starts_alike)
{
    const char *name = unique_name("one"), *path = install(name);
    struct child *first = start(ARGV(path)), *second = start(ARGV(path, "--again"));
    struct child *other = start(ARGV(install(unique_name("two")), name));
    struct child *recorder =
        child_start(ARGV(built("prof-top"), "record", "-o", "a", "-p", name), NULL);

    child_await_output(recorder, "recording to");
    CHECK_CONTAINS(child_stderr(recorder), text("%s is 2 processes", name));
    for (int i = 0; i < 3; i++) {
        struct child *each = (struct child *[]){first, second, other}[i];

        child_send(each, "early\n");
        child_await_output(each, "done early");
    }
    stop_recording(recorder);

    const char *report = prof_top_output(ARGV("report", "--per-program", "a"));
    CHECK_MATCH(report, text("100.* %s, 2 processes$", name));
    CHECK_MATCH(report, text(" %d  %s$", first->pid, path));
    CHECK_MATCH(report, text(" %d  %s --again$", second->pid, path));
    CHECK_CONTAINS(find(text("./%s", unique_name("two"))), text("is process %d\n", other->pid));
}

TEST(the_children_of_a_match_come_with_it)
{
    const char *name = unique_name("sh"), *path = scratch(name);

    REQUIRE(g_file_set_contents(
        path,
        "#!/bin/sh\nif [ $# = 0 ]; then $0 child; else echo done nothing $$; read a; fi\nexit\n",
        -1, NULL));
    REQUIRE(chmod(path, 0755) == 0);

    struct child *parent = start(ARGV(path));
    const char *output = child_stderr(PROF_TOP("stat", "--per-thread", "-d", "0.01", "-p", name));
    int child = atoi(child_stdout(parent) + strlen("done nothing "));

    CHECK_CONTAINS(output, "is 2 processes");
    PROF_TOP("record", "-o", "a", "-d", "0.5", "-p", name);
    CHECK_MATCH(prof_top_output(ARGV("report", "--format=json", "--metric=wall", "a")),
                text("\"pid\": ?%d\\b", child));
}

TEST(a_script_is_found_under_its_interpreter_but_not_as_an_argument)
{
    const char *name = unique_name("job.sh");

    REQUIRE(g_file_set_contents(scratch(name), "echo done nothing; read line\n", -1, NULL));

    struct child *script = start(ARGV("sh", "-o", "noglob", name));
    start(ARGV("sh", "-c", "echo done nothing; read line", name));
    start(ARGV(built("tests/workloads/on_cue"), name));
    CHECK_CONTAINS(find(name), text("is process %d\n", script->pid));
    CHECK_CONTAINS(find(scratch(name)), text("is process %d\n", script->pid));
}

TEST(no_match_gives_near_names)
{
    const char *name = unique_name("server");

    start(ARGV(install(name)));

    struct child *child = PROF_TOP("record", "-o", "a", "-p", unique_name("sever"));
    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), "no running process is named");
    CHECK_CONTAINS(child_stderr(child), text("did you mean %s", name));
    CHECK_CONTAINS(find(text("%07d-program-ser", getpid())), text("did you mean %s", name));
    CHECK(access(scratch("a"), F_OK) != 0);
}

TEST(the_remedy_for_anothers_process_fits_stat)
{
    need_root();

    const char *name = unique_name("roots");
    start(ARGV(install(name)));

    struct child *child = child_run(ARGV(prof_top(), "stat", "-d", "0.01", "-p", name),
                                    &(struct child_options){.unprivileged = true});
    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), "belongs to another user");
    CHECK_CONTAINS(child_stderr(child), "run the same command");
}

TEST(a_report_goes_from_programs_to_processes)
{
    install("compile");
    install("link");
    PROF_TOP("record", "-e", "cpu-clock", "-o", "a", "--", "timeout", "100", "sh", "-c",
             "for f in a b c; do echo early | ./compile $f.c; done; echo late | ./link 'a b'");

    const char *report = prof_top_output(ARGV("report", "--per-program", "a"));
    CHECK_MATCH(report, "^Programs +compile [67]\\d.\\d%, link [123]\\d.\\d%");
    CHECK_MATCH(report,
                " compile, 3 processes\\n(.* \\d+  ./compile [abc].c\\n){3}.* link, 1 process\\n"
                ".* \\d+  ./link 'a b'$");
    CHECK_MATCH(report, "== Program compile: (.*\\n){4}.*early_work");
    CHECK_MATCH(report, "== Program link: (.*\\n){4}.*late_work");

    const char *folded = prof_top_output(ARGV("report", "--per-program", "--format=folded", "a"));
    CHECK_EQUAL(folded_sum(folded, "^compile;.*early_work"),
                folded_sum(folded_of("a", NULL), "early_work"));
    CHECK_EQUAL(folded_sum(folded, ""), folded_sum(folded_of("a", NULL), ""));
    CHECK_MATCH(prof_top_output(ARGV("report", "--per-program", "--format=json", "a")),
                "\"programs\": \\[\\s*{\\s*\"name\": ?\"compile\"");
    CHECK_EQUAL(PROF_TOP("report", "--per-program", "--per-thread", "a")->status, 2);
}

static const char *annotate(const char *const *options)
{
    return prof_top_output(ARGV("report", "--format=annotate", "--function=early_work", "a",
                                options[0], options[0] ? options[1] : NULL));
}

TEST(sources_that_were_built_elsewhere)
{
    const char *here = source_file("tests/workloads");

    child_run(ARGV(needed_program("cc"), "-g", "-O1", "-I", source_file("."),
                   text("-fdebug-prefix-map=%s=/build/app", here), text("%s/on_cue.c", here), "-o",
                   "app"),
              NULL);
    PROF_TOP("record", "-o", "a", "--", "sh", "-c", "echo early | ./app");

    CHECK_CONTAINS(annotate(ARGV(NULL)), "/build/app/on_cue.c is not at hand");
    CHECK_CONTAINS(annotate(ARGV(text("--source-path=/build/app/=%s", here))), "the early line");
    CHECK_CONTAINS(annotate(ARGV(text("--source-path=/build/app=%s \r", here))), "the early line");
    CHECK_CONTAINS(annotate(ARGV("--derive=twice = 2 * samples \r")), "2 * samples)");
    CHECK_CONTAINS(
        annotate(ARGV("--source-path=/build=.", text("--source-path=/build/app=%s", here))),
        "the early line");
    CHECK_MATCH(annotate(ARGV("--source-path=/build=.")),
                "./app/on_cue.c is not at hand\n.* where --source-path leads");
    CHECK_MATCH(annotate(ARGV(text("--source-path=/build/ap=%s", here))),
                "/build/app/on_cue.c is not at hand\n.* no --source-path applies");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "--format=html", "a",
                                        text("--source-path=/build/app=%s", here))),
                   "the early line");
    CHECK_EQUAL(PROF_TOP("report", "--source-path", "/build", "a")->status, 2);
    CHECK_EQUAL(PROF_TOP("report", "--source-path", "/build=absent", "a")->status, 2);
}
