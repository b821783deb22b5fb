/* Work is booked under the name that its thread had at the time. */
#include "tests/support/folded.h"

static int count_matches(const char *pattern, const char *lines)
{
    g_auto(GStrv) parts = g_regex_split_simple(pattern, lines, 0, 0);

    return (int)g_strv_length(parts) - 1;
}

static void check_names(const char *engine)
{
    static const struct {
        const char *thread;
        const char *function;
        double milliseconds;
    } parts[] = {{"load", "load", 150},
                 {"store", "store", 50},
                 {"serve", "serve", 60},
                 {"exe", "successor", 60}};

    prof_top_output(
        ARGV("record", "-o", "out.prof", "--engine", engine, built("tests/workloads/renames")));

    const char *all = folded_of("out.prof", NULL);
    const char *json = prof_top_output(ARGV("report", "out.prof", "--format", "json"));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *pattern = text(";%s(;|$)", parts[i].function);
        const char *own = prof_top_output(
            ARGV("report", "out.prof", "--format", "folded", "--thread", parts[i].thread));

        CHECK(folded_sum(all, pattern) > parts[i].milliseconds * 1e6 / 2);
        CHECK_EQUAL(folded_sum(own, pattern), folded_sum(all, pattern));
        CHECK_EQUAL(count_matches(text("\"name\": \"%s\",\\s*\"pid\"", parts[i].thread), json), 1);
    }
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), " in 2 threads");
}

TEST(the_kernel_engine_follows_renames_and_execs)
{
    check_names("kernel");
}

TEST(the_signal_engine_follows_renames_and_execs)
{
    check_names("signal");
}
