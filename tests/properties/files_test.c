/* A target of another user's tries to steer root onto files. tests/process has the same for its
 * binaries, tests/agents/jit for perf maps and tests/agents/runtime for the mappings that it
 * reports itself. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define NOBODY 65534
#define SECRET "the secret line\n"

static void write_file(const char *name, const char *contents, uid_t owner, mode_t mode)
{
    REQUIRE(g_file_set_contents(scratch(name), contents, -1, NULL));
    REQUIRE(!chown(scratch(name), owner, owner) && !chmod(scratch(name), mode));
}

static void shell(const char *command)
{
    struct child *child = child_run(ARGV("/bin/sh", "-ec", command), NULL);

    REQUIRE_THAT(!child->status, "%s: %s", command, child_stderr(child));
}

static void build_target(void)
{
    need_root();
    shell(text("mkdir folder; %s -g -Wl,--build-id -DSOURCE='\"%s\"' -o spin '%s'",
               needed_program("gcc"), scratch("folder/source"),
               source_file("tests/properties/impostor.c")));
}

/* Runs the shell's @trick first, with the target's jitdump as $dump. */
static const char *record_as_root(const char *trick)
{
    struct child *target =
        child_start(ARGV(scratch("spin")), &(struct child_options){.unprivileged = true});

    child_await_output(target, "ready");
    shell(text("dump=jit-%d.dump; %s", target->pid, trick));

    struct child *recorder =
        record_process(target->pid, scratch("run.prof"), ARGV("-e", "cpu-clock"), NULL);
    CHECK_EQUAL(child_wait(target), 0);
    REQUIRE_THAT(!child_wait(recorder), "%s", child_stderr(recorder));
    return scratch("run.prof");
}

static bool shows_secret(const char *recording)
{
    const char *report =
        prof_top_output(ARGV("report", recording, "--format", "annotate", "--function", "spin"));

    CHECK_CONTAINS(report, "folder/source");
    return strstr(report, SECRET);
}

TEST(annotation_shows_only_source_that_the_target_could_read)
{
    build_target();

    const char *recording = record_as_root("");
    write_file("folder/source", SECRET, 0, 0644);
    CHECK(shows_secret(recording));
    write_file("folder/source", SECRET, NOBODY, 0600);
    CHECK(shows_secret(recording));
    write_file("folder/source", SECRET, 0, 0600);
    CHECK(!shows_secret(recording));

    shell("chmod 644 folder/source; chmod 700 folder");
    CHECK(!shows_secret(recording));
    shell("chmod 755 folder; mkdir -m 700 closed; mv folder/source closed; ln -s ../closed/source "
          "folder");
    CHECK(!shows_secret(recording));
    shell("rm folder/source; mkfifo -m 666 folder/source");
    CHECK(!shows_secret(recording));
}

TEST(nor_does_it_trust_a_target_that_was_root_when_first_seen)
{
    build_target();
    write_file("folder/source", SECRET, 0, 0600);
    prof_top_output(ARGV("record", "-o", "run.prof", "./spin"));
    CHECK(shows_secret("run.prof"));

    shell(text("chown %d spin", NOBODY));
    struct child *target = child_start(ARGV(scratch("spin"), text("%d", NOBODY)), NULL);
    child_await_output(target, "ready");
    struct child *recorder = record_process(target->pid, scratch("run.prof"), NULL, NULL);
    WAIT_UNTIL(strstr(
        child_stdout(child_run(ARGV(prof_top(), "report", "run.prof", "--format", "json"), NULL)),
        "\"user\": \"0\""));
    CHECK_EQUAL(child_wait(target), 0);
    CHECK_EQUAL(child_wait(recorder), 0);
    CHECK(!shows_secret("run.prof"));
    shell("rm spin");
    CHECK(!shows_secret("run.prof"));
}

static bool names_spin(void)
{
    return folded_sum(folded_of(record_as_root(""), NULL), ";spin$") > 0;
}

TEST(a_debug_link_leads_only_to_a_file_that_the_binarys_owner_could_read)
{
    build_target();
    shell("objcopy --only-keep-debug spin spin.debug; "
          "objcopy --strip-all --add-gnu-debuglink=spin.debug spin; chown nobody spin");
    CHECK(names_spin());
    shell("chmod 600 spin.debug");
    CHECK(!names_spin());
    shell("rm spin.debug; mkfifo -m 666 spin.debug");
    CHECK(!names_spin());
}

static const char *notes_after(const char *trick)
{
    return prof_top_output(ARGV("report", record_as_root(trick), "--format", "json"));
}

TEST(a_jitdump_that_has_become_a_pipe_or_a_link_to_roots_file_is_not_read)
{
    build_target();
    write_file("private", SECRET, 0, 0600);
    CHECK_CONTAINS(notes_after("rm $dump; mkfifo -m 666 $dump"), "may not be read");
    CHECK_CONTAINS(notes_after("ln -sf private $dump"), "an ordinary user may not read it");
}

static struct child *write_to(const char *command, const char *name)
{
    return child_run(ARGV(built("prof-top"), command, source_file("tests/store/version-1.prof"),
                          "-o", scratch(name)),
                     NULL);
}

static void check_refusal(const struct child *child)
{
    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), "belongs to user 65534");
}

TEST(output_follows_no_link_and_waits_on_no_pipe_that_another_user_planted)
{
    need_root();
    write_file("victim", SECRET, 0, 0600);
    /* The kernel gives some of this protection itself, but only in a sticky folder. */
    shell("mkdir theirs; cd theirs; ln -s ../victim link; ln -s /dev/null device; mkfifo pipe; "
          "chown -h nobody . link device pipe; ln -s link ours; ln -s pipe ours-to-pipe");
    check_refusal(write_to("report", "theirs/link"));
    check_refusal(write_to("report", "theirs/ours"));
    for (const char *const *command = ARGV("report", "merge"); *command; command++) {
        check_refusal(write_to(*command, "theirs/device"));
        check_refusal(write_to(*command, "theirs/pipe"));
        check_refusal(write_to(*command, "theirs/ours-to-pipe"));
    }
    CHECK_EQUAL(write_to("merge", "theirs/link")->status, 0);
    CHECK_TEXT(file_text(scratch("victim")), SECRET);

    shell("ln -s victim ours");
    CHECK_EQUAL(write_to("report", "ours")->status, 0);
    CHECK_CONTAINS(file_text(scratch("victim")), "Function");
}
