/* --branches and --data on each modelled CPU. */
#include "tests/model/records.h"

#include "src/profile/branches.h"
#include "src/store/recording.h"
#include "tests/model/recorded.h"
#include "tests/support/folded.h"
#include "tests/tui/terminal.h"

static const struct pt_profile *load(const struct recorded *run)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    REQUIRE_OK(pt_recording_load(profile, run->path));
    return profile;
}

static struct pt_branch_counts branch_totals(const struct recorded *run)
{
    g_autoptr(pt_branches) branches = pt_branches_create(load(run), &PT_FILTER_ALL);

    return branches->total;
}

TEST(each_kind_of_cpu_gives_its_branch_records)
{
    static const struct {
        const char *cpu, *events, *carrier;
        int depth;
        bool judged, timed;
    } rows[] = {
        {"haswell", "cycles:P", "cycles:P", 16, true, false},
        {"skylake", "branch", "cycles", 32, true, true},
        {"icelake", "{instructions,cycles}:S", "cycles-with-branches", 32, true, true},
        {"alderlake", NULL, "cycles", 32, true, true},
        {"zen3", NULL, "taken-branches", 16, false, false},
        {"zen4", "cpu-clock", "cycles", 16, true, false},
        {"neoverse-v3", NULL, "cycles", 32, true, true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run = record((struct recipe){
            rows[i].cpu, rows[i].events, ARGV("--branches"), .model.unprivileged = i % 2 == 0});
        struct pt_branch_counts total = branch_totals(&run);

        CHECK_SAMPLED(&run, rows[i].carrier);
        CHECK_THAT(total.taken == figure(&run, rows[i].carrier, "samples") * rows[i].depth &&
                       total.judged == rows[i].judged * total.taken &&
                       total.mispredicted == total.judged / 4 &&
                       total.cycles == rows[i].timed * total.taken * MODEL_BLOCK_CYCLES,
                   "%s: wrong branches", run.title);
        CHECK_EQUAL(!!strstr(run.notes, "tell neither mispredictions"), !rows[i].judged);
        CHECK_CONTAINS(prof_top_output(ARGV("report", "--format", "folded", run.path)),
                       "start_thread;work;");
    }
}

TEST(dropping_their_event_tells_that_the_records_end)
{
    struct terminal *terminal =
        terminal_open(ARGV(built("tests/model/prof-top-model"), "--branches", "-e",
                           "cycles,instructions", "--", "sleep", "60"),
                      &(struct terminal_options){.env = ARGV("PMU_MODEL=skylake")});

    terminal_await(terminal, "cycles 997 Hz");
    TERMINAL_PRESS(terminal, "5");
    terminal_await(terminal, "instructions");
    TERMINAL_PRESS(terminal, "D");
    terminal_await(terminal, "Dropped cycles");
    TERMINAL_PRESS(terminal, "9");
    terminal_await(terminal, "branch records ended");
    terminal_quit(terminal);
}

TEST(a_cpu_without_branch_records_names_the_nearest_thing)
{
    static const char *const rows[][2] = {{"zen2", ""}, {"apple", ""}, {"neoverse-v3", "6.12.0"}};

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct child *refused = try_to_record(
            (struct recipe){rows[i][0], .arguments = ARGV("--branches"),
                            .model.settings = ARGV(text("PMU_MODEL_KERNEL=%s", rows[i][1]))});

        CHECK_EQUAL(refused->status, 1);
        CHECK_CONTAINS(child_stderr(refused), "has no branch records");
        CHECK_CONTAINS(child_stderr(refused), "-e branch");
    }
}

TEST(doctor_tells_whether_there_are_branch_records)
{
    CHECK_CONTAINS(child_stdout(model_run("zen3", ARGV("doctor"), NULL)), "--branches works");
    CHECK_CONTAINS(child_stdout(model_run("zen2", ARGV("doctor"), NULL)), "has no branch records");
}

TEST(the_signal_engine_refuses_branches)
{
    struct child *refused = try_to_record(
        (struct recipe){"skylake", .arguments = ARGV("--branches", "--engine", "signal")});

    CHECK_EQUAL(refused->status, 2);
    CHECK_CONTAINS(child_stderr(refused), "the signal engine takes no branch records");
}

struct accesses {
    const struct pt_profile *profile;
    uint32_t metric;
    unsigned loads, stores, others;
};

static void count_accesses(void *user, const struct pt_sample *rows, size_t count)
{
    struct accesses *found = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        const struct pt_cache_access *access =
            row->access ? pt_profile_access(found->profile, row->access - 1) : NULL;

        if (row->metric != found->metric)
            continue;
        /* A modelled load is the fault of an instruction that may write, so its direction varies.
         */
        if (access && access->level == PERF_MEM_LVLNUM_RAM && row->latency == MODEL_LOAD_LATENCY)
            found->loads++;
        else if (access && access->write && access->level == PERF_MEM_LVLNUM_L1 && !row->latency)
            found->stores++;
        else
            found->others++;
    }
}

/* The kinds of sample that @metric has. */
static const char *accesses_of(const struct recorded *run, const char *metric)
{
    struct accesses found = {.profile = load(run)};

    found.metric = pt_profile_find_metric(found.profile, metric);
    pt_profile_scan_since(found.profile, PT_LOG_SAMPLES, 0, count_accesses, &found);
    return text("%s%s%s", found.loads ? "loads " : "", found.stores ? "stores " : "",
                found.others ? "others " : "");
}

/* The accesses are page faults underneath, and so have addresses. */
static struct recorded record_data(const char *cpu, const char *events, const char *kernel)
{
    return record((struct recipe){cpu, events, ARGV("--data"),
                                  .model = {ARGV("PMU_MODEL_AS_FAULTS=slow-load,store,issued-slots",
                                                 text("PMU_MODEL_KERNEL=%s", kernel)),
                                            .unprivileged = true}});
}

TEST(intel_reports_loads_and_stores)
{
    for (const char *const *cpu = ARGV("skylake", "sapphirerapids", "alderlake"); *cpu; cpu++) {
        struct recorded run = record_data(*cpu, NULL, "");

        CHECK_TEXT(text_at(json_array_get(metrics_of_kind(&run, "event"), 0), "name"), "cycles");
        CHECK_EQUAL(json_array_size(metrics_of_kind(&run, "event")), 4);
        CHECK_TEXT(accesses_of(&run, "mem-loads"), "loads ");
        CHECK_TEXT(accesses_of(&run, "mem-stores"), "stores ");
        CHECK_TEXT(model_log_values("target=other meaning=slow-load", "precise"), "2");
        CHECK_NOT_NOTED(&run, "going on without");
    }
    CHECK_TEXT(model_log_values("target=other meaning=slow-load pmu=cpu_core", "leader"),
               "load-latency-helper");
    CHECK_TEXT(model_log_values("target=other meaning=slow-load pmu=cpu_atom", "leader"), "none");
}

TEST(loads_that_the_user_named_report_too_and_nothing_is_added)
{
    struct recorded run =
        record_data("sapphirerapids", "mem-loads/ldlat=100,name=slowest/", "6.1.0");

    CHECK_EQUAL(json_array_size(metrics_of_kind(&run, "event")), 1);
    CHECK_TEXT(accesses_of(&run, "slowest"), "loads ");
    CHECK_TEXT(model_log_values("target=other meaning=slow-load", "inherit"), "1");

    run = record_data("sapphirerapids", "{cycles,mem-loads}", "");
    CHECK_SAMPLED(&run, "mem-loads");
    CHECK_NOTED(&run, "mem-loads-aux must lead it");
}

TEST(a_period_is_for_the_users_events_alone)
{
    record((struct recipe){"skylake", "page-faults",
                           .arguments = ARGV("--data", "--branches", "-c", "1")});
    CHECK_TEXT(model_log_values("target=other pmu=cpu", "frequency"), "997");
}

TEST(of_amds_operations_only_loads_and_stores_are_kept)
{
    struct recorded run = record_data("zen4", NULL, "");

    CHECK_TEXT(accesses_of(&run, "mem-ops"), "loads stores ");
    CHECK(!json_object_get(find_metric(&run, "mem-ops"), "counted"));
    CHECK_SAMPLED(&run, "cycles");
}

TEST(without_reports_of_accesses_the_run_goes_on_and_says_why)
{
    static const char *const rows[][3] = {
        {"neoverse", "", "has no reports of loads and stores"},
        {"zen4", "6.1.0", "take Linux 6.2"},
        {"zen2", "", "going on without mem-ops"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run = record_data(rows[i][0], NULL, rows[i][1]);

        CHECK_NOTED(&run, rows[i][2]);
        CHECK_SAMPLED(&run, "cycles");
    }
}
