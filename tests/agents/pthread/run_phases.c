#include "tests/agents/pthread/run_phases.h"

static bool all_threads_sleep(pid_t pid)
{
    g_autoptr(GDir) tasks = g_dir_open(text("/proc/%d/task", pid), 0, NULL);

    for (const char *tid; (tid = g_dir_read_name(tasks));) {
        if (!strstr(file_text(text("/proc/%d/task/%s/stat", pid, tid)), ") S "))
            return false;
    }
    return true;
}

struct child *start_phases(const char *program, const char *const *arguments,
                           const char *const *env)
{
    const char *path = built(text("tests/agents/pthread/%s", program));

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        check_skip("%s was not built: install libomp", program);

    const char *argv[8] = {staged(path)};

    for (size_t i = 0; arguments[i] && i + 2 < G_N_ELEMENTS(argv); i++)
        argv[i + 1] = arguments[i];

    struct child *target =
        child_start(argv, &(struct child_options){.unprivileged = true, .env = env});
    child_await_output(target, "ready");
    WAIT_UNTIL(all_threads_sleep(target->pid));
    return target;
}

static double measured(const struct child *target, const char *label)
{
    const char *line = strstr(child_stdout(target), label);

    REQUIRE_THAT(line, "%s", child_stdout(target));
    return g_ascii_strtod(line + strlen(label), NULL) * 1e6;
}

struct outcome profile_to_the_end(struct child *target)
{
    const char *recording = scratch(text("%d.prof", target->pid));
    struct child *recorder = record_process(target->pid, recording, ARGV("-e", "cpu-clock"),
                                            &(struct child_options){.unprivileged = true});

    REQUIRE(child_wait(target) == 0);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    return (struct outcome){recording, folded_of(recording, "idleness"), measured(target, "serial"),
                            measured(target, "waited")};
}

struct outcome profile_phases(const char *program, const char *const *arguments,
                              const char *const *env)
{
    if (g_get_num_processors() < 2)
        check_skip("no core can be idle on one CPU");
    return profile_to_the_end(start_phases(program, arguments, env));
}

void check_serial_phase_is_blamed(struct outcome outcome)
{
    double blamed = folded_sum(outcome.idleness, ";serial_phase");

    CHECK_THAT(folded_percent(outcome.idleness, ";serial_phase") >= 90, "%s", outcome.idleness);
    CHECK_NEAR(blamed / outcome.serial_time, 1, 0.1);
    g_print("# serial_phase has %.1f%% of the idleness, and %.1f%% of its true size\n",
            folded_percent(outcome.idleness, ";serial_phase"), 100 * blamed / outcome.serial_time);
}
