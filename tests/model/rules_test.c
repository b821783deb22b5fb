/* The rules by which a CPU or a kernel refuses an event, or takes it and counts nothing. */
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/model/recorded.h"
#include "tests/support/folded.h"

#define CROWDED ARGV("PMU_MODEL_WATCHDOG=1", "PMU_MODEL_SMT=1")
#define LINUX_6_1 ARGV("PMU_MODEL_KERNEL=6.1.100")
#define SILENCE "stayed at zero"
#define NEVER_RUNS "never runs"
#define LATE "sampled a few milliseconds late"

static struct recorded record_as_user(const char *cpu, const char *events,
                                      const char *const *settings)
{
    return record((struct recipe){cpu, events, .model = {settings, .unprivileged = true}});
}

static void check_all_sampled(const struct recorded *run, size_t count)
{
    json_t *events = metrics_of_kind(run, "event"), *event;
    size_t index;

    CHECK_THAT(json_array_size(events) == count, "%s: %zu events", run->title,
               json_array_size(events));
    json_array_foreach(events, index, event) CHECK_SAMPLED(run, text_at(event, "name"));
    CHECK_NOT_NOTED(run, SILENCE);
    CHECK_NOT_NOTED(run, NEVER_RUNS);
}

TEST(precision_is_had_and_claimed_only_where_the_event_has_it)
{
    static const struct {
        const char *cpu, *event;
        const char *level; /* that is opened */
        bool is_precise;
    } rows[] = {
        {"skylake", "cycles", "0", false},
        {"skylake", "branch-misses", "0", false},
        {"skylake", "branch-misses:P", "2", true},
        {"skylake", "MEM_LOAD_RETIRED:L3_MISS", "2", true},
        /* These would open, and never count. */
        {"haswell", "cache-misses:P", "0", false},
        {"skylake", "cache-misses:P", "0", false},
        {"skylake", "L1-dcache-load-misses:P", "0", false},
        {"skylake", "dTLB-load-misses:P", "0", false},
        {"skylake", "L1D:REPLACEMENT:P", "0", false},
        /* These count, but still skid. */
        {"icelake", "cache-misses:pp", "2", false},
        {"sapphirerapids", "cache-misses:pp", "2", false},
        {"alderlake", "cache-misses:pp", "2", false},
        {"neoverse", "cycles:pp", "2", false},
        {"icelake", "branch-misses:pp", "2", true},
        /* IBS cannot leave out the kernel, as a user must. */
        {"zen4", "cycles:P", "0", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run = record_as_user(rows[i].cpu, rows[i].event, NULL);
        const char *level = model_log_values("target=other source=task-clock", "precise");

        check_all_sampled(&run, 1);
        CHECK_THAT(g_str_equal(level, rows[i].level), "%s: precise_ip is %s", run.title, level);
        CHECK_THAT(figure(&run, rows[i].event, "precise") == rows[i].is_precise,
                   "%s: is wrongly called %s", run.title,
                   rows[i].is_precise ? "imprecise" : "precise");
        if (g_str_has_suffix(rows[i].event, ":P") && !rows[i].is_precise)
            CHECK_NOTED(&run, "cannot be sampled precisely");
    }
}

TEST(precise_events_take_turns_on_counter_0_only_at_level_3)
{
    struct recorded best = record_as_user("sapphirerapids", "branch:P", NULL);
    CHECK(figure(&best, "branch-misses:P", "precise"));
    CHECK_NEAR(figure(&best, "branch-misses:P", "running_share"), 1, 0);
    CHECK_NEAR(figure(&best, "branches:P", "running_share"), 1, 0);

    struct recorded third =
        record_as_user("sapphirerapids", "branch-misses:ppp,branches:ppp", NULL);
    CHECK_NEAR(figure(&third, "branches:ppp", "running_share"), 0.5, 0.05);
}

TEST(a_counter_that_stays_at_zero_is_warned_of)
{
    struct recorded named = record_as_user("skylake", "cache-misses:pp,instructions", NULL);
    CHECK_NOTED(&named, "warning: cache-misses:pp " SILENCE);
    CHECK_NOT_NOTED(&named, "instructions " SILENCE);

    struct recorded broken = record_as_user("zen4", "branch", ARGV("PMU_MODEL_SILENT=branch-miss"));
    CHECK_NOTED(&broken, "warning: branch-misses " SILENCE);
    CHECK_NOT_NOTED(&broken, "branches " SILENCE);
}

/* The alias earns the event a precision that its new code does not have. */
TEST(a_counter_that_our_precision_silenced_is_reopened_without)
{
    struct child *target = child_start(ARGV(built("tests/model/alternate"), "100000"), NULL);
    const char *path = scratch("reopened.pt");
    struct child *recorder = model_start("skylake",
                                         ARGV("record", "-o", path, "-p", text("%d", target->pid),
                                              "-e", "cpu/mem-stores,event=0x2e,umask=0x41/"),
                                         NULL);

    await_samples(path, "", 1);
    CHECK_TEXT(model_log_values("target=other meaning=llc-miss", "precise"), "2 0");
    kill(target->pid, SIGKILL);
    child_wait(recorder);
    CHECK_CONTAINS(child_stderr(recorder), "is now sampled without precision");
}

TEST(guests_are_left_out_or_in_as_the_pmu_demands)
{
    struct recorded apple = record_as_user("apple", "cycles", NULL);
    check_all_sampled(&apple, 1);
    CHECK(try_to_record((struct recipe){"apple", .events = "cycles:G"})->status != 0);

    need_root();
    struct recorded ibs = record((struct recipe){"zen4", .events = "CYCLES_NOT_IN_HALT:pp"});
    check_all_sampled(&ibs, 1);
    CHECK(figure(&ibs, "CYCLES_NOT_IN_HALT:pp", "precise"));
    CHECK(model_log_count("target=other pmu=ibs_op"));
}

TEST(an_old_kernel_passes_the_default_on_to_new_threads)
{
    for (const char *const *cpu = MODELLED_CPUS; *cpu; cpu++) {
        struct recorded run = record_as_user(*cpu, NULL, LINUX_6_1);

        check_all_sampled(&run, 2);
        CHECK_SAMPLED(&run, "cycles");
        CHECK_NOT_NOTED(&run, LATE);
        CHECK_TEXT(model_log_values("target=other source=task-clock", "inherit"), "1");
    }

    struct recorded reading = record_as_user("skylake", "{cycles,instructions}:S", LINUX_6_1);
    CHECK_NOTED(&reading, LATE);
}

static void limit_descriptors(void)
{
    rlim_t limit = 160 + 8 * g_get_num_processors();

    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit});
}

/* So few descriptors call for a ring per thread, which such a kernel keeps hardware events from. */
TEST(an_old_kernel_gets_a_ring_per_cpu_for_hardware_events)
{
    struct child *target = child_start(ARGV(built("tests/counters/perf/target"), "threads=30",
                                            "park", "end", "wait=0", "spin=60000000"),
                                       NULL);
    const char *path = scratch("rings.pt");

    child_await_output(target, "waiting 0\n");
    child_send(target, "\n");
    model_start(
        "skylake",
        ARGV("record", "-o", path, "-p", text("%d", target->pid), "-e", "{cycles,instructions}:S"),
        &(struct model_options){LINUX_6_1, .setup = limit_descriptors});
    await_samples(path, "", 10);
    CHECK(model_log_count("target=other meaning=cycles cpu=-1") || g_get_num_processors() == 1);
    CHECK(model_log_count("target=other meaning=cycles cpu=0"));
}

TEST(the_signal_engine_takes_a_hybrid_event_only_if_it_names_its_kind_of_core)
{
    static const struct {
        const char *cpu, *events, *kernel;
        bool follows_thread;
    } rows[] = {
        {"skylake", "{cpu-clock,cycles}", "6.12", true},
        {"apple", "{cycles,instructions}", "6.12", true},
        {"apple", "{cycles,instructions}", "6.5", false},
        {"alderlake", "{cpu-clock,cycles}", "6.12", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct child *recorder = try_to_record(
            (struct recipe){rows[i].cpu, rows[i].events, ARGV("--engine", "signal"),
                            .model.settings = ARGV(text("PMU_MODEL_KERNEL=%s", rows[i].kernel))});
        bool refused = strstr(child_stderr(recorder), "on each of this CPU's kinds of core");

        CHECK_THAT(refused == (!rows[i].follows_thread && g_get_num_processors() > 1),
                   "%s, %s on %s: %s", rows[i].cpu, rows[i].events, rows[i].kernel,
                   child_stderr(recorder));
    }
}

TEST(a_precise_sample_asks_for_its_own_registers)
{
    record_as_user("skylake", "{branch-misses:pp,branches}:S", NULL);
    CHECK_TEXT(model_log_values("target=other meaning=branch-miss", "registers"), "precise");
}

TEST(top_down_slots_count_what_they_name)
{
    static const struct {
        const char *cpu, *event, *meaning;
    } rows[] = {
        {"icelake", "TOPDOWN:BACKEND_BOUND_SLOTS", "backend-bound-slots"},
        {"icelake", "TOPDOWN:SLOTS", "all-slots"},
        {"sapphirerapids", "TOPDOWN:BAD_SPEC_SLOTS", "bad-speculation-slots"},
        {"sapphirerapids", "TOPDOWN:BR_MISPREDICT_SLOTS", "bad-prediction-slots"},
        {"sapphirerapids", "topdown.memory_bound_slots", "memory-bound-slots"},
        {"sapphirerapids", "TOPDOWN:SLOTS_P", "all-slots"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run = record_as_user(rows[i].cpu, rows[i].event, NULL);

        check_all_sampled(&run, 1);
        CHECK_TEXT(model_log_values("target=other pmu=cpu", "meaning"), rows[i].meaning);
    }
}

TEST(a_member_samples_for_a_leader_that_only_counts)
{
    static const struct {
        const char *cpu, *events, *kernel;
    } rows[] = {
        {"icelake", "{slots,cycles,topdown-retiring}:S", ""},
        {"icelake", "{slots,topdown-retiring}", "6.1.0"},
        {"alderlake", "{slots,topdown-retiring,cycles,instructions}", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run =
            record((struct recipe){rows[i].cpu, rows[i].events, .milliseconds = 100,
                                   .model = {ARGV("PMU_MODEL_RATES=all-slots=5,retiring-slots=2",
                                                  text("PMU_MODEL_KERNEL=%s", rows[i].kernel)),
                                             .unprivileged = true}});

        CHECK_TEXT(text_at(json_array_get(metrics_of_kind(&run, "event"), 0), "name"), "cycles");
        CHECK_SAMPLED(&run, "cycles");
        CHECK(figure(&run, "slots", "total") > 0);
        CHECK_NEAR(figure(&run, "topdown-retiring", "total") / figure(&run, "cycles", "total"), 2,
                   0.1);
        CHECK_NEAR(figure(&run, "topdown-retiring", "counted") / figure(&run, "cycles", "counted"),
                   2, 0.1);
        CHECK_CONTAINS(prof_top_output(ARGV("report", run.path)), "compute");
    }
}

TEST(a_share_of_slots_without_its_leader_is_refused)
{
    struct child *refused = try_to_record(
        (struct recipe){"icelake", "{cycles,topdown-retiring}", .model.unprivileged = true});

    CHECK_EQUAL(refused->status, 2);
    CHECK_CONTAINS(child_stderr(refused), "-e '{slots,topdown-retiring}'");
}

TEST(the_auxiliary_event_of_loads_is_no_metric)
{
    struct recorded run = record_as_user("sapphirerapids", "{mem-loads-aux,mem-loads}", NULL);

    check_all_sampled(&run, 1);
    CHECK_TEXT(model_log_values("target=other meaning=load-latency-helper", "frequency"), "0");
    CHECK_TEXT(model_log_values("target=other meaning=slow-load", "leader"), "load-latency-helper");
}

TEST(a_group_of_sets_leaves_the_watchdog_its_counter)
{
    static const struct {
        const char *cpu, *events;
        size_t count;
    } rows[] = {
        {"skylake", "{cycles,cache}", 6},
        {"zen4", "{cycles,cache}", 6},
        {"neoverse", "{cycles,cache,branch}", 8},
        {"alderlake", "{cycles,branch,tlb,cache}", 11},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run = record((struct recipe){rows[i].cpu,
                                                     rows[i].events,
                                                     .milliseconds = 2 * BRIEFLY,
                                                     {CROWDED, .unprivileged = true}});

        check_all_sampled(&run, rows[i].count);
    }
}

TEST(a_full_group_of_the_users_own_is_warned_of)
{
    struct recipe recipe = {"skylake",
                            "{cycles,cache-misses,cache-references,branches,branch-misses}",
                            .milliseconds = 60,
                            {CROWDED, .unprivileged = true}};
    struct recorded crowded = record(recipe);

    CHECK_NOTED(&crowded, "warning: the group of cycles " NEVER_RUNS);
    recipe.model.settings = ARGV("PMU_MODEL_SMT=1");

    struct recorded alone = record(recipe);
    check_all_sampled(&alone, 5);
}

TEST(a_group_that_is_one_too_large_for_arm_is_refused_with_the_reason)
{
    struct child *recorder = try_to_record(
        (struct recipe){"neoverse", "{cycles,r1,r2,r3,r4,r5,r8,r10}", .model.unprivileged = true});

    CHECK_CONTAINS(child_stderr(recorder), "r10 does not fit into the group that cycles leads");
}

/* Level 3 has these take turns. A nanosecond has three branches, and one of each other event. */
TEST(counters_that_take_turns_are_scaled_to_the_whole_time)
{
    for (const char *const *cpu = ARGV("sapphirerapids", "alderlake"); *cpu; cpu++) {
        struct recorded run = record((struct recipe){
            *cpu, "cycles,branch-misses:ppp,branches:ppp", .milliseconds = 300,
            .model.settings = ARGV("PMU_MODEL_RATES=branch=3"), .model.unprivileged = true});
        double cycles = figure(&run, "cycles", "counted");

        CHECK_NEAR(figure(&run, "branches:ppp", "running_share"), 0.5, 0.2);
        CHECK_NEAR(figure(&run, "branches:ppp", "counted") / cycles, 3, 0.1);
        CHECK_NEAR(figure(&run, "branch-misses:ppp", "counted") / cycles, 1, 0.05);
    }
}

static void need_two_kinds_of_core(void)
{
    if (g_get_num_processors() < 2)
        check_skip("a hybrid CPU needs two cores");
}

TEST(a_ratio_is_made_of_counts_from_the_same_kinds_of_core)
{
    need_two_kinds_of_core();

    struct recorded run = record_as_user("alderlake", "cache,cpu_core/L1-dcache-loads/", NULL);
    CHECK_TEXT(text_at(find_metric(&run, "l1d-miss-rate"), "formula"),
               "\"L1-dcache-load-misses\" / \"cpu_core/L1-dcache-loads/\"");
    CHECK(!find_metric(&run, "l1d-mpki"));
}

static void leave_first_core(void)
{
    cpu_set_t allowed;

    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_CLR(0, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/* The target lives on, since the kernel forgets how long an exited thread's event has waited. */
TEST(an_event_of_unused_cores_is_not_blamed_on_the_counters_alone)
{
    need_two_kinds_of_core();

    struct child *target = child_start(ARGV(built("tests/model/alternate"), "100000"),
                                       &(struct child_options){.setup = leave_first_core});
    WAIT_UNTIL(strstr(file_text(text("/proc/%d/status", target->pid)), "Threads:\t2\n"));

    struct child *recorder = model_start(
        "alderlake",
        ARGV("record", "-o", scratch("unused.pt"), "-p", text("%d", target->pid), "-e", "cache"),
        NULL);
    child_await_output(recorder,
                       "L1-dcache-load-misses " NEVER_RUNS ": the program stays on other kinds");
    CHECK(!strstr(child_stderr(recorder), SILENCE));
}

TEST(no_bpf_program_reads_a_stack_on_a_kernel_that_it_could_freeze)
{
    static const struct {
        const char *release, *version;
        bool is_safe;
    } rows[] = {
        {"5.18.19", "#1 SMP", true},
        {"5.19.0-46-generic", "#47-Ubuntu SMP", false},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", false},
        {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", true},
        {"6.3.9", "#1 SMP", false},
        {"6.3.10", "#1 SMP", true},
    };

    need_root();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct model_options kernel = {
            .settings = ARGV(text("PMU_MODEL_KERNEL=%s", rows[i].release),
                             text("PMU_MODEL_KERNEL_VERSION=%s", rows[i].version))};
        struct recorded run = record((struct recipe){"skylake", .model = kernel});

        check_all_sampled(&run, 2);
        CHECK_THAT(!model_log_count("meaning=bpf-output") == !rows[i].is_safe, "%s: BPF is %s",
                   run.title, rows[i].is_safe ? "not used" : "used");
        if (!rows[i].is_safe)
            CHECK_CONTAINS(child_stdout(model_run("skylake", ARGV("doctor"), &kernel)),
                           "freeze the machine");
    }
}
