/* SOAK_RUNS in the environment changes the number of runs. */
#include "tests/agents/runtime/rig.h"

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *sorted_output(const struct child *child)
{
    g_auto(GStrv) lines = g_strsplit(child_stdout(child), "\n", -1);

    qsort(lines, g_strv_length(lines), sizeof(*lines), compare_lines);
    return g_strjoinv("\n", lines);
}

TEST(threads_that_load_unload_allocate_and_throw_neither_hang_nor_crash)
{
    const char *const *command = ARGV(built("tests/agents/runtime/hazards"), "2", "0", "churn");
    g_autofree char *expected = sorted_output(child_run(command, NULL));
    long runs = strtol(getenv("SOAK_RUNS") ?: "200", NULL, 10);

    for (long run = 0; run < runs; run++) {
        struct child *recorder = record_command(
            ARGV("--return-counts", "-e", "cpu-clock", "-F", "5000"), command, NULL, 0);
        g_autofree char *output = sorted_output(recorder);

        REQUIRE_THAT(!strcmp(output, expected), "run %ld printed something else", run);
        REQUIRE(!strstr(child_stderr(recorder), "wrote 0 samples"));
    }
}

#if defined(__x86_64__)
TEST(unwinding_bears_samples_at_any_stride)
{
    static const char *const strides[] = {"1", "2", "3", "11", "53"};

    for (size_t i = 0; i < G_N_ELEMENTS(strides); i++) {
        check_undisturbed(ARGV(AT_EVERY_FAULT), ARGV(built("tests/agents/runtime/hazards"), "2",
                                                     strides[i], "throws", "jumps", "results"));
        check_undisturbed(
            ARGV(AT_EVERY_FAULT),
            ARGV(built("tests/agents/runtime/hazards_with_throws"), "2", strides[i], "throws"));
    }
}
#endif
