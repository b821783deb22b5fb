/* Jitdumps and perf maps, live and beside perf.data files. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/agents/jit/shares.h"
#include "tests/agents/jit/toy.h"

#define SOMEONE_ELSE 12345

static void check_reuse(enum dump_manner manner, const char *callers)
{
    record(ARGV(toy(), "reuse-dump", text("%d", manner)), NULL);

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_SHARE(folded, text("%sheavy$", callers), 75);
    CHECK_SHARE(folded, text("%slight$", callers), 25);
}

TEST(a_jitdump_tells_two_methods_at_one_address_apart)
{
    check_reuse(DUMP_PROMPT, "^_start;.*;main;.*run;");
    CHECK_MATCHES(annotation_of("light"), "(jne|b\\.ne) ");
    CHECK(!strstr(annotation_of("light"), "may have changed"));
}

TEST(also_by_the_cpus_own_clock)
{
    check_reuse(DUMP_IN_TICKS, ";run;");
}

TEST(also_when_it_is_written_only_at_the_exit)
{
    record(ARGV(toy(), "reuse-dump", text("%d", DUMP_AT_EXIT)), NULL);

    /* The samples around the change have no name, so neither method can have too many. */
    const char *folded = folded_of(RECORDING, NULL);
    double heavy = folded_percent(folded, "heavy$");
    double light = folded_percent(folded, "light$");
    CHECK_THAT(heavy > 55 && heavy < 78 && light > 5 && light < 28, "%s", folded);
    CHECK_SHARE(folded, "(heavy|light|\\[anon\\]\\+0x\\w+)$", 100);
}

TEST(moves_lines_and_unwind_data_are_used)
{
    static const char *const biases[] = {"0", "64"};

    for (size_t i = 0; i < G_N_ELEMENTS(biases); i++) {
        record(ARGV(toy(), "records", biases[i]), NULL);

        const char *folded = folded_of(RECORDING, NULL);
        CHECK_SHARE(folded, ";run;mover$", 40);
        CHECK_SHARE(folded, "\\[anon\\]\\+0x\\w+$", 20);
        CHECK_SHARE(folded, "^_start;.*;run;described;native_callee$", 20);
        CHECK_SHARE(folded, "^\\[truncated\\];undescribed;native_callee$", 20);
        CHECK_MATCHES(annotation_of("mover"), "%.* 41\\b");
    }
}

TEST(a_damaged_jitdump_is_reported_and_the_rest_is_used)
{
    for (int fault = 0; fault < 3; fault++) {
        record(ARGV(toy(), "damaged-dump", text("%d", fault)), NULL);

        const char *folded = folded_of(RECORDING, NULL);
        CHECK_SHARE(folded, "heavy$", 75);
        CHECK_SHARE(folded, "light$", 25);
        CHECK_MATCHES(flat_report(), "dump\\s+is\\s+cut\\s+short\\s+or\\s+damaged");
    }
}

static struct child *attach_to(struct child *target, const struct child_options *options)
{
    child_await_output(target, "ready");
    return record_process(target->pid, RECORDING, ARGV("-e", "cpu-clock:u"), options);
}

static const char *finish(struct child *target, struct child *recorder)
{
    REQUIRE(child_wait(target) == 0 && child_wait(recorder) == 0);
    return folded_of(RECORDING, NULL);
}

static bool is_recorded(const char *name)
{
    return strstr(child_stdout(child_run(
                      ARGV(built("prof-top"), "report", RECORDING, "--format", "folded"), NULL)),
                  name);
}

TEST(a_map_that_comes_late_and_in_pieces_names_earlier_samples)
{
    struct child *target = child_start(ARGV(toy(), "reuse-map"), UNPRIVILEGED);
    struct child *recorder = attach_to(target, UNPRIVILEGED);

    map_of(target->pid);
    child_send(target, "\n");
    child_await_output(target, "begun");
    WAIT_UNTIL(is_recorded("heavy"));

    const char *folded = finish(target, recorder);
    /* Since the latest search for the map, its line may already have been there. */
    CHECK_SHARE(folded, ";(\\[maybe\\] )?heavy$", 75);
    CHECK(folded_sum(folded, ";\\[maybe\\] heavy$") > 0);
    CHECK_SHARE(folded, ";light one$", 25);
}

TEST(a_listing_says_if_it_was_read_from_the_running_process)
{
    struct child *target = child_start(ARGV(toy(), "reuse-map-twice"), UNPRIVILEGED);
    struct child *recorder = attach_to(target, UNPRIVILEGED);

    map_of(target->pid);
    child_send(target, "\n");
    WAIT_UNTIL(is_recorded(";first "));
    child_send(target, "\n");
    child_await_output(target, "done");
    finish(target, recorder);
    CHECK_MATCHES(annotation_of("first"), "(jne|b\\.ne) ");
    CHECK_MATCHES(annotation_of("first"), "read\\s+after\\s+they\\s+were\\s+sampled");
}

TEST(samples_between_two_lines_of_unknown_time_have_no_name)
{
    struct child *target = child_start(ARGV(toy(), "reuse-map-twice"), UNPRIVILEGED);
    struct child *recorder = attach_to(target, UNPRIVILEGED);

    map_of(target->pid);
    child_send(target, "\n");
    child_await_output(target, "begun");
    WAIT_UNTIL(is_recorded("first"));
    kill(recorder->pid, SIGSTOP);
    WAIT_UNTIL(strstr(file_text(text("/proc/%d/stat", recorder->pid)), ") T "));
    child_send(target, "\n");
    child_await_output(target, "done");
    kill(recorder->pid, SIGCONT);

    /* The first may lose its end to a late read, and the third to a full ring. */
    const char *folded = finish(target, recorder);
    double first = folded_sum(folded, ";first$") / 1e6;
    CHECK_THAT(first > 0 && first < 165, "%s", folded);
    CHECK_THAT(!folded_sum(folded, ";second$") && strstr(folded, "[anon]"), "%s", folded);
    CHECK(folded_sum(folded, "third$") / 1e6 < 220);
}

TEST(a_child_gets_no_line_that_its_parent_wrote_after_the_fork)
{
    map_of(atoi(child_stdout(record(ARGV(toy(), "map-after-fork"), NULL))));
    CHECK_SHARE(folded_of(RECORDING, NULL), ";run;inherited$", 100);
}

static const char *attach_to_grandchild(const char *orphaned)
{
    struct child *family = child_start(ARGV(toy(), "waiting-grandchild", orphaned), UNPRIVILEGED);

    child_await_output(family, "ready");
    return finish(family, record_process(atoi(child_stdout(family)), RECORDING,
                                         ARGV("-e", "cpu-clock:u"), UNPRIVILEGED));
}

TEST(an_attach_to_a_grandchild_names_what_it_has_or_else_nothing)
{
    CHECK_SHARE(attach_to_grandchild("0"), ";run;inherited$", 100);
    CHECK_SHARE(attach_to_grandchild("1"), "\\[anon\\]\\+0x\\w+$", 100);
}

TEST(a_forked_child_starts_with_its_parents_map)
{
    char *rest;

    map_of((pid_t)strtol(child_stdout(record(ARGV(toy(), "forked-map"), NULL)), &rest, 10));
    map_of(atoi(rest));

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_SHARE(folded, ";run;heavy$", 75);
    CHECK_SHARE(folded, ";run;light$", 25);
}

TEST(a_grandchild_inherits_nothing_that_came_after_the_first_fork)
{
    for (const char *const *by_dump = ARGV("0", "1"); *by_dump; by_dump++) {
        record(ARGV(toy(), "generations", *by_dump), NULL);
        CHECK_SHARE(folded_of(RECORDING, NULL), ";run;inherited$", 100);
    }
}

static struct child *start_unannounced(const char *light_milliseconds)
{
    struct child *target =
        child_start(ARGV(toy(), "unannounced", light_milliseconds), UNPRIVILEGED);

    child_await_output(target, "ready");
    return target;
}

/* @format takes the addresses of the two spinners. */
static void write_map(const char *path, const struct child *target, const char *format)
{
    char *rest;
    unsigned long first = strtoul(child_stdout(target), &rest, 16);
    FILE *map = fopen(path, "w");

    REQUIRE(map);
    fprintf(map, format, first, strtoul(rest, NULL, 16));
    fclose(map);
    chmod(path, 0644);
}

TEST(a_map_may_be_written_as_people_do)
{
    struct child *target = start_unannounced("50");

    write_map(map_of(target->pid), target,
              "\xef\xbb\xbf# by hand\r\n\r\n  0x%lX\t0XC  the heavy; one \r\nrubbish\n"
              "ffffffffffffffff 10 wraps\n1 0 empty\n%lx c light");

    const char *folded = finish(target, attach_to(target, UNPRIVILEGED));
    CHECK_SHARE(folded, "(^|;)the heavy: one$", 75);
    CHECK_SHARE(folded, "(^|;)light$", 25);
    CHECK_MATCHES(flat_report(), "damaged\\s+at\\s+line\\s+4");
}

TEST(the_end_of_a_line_corrects_the_name_of_earlier_samples)
{
    struct child *target = child_start(ARGV(toy(), "cut-line"), UNPRIVILEGED);
    struct child *recorder = attach_to(target, UNPRIVILEGED);

    map_of(target->pid);
    child_send(target, "\n");
    WAIT_UNTIL(is_recorded("] hea "));
    CHECK_SHARE(finish(target, recorder), ";(\\[maybe\\] )?heavy$", 100);
}

static void check_refused(struct child *target, const char *warning)
{
    const char *folded = finish(target, attach_to(target, NULL));

    CHECK_THAT(strstr(folded, "[anon]") && !strstr(folded, "secret"), "%s", folded);
    if (warning)
        CHECK_MATCHES(flat_report(), warning);
}

TEST(a_map_that_is_not_the_targets_is_refused)
{
    need_root();

    struct child *target = start_unannounced("10");
    const char *map = map_of(target->pid);
    write_map(map, target, "%lx c secret\n");
    REQUIRE(chown(map, SOMEONE_ELSE, SOMEONE_ELSE) == 0);
    check_refused(target, "owner\\s+is\\s+user\\s+12345");

    target = start_unannounced("10");
    write_map(scratch("private"), target, "%lx c secret\n");
    REQUIRE(!chmod(scratch("private"), 0600) && !symlink(scratch("private"), map_of(target->pid)));
    check_refused(target, "may\\s+not\\s+read");

    target = start_unannounced("10");
    REQUIRE(!mkdir(scratch("closed"), 0700) &&
            !symlink(scratch("closed/map"), map_of(target->pid)));
    write_map(scratch("closed/map"), target, "%lx c secret\n");
    check_refused(target, "may\\s+not\\s+read");
}

TEST(a_stale_map_and_a_fifo_are_refused)
{
    struct child *target = start_unannounced("10");
    const char *map = map_of(target->pid);

    write_map(map, target, "%lx c secret\n");
    REQUIRE(child_run(ARGV("touch", "-d", "1 minute ago", map), NULL)->status == 0);
    check_refused(target, "older\\s+than\\s+the\\s+process");

    target = start_unannounced("10");
    REQUIRE(mkfifo(map_of(target->pid), 0666) == 0);
    check_refused(target, NULL);
}

static pid_t only_child_of(pid_t pid)
{
    return atoi(file_text(text("/proc/%d/task/%d/children", pid, pid)));
}

/* Its map is a link to a path that exists both inside and outside. */
TEST(a_containers_map_is_found_inside_it)
{
    need_root();

    toy();

    const char *script =
        "mount -t tmpfs none /tmp && mkdir -p $1 && ln -s $1/map /tmp/perf-1.map && "
        "exec $0 unannounced 50";
    const char *folder = scratch("");
    struct child *container =
        child_start(ARGV(needed_program("unshare"), "--pid", "--mount", "--fork", "sh", "-c",
                         script, "/proc/self/cwd/toy", folder),
                    &(struct child_options){.env = ARGV("LD_LIBRARY_PATH=/proc/self/cwd")});
    child_await_output(container, "ready");

    pid_t pid = only_child_of(container->pid);
    write_map(text("%smap", folder), container, "%lx c secret\n");
    write_map(text("/proc/%d/root%smap", pid, folder), container, "%lx c heavy\n%lx c light\n");

    const char *folded =
        finish(container, record_process(pid, RECORDING, ARGV("-e", "cpu-clock:u"), NULL));
    CHECK_SHARE(folded, "heavy$", 75);
    CHECK_SHARE(folded, "light$", 25);
}

TEST(much_anonymous_code_gets_a_hint)
{
    record(ARGV(toy(), "unannounced", "50"), NULL);
    CHECK_MATCHES(flat_report(), "much time is in anonymous code");
}

static struct child *run_perf(const char *clock, const char *scene)
{
    struct child *perf = child_run(
        ARGV(needed_program("perf"), "record", "-q", "-N", "-B", "--no-bpf-event", "-o", RECORDING,
             "-e", "cpu-clock:u", "-F", "499", "--call-graph", "dwarf,4096", clock, toy(), scene),
        NULL);

    REQUIRE_THAT(perf->status == 0, "%s", child_stderr(perf));
    return perf;
}

TEST(perf_data_takes_names_from_a_jitdump)
{
    run_perf("-kmono", "reuse-dump");

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_SHARE(folded, ";run;heavy$", 75);
    CHECK_SHARE(folded, ";run;light$", 25);
    CHECK(!strstr(flat_report(), "perf record -k mono"));
}

TEST(perf_data_takes_names_from_a_map_and_says_what_it_cannot_know)
{
    map_of(atoi(child_stdout(run_perf("-q", "own-places"))));
    CHECK_SHARE(folded_of(RECORDING, NULL), "heavy$", 75);
    CHECK(!strstr(flat_report(), "perf record -k mono"));

    map_of(atoi(child_stdout(run_perf("-q", "reuse-map"))));
    CHECK_SHARE(folded_of(RECORDING, NULL), "\\[anon\\]\\+0x\\w+$", 100);
    CHECK_CONTAINS(flat_report(), "perf record -k mono");
}
