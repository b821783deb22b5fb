/* What Python's frames are good for, and the places where Python may run. */
#include <signal.h>
#include <stdlib.h>

#include "tests/agents/python/scenes.h"

static const char *library(const char *pattern)
{
    const char *found = child_stdout(child_run(
        ARGV("sh", "-c", text("ls /usr/lib/*/%s | head -n 1 | tr -d '\\n'", pattern)), NULL));

    if (!*found)
        check_skip("there is no %s", pattern);
    return found;
}

static void finish(struct child *target, struct child *recorder)
{
    REQUIRE_THAT(child_wait(target) == 0, "%s", child_stderr(target));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
}

TEST(page_faults_land_on_their_line)
{
    need_bpf();
    play("debian", "faults", 1000, ARGV("-e", "page-faults/period=1/,cpu-clock"), NULL);

    const char *stacks = python_stacks(NULL, 0);
    CHECK_THAT(folded_sum(stacks, "faults;touch") > 700, "%s", stacks);
    CHECK_THAT(folded_sum(stacks, "^<module>;faults;burn") < 50, "%s", stacks);
    CHECK(percent_on_line("touch", NULL, "the faulting line", 0) > 95);
}

/* Both naps have the same native stack, and are too many for each to have its stack taken. */
static void check_naps(const char *python)
{
    struct child *target = play(python, "naps", 200, NULL, NULL);
    const char *stacks = python_stacks("off-cpu", 0);
    double longer = folded_sum(stacks, "^<module>;naps;nap_long;");
    double shorter = folded_sum(stacks, "^<module>;naps;nap_short;");
    const char *walls = python_stacks("wall", target->pid);

    CHECK_THAT(longer > 0.9 * 200 * 3e6 && shorter > 0.9 * 200 * 1e6, "%s", stacks);
    CHECK_NEAR(100 * folded_sum(walls, "nap_long") / folded_sum(walls, "nap_"),
               strtod(child_stdout(target) + strlen("ready"), NULL), 5);
    CHECK(percent_on_line("nap_long", "off-cpu", "the long nap", 0) > 99);
    CHECK_THAT(folded_sum(stacks, "^Thread\\._bootstrap;.*;sleep_for_good;Event\\.wait;") > longer,
               "%s", stacks);
}

TEST(waits_land_on_their_line)
{
    need_bpf();
    check_naps("debian");
}

TEST(waits_land_on_their_line_in_the_oldest_and_newest)
{
    need_bpf();
    check_naps("python-3.9");
    check_naps("python-3.15");
}

/* /proc gives too few registers to unwind a blocked thread on AArch64. */
#ifdef __x86_64__
TEST(polled_waits_have_python_frames)
{
    struct child *targets[] = {start_scene(ARGV(DEBIAN_PYTHON), "naps", 0, &unprivileged), NULL};

    record_process(targets[0]->pid, RECORDING, NULL, &unprivileged);
    await_report(RECORDING, "off-cpu", "Event\\.wait");
    CHECK(folded_sum(python_stacks("off-cpu", 0), "^Thread\\._bootstrap;.*;sleep_for_good;") > 0);
}
#endif

TEST(the_gil_is_blamed_on_its_holder_and_threads_have_their_names)
{
    check_gil("debian", &unprivileged);
}

static void check_collector(const char *python, const struct child_options *options)
{
    play(python, "litter", 30, NULL, options);

    const char *stacks = python_stacks(NULL, 0);
    double marked = folded_sum(stacks, ";collect;\\[garbage collection\\]");
    double sorting = folded_sum(stacks, ";sort");

    CHECK_THAT(marked > 0.7 * folded_sum(stacks, ";collect(;|$)"), "%s: %s", python, stacks);
    CHECK_THAT(sorting > 0 && folded_sum(stacks, "^<module>.*;sort;\\[garbage") < sorting / 5,
               "%s: %s", python, stacks);
}

TEST(the_collector_is_named)
{
    need_bpf();
    check_collector("debian", NULL);
}

TEST(the_collector_is_named_in_other_versions)
{
    need_bpf();
    for (const char *const *python =
             ARGV("python-3.9", "python-3.12", "python-3.14t", "python-3.15");
         *python; python++)
        check_collector(*python, NULL);
}

static void check_hidden_callers(const struct child_options *options)
{
    play("debian", "hidden", 300000, NULL, options);

    const char *stacks = folded_of(RECORDING, NULL);
    CHECK_THAT(folded_sum(stacks, "^\\[truncated\\];.*<module>;hidden;.*hide_callers;spin") >
                   0.8 * folded_sum(stacks, "hide_callers;spin"),
               "%s", stacks);
}

TEST(native_code_that_cannot_be_unwound_still_has_its_python_callers)
{
    check_hidden_callers(NULL);
    check_hidden_callers(&unprivileged);
}

TEST(a_forked_child_has_its_frames)
{
    play("debian", "fork", 0, NULL, NULL);
    CHECK(folded_sum(python_stacks(NULL, 0), "<module>;fork;in_child;burn") > 0);
}

TEST(code_that_is_freed_never_lends_its_name_to_the_next)
{
    need_bpf();
    play("debian", "churn", 200, NULL, NULL);

    const char *stacks = python_stacks(NULL, 0);
    CHECK_THAT(folded_sum(stacks, ";churn;.*;burn") > 0, "%s", stacks);
    CHECK_THAT(folded_sum(stacks, "even_.*;spin|odd__.*;burn") == 0, "%s", stacks);
}

static void check_embedded(const char *const *command)
{
    struct child *targets[] = {start_scene(command, "tour", TOUR_ROUNDS, NULL), NULL};

    finish(*targets, record_scenes(targets, NULL, NULL));

    const char *stacks =
        prof_top_output(ARGV("report", RECORDING, "--format", "folded", "--hide-glue"));
    double heavy = folded_sum(stacks, ";main;run_scripts;.*<module>;tour;Work\\.heavy");
    double light = folded_sum(stacks, ";main;run_scripts;.*<module>;tour;.*Work\\.light");
    CHECK_NEAR(100 * heavy / (heavy + light), 75, 3);
    CHECK(folded_sum(stacks, ";calls_back;.*;call_back;.*;called_by_c;burn") > 0);
    CHECK(folded_sum(stacks, "PyEval") == 0);
}

/* It is process 1 there, and its script is at a path that means nothing outside. */
TEST(in_a_container)
{
    need_root();

    const char *enter =
        "mount -t tmpfs none /mnt && mkdir /mnt/shop && : >/mnt/shop/__init__.py &&"
        "cp \"$3\" /mnt/shop && exec \"$1\" \"$2\" /mnt/shop/scenes.py \"$4\" \"$5\" \"$6\"";
    struct child *box =
        start_scene(ARGV(needed_program("unshare"), "--mount", "--pid", "--fork", "--kill-child",
                         "sh", "-c", enter, "sh", python_named("python-3.9", NULL)),
                    "gil", 0, NULL);
    struct child python = *box;

    python.pid = atoi(file_text(text("/proc/%d/task/%d/children", box->pid, box->pid)));

    struct child *recorder = record_scenes((struct child *[]){&python, NULL}, NULL, NULL);
    await_report(RECORDING, "lock-blame", "hold_gil");
    await_samples(RECORDING, ";Thread\\.run;.*;release_gil;.*;spin", 20);
    stop_recording(recorder);

    const char *report = prof_top_output(ARGV("report", RECORDING, "--format", "json"));
    CHECK_CONTAINS(report, "\"shop/scenes.py\"");
    CHECK_CONTAINS(report, "\"holds the lock all day long\"");
}

TEST(embedded_as_a_library)
{
    check_embedded(ARGV(built("tests/agents/python/embed"), library("libpython3.*.so.1.0")));
}

TEST(linked_into_another_program)
{
    const char *link = "cc -O2 -fno-optimize-sibling-calls -DLINKED_IN -no-pie -rdynamic \"$1\" "
                       "\"$2\" -lm -lz -lexpat -o app";
    struct child *linker =
        child_run(ARGV("sh", "-c", link, "sh", source_file("tests/agents/python/embed.c"),
                       library("libpython3.*.a")),
                  NULL);

    REQUIRE_THAT(linker->status == 0, "%s", child_stderr(linker));
    check_embedded(ARGV(scratch("app")));
}

/* Each of the two agents starts first in one of these. */
static void check_nested(const char *const *command, const char *expected)
{
    struct child *target = child_start(command, NULL);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, RECORDING, NULL, NULL);
    await_samples(RECORDING, "in_python.*in_ruby|in_ruby.*in_python", 20);
    stop_recording(recorder);

    const char *stacks = folded_of(RECORDING, NULL);
    CHECK_THAT(folded_sum(stacks, expected) == folded_sum(stacks, "(?=.*in_python).*in_ruby"), "%s",
               stacks);
}

TEST(python_within_ruby)
{
    const char *script =
        "python = Fiddle::Handle.new(ARGV[0], Fiddle::RTLD_NOW | Fiddle::RTLD_GLOBAL);"
        "Fiddle::Function.new(python['Py_Initialize'], [], 0, need_gvl: true).call;"
        "$run = Fiddle::Function.new(python['PyRun_SimpleString'], [1], 0, need_gvl: true);"
        "def in_ruby = $run.call(ARGV[1]); in_ruby";
    const char *inner = "def a(): b()\ndef b(): c()\ndef c(): in_python()\n"
                        "def in_python():\n print('ready', flush=True)\n while True: pass\na()";

    check_nested(ARGV(needed_program("ruby"), "-rfiddle", "-e", script,
                      library("libpython3.*.so.1.0"), inner),
                 ";<main>;Object#in_ruby;.*;ffi_call;.*;PyRun_[^#]*;<module>;a;b;c;in_python");
}

TEST(ruby_within_python)
{
    const char *script = "import ctypes, sys\nruby = ctypes.CDLL(sys.argv[1])\nruby.ruby_init()\n"
                         "def in_python(): ruby.rb_eval_string(sys.argv[2].encode())\nin_python()";
    const char *inner = "def in_ruby; puts :ready; $stdout.flush; nil while true; end; in_ruby";

    check_nested(ARGV(DEBIAN_PYTHON, "-Sc", script, library("libruby-3.*.so.3.?"), inner),
                 ";<module>;in_python;.*;ffi_call;.*;rb_[^#]*;Object#in_ruby");
}

TEST(an_unknown_version_gets_native_frames_and_a_note)
{
    struct child *target = child_start(ARGV(built("tests/agents/python/python3.99")), NULL);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, RECORDING, NULL, NULL);
    await_samples(RECORDING, ";main;_PyEval_EvalFrameDefault", 50);
    stop_recording(recorder);

    const char *note =
        strstr(child_stderr(recorder), "Python functions are not shown: Python 3.99");
    REQUIRE_THAT(note, "%s", child_stderr(recorder));
    CHECK(!strstr(note + 1, "Python functions"));
    CHECK(folded_sum(folded_of(RECORDING, NULL), "Python") == 0);
}

static void check_harmless(const char *python, int rounds, const struct child_options *options)
{
    play(python, "scribble", rounds, NULL, options);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";spin") > 0);
}

TEST(a_target_that_scribbles_on_its_structures_is_harmless)
{
    check_harmless("debian", 400, &unprivileged);
}

TEST(scribbling_is_harmless_in_other_versions_and_as_root)
{
    for (const char *const *python = ARGV("debian", "python-3.9", "python-3.14t"); *python;
         python++) {
        check_harmless(*python, 1500, NULL);
        check_harmless(*python, 1500, &unprivileged);
    }
}

TEST(targets_that_exit_while_they_are_read_are_harmless)
{
    play("debian", "exits", 10, NULL, &unprivileged);
    CHECK(folded_sum(folded_of(RECORDING, NULL), "") > 0);
}

/* The shell runs no Python, so whatever @name adds was loaded before the launch. */
static int64_t bpf_programs_at_launch(const char *name)
{
    const char *count = scratch("count");

    prof_top_output(ARGV("record", "-o", scratch(RECORDING), "--", "/bin/sh", "-c",
                         "grep -rs ^prog_type /proc/$PPID/fdinfo | wc -l >$1", name, count));
    return g_ascii_strtoll(file_text(count), NULL, 10);
}

TEST(bpf_is_ready_before_a_script_is_launched)
{
    need_bpf();
    CHECK(bpf_programs_at_launch("job.py") > bpf_programs_at_launch("job.sh"));
}
