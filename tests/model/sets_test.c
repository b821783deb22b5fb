/* The default and each set, on every modelled CPU. */
#include "tests/model/recorded.h"
#include "tests/support/confine.h"

/* What an event of that name may count, in the model's words. A level 1 miss may be that of a
 * store, and a load may be a speculative one: no vendor keeps these apart in the same way. */
static const struct {
    const char *names;
    const char *meanings;
} labels[] = {
    {"cycles", "cycles"},
    {"instructions", "instructions"},

    {"cache-misses", "llc-miss"},
    {"cache-references", "llc-access"},
    {"LLC-load-misses ll_cache_miss_rd MEM_LOAD_RETIRED:L3_MISS MEM_LOAD_UOPS_RETIRED:L3_MISS",
     "llc-load-miss"},
    {"ll_cache_rd", "llc-load"},
    {"memory-fills", "llc-load-miss-to-dram"},
    {"l2-cache-misses", "l2-miss"},
    {"l2-cache-references", "l2-access"},
    {"L1-dcache-load-misses l1d-load-misses l1d_cache_refill",
     "l1d-miss l1d-load-miss speculative-l1d-load-miss"},
    {"l1d-misses", "l1d-miss"},
    {"L1-icache-load-misses l1i_cache_refill l1i-misses", "l1i-miss"},
    {"L1-dcache-loads", "load l1d-load"},
    {"l1d_cache l1d-accesses", "l1d-access"},

    {"MEM_INST_RETIRED:ALL_LOADS MEM_UOPS_RETIRED:ALL_LOADS", "load"},
    {"LS_DISPATCH:LD_DISPATCH load-uops", "load speculative-load"},
    {"MEM_INST_RETIRED:ALL_STORES MEM_UOPS_RETIRED:ALL_STORES L1-dcache-stores", "store"},
    {"LS_DISPATCH:STORE_DISPATCH store-uops", "store speculative-store"},
    {"mem_access", "load-or-store"},

    {"branch-misses br_mis_pred_retired", "branch-miss"},
    {"branches br_retired", "branch"},

    {"dTLB-load-misses dtlb_walk dtlb-walks", "dtlb-walk"},
    {"dTLB-loads", "load"},
    {"l1d_tlb dtlb-accesses", "dtlb-access"},
    {"l1-dtlb-misses", "l1-dtlb-miss"},
    {"iTLB-load-misses itlb_walk itlb-walks", "itlb-walk"},
};

/* What the ratios KIND-miss-rate and KIND-mpki may be made of. */
static const struct {
    const char *kind;
    const char *misses;
    const char *accesses;
} ratios[] = {
    {"cache", "llc-miss", "llc-access"},
    {"llc", "llc-load-miss", "llc-load"},
    {"l2", "l2-miss", "l2-access"},
    {"l1d", "l1d-miss l1d-load-miss speculative-l1d-load-miss", "load speculative-load l1d-access"},
    {"l1i", "l1i-miss", "l1i-access"},
    {"load", "llc-load-miss llc-load-miss-to-dram", "load"},
    {"branch", "branch-miss", "branch"},
    {"dtlb", "dtlb-walk", "load dtlb-access"},
    {"l1-dtlb", "l1-dtlb-miss", "load dtlb-access"},
    {"itlb", "itlb-walk", "itlb-access"},
};

static bool is_among(const char *word, const char *words)
{
    return word && strstr(text(" %s ", words), text(" %s ", word));
}

static char **split(const char *words, const char *separator)
{
    return check_defer((GDestroyNotify)g_strfreev, g_strsplit(words, separator, -1));
}

static bool is_true_label(const char *name, const char *meaning)
{
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        if (is_among(name, labels[i].names))
            return is_among(meaning, labels[i].meanings);
    return false;
}

static bool is_said_to_be_missing(const struct recorded *run, const char *name, const char *pmu)
{
    return strstr(run->notes, text("%s is not counted on the cores of %s", name, pmu));
}

/* By the name of each event that @pmu counts. They are opened in the order of the report. */
static GHashTable *meanings_on(const struct recorded *run, const char *pmu)
{
    GHashTable *by_name =
        check_defer((GDestroyNotify)g_hash_table_unref, g_hash_table_new(g_str_hash, g_str_equal));
    char **meaning = split(model_log_values(text("target=other pmu=%s", pmu), "meaning"), " ");
    json_t *events = metrics_of_kind(run, "event"), *event;
    size_t index;

    json_array_foreach(events, index, event)
    {
        const char *name = text_at(event, "name");

        if (g_str_equal(name, "page-faults") || is_said_to_be_missing(run, name, pmu))
            continue;
        REQUIRE_THAT(*meaning, "%s: %s was not opened on %s", run->title, name, pmu);
        CHECK_THAT(is_true_label(name, *meaning), "%s: on %s, %s counts %s", run->title, pmu, name,
                   *meaning);
        g_hash_table_insert(by_name, (char *)name, *meaning++);
    }
    CHECK_THAT(!*meaning, "%s: %s counts %s under no name", run->title, pmu, *meaning);
    return by_name;
}

/* An operand that is NULL is not counted on this kind of core, and then neither may be. */
static bool is_true_ratio(const char *name, const char *dividend, const char *divisor)
{
    if (!dividend && !divisor)
        return true;
    if (g_str_equal(name, "ipc"))
        return is_among(dividend, "instructions") && is_among(divisor, "cycles");
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        bool is_rate = g_str_equal(name, text("%s-miss-rate", ratios[i].kind));

        if (is_rate || g_str_equal(name, text("%s-mpki", ratios[i].kind)))
            return is_among(dividend, ratios[i].misses) &&
                   is_among(divisor, is_rate ? ratios[i].accesses : "instructions");
    }
    return false;
}

static void check_labels_on(const struct recorded *run, const char *pmu)
{
    GHashTable *meanings = meanings_on(run, pmu);
    json_t *derived = metrics_of_kind(run, "derived"), *ratio;
    size_t index;

    json_array_foreach(derived, index, ratio)
    {
        char **parts = split(text_at(ratio, "formula"), "\"");
        REQUIRE(g_strv_length(parts) == 5);

        const char *dividend = g_hash_table_lookup(meanings, parts[1]);
        const char *divisor = g_hash_table_lookup(meanings, parts[3]);
        CHECK_THAT(is_true_ratio(text_at(ratio, "name"), dividend, divisor),
                   "%s: on %s, %s is %s / %s", run->title, pmu, text_at(ratio, "name"),
                   dividend ?: "nothing", divisor ?: "nothing");
    }
}

/* Every modelled CPU has every member of its sets, on one kind of core at least. */
static void check_run(const struct recorded *run, size_t least_members)
{
    json_t *events = metrics_of_kind(run, "event"), *event;
    size_t index;

    CHECK_THAT(json_array_size(events) >= least_members, "%s: only %zu events", run->title,
               json_array_size(events));
    CHECK_NOT_NOTED(run, "without");
    CHECK_NOT_NOTED(run, "stayed at zero");
    CHECK_NOT_NOTED(run, "never runs");
    json_array_foreach(events, index, event) CHECK_SAMPLED(run, text_at(event, "name"));
    for (char **pmu = split(model_log_values("target=other", "pmu"), " "); *pmu; pmu++)
        if (!g_str_equal(*pmu, "none"))
            check_labels_on(run, *pmu);
}

/* The watchdog comes with SMT, which leaves the fewest counters. BPF has no say in what is opened,
 * and loading it would take most of the time. */
static void check_everywhere(const char *events, size_t least_members)
{
    const char *const *crowded = ARGV("PMU_MODEL_WATCHDOG=1", "PMU_MODEL_SMT=1");

    need_root();
    for (const char *const *cpu = MODELLED_CPUS; *cpu; cpu++) {
        for (int variant = 0; variant < 4; variant++) {
            struct recorded run = record((struct recipe){
                *cpu,
                events,
                .model = {variant & 1 ? crowded : NULL, .unprivileged = variant & 2,
                          .setup = refuse_bpf},
            });

            check_run(&run, least_members);
            if (!events)
                CHECK_THAT(find_metric(&run, "ipc"), "%s: no ipc", run.title);
        }
    }
}

TEST(the_default)
{
    check_everywhere(NULL, 2);
}

TEST(the_cache_set)
{
    check_everywhere("cache", 3);
}

TEST(the_branch_set)
{
    check_everywhere("branch", 3);
}

TEST(the_tlb_set)
{
    check_everywhere("tlb", 4);
}

TEST(the_memory_set)
{
    check_everywhere("memory", 4);
}

TEST(the_frontend_set)
{
    for (const char *const *cpu = MODELLED_CPUS; *cpu; cpu++) {
        struct recorded run = record((struct recipe){*cpu, "frontend", .model.unprivileged = true});

        check_run(&run, 3);
    }
}

TEST(a_generic_name_that_misleads_is_explained)
{
    static const struct {
        const char *cpu, *event, *meaning, *explanation;
    } rows[] = {
        {"neoverse", "cache-misses", "l1d-miss", "misses of the level 1 data cache"},
        {"neoverse", "branch-misses", "speculative-branch-miss", "speculative"},
        {"neoverse", "dTLB-load-misses", "l1-dtlb-miss", "misses of the level 1 TLB"},
        {"zen2", "cache-misses", "l2-miss", "misses of the level 2 cache"},
        {"zen4", "dTLB-loads", "l1-dtlb-miss", "misses of the level 1 data TLB"},
        {"zen4", "L1-dcache-loads", "l1d-access", "stores too"},
        {"skylake", "cache-misses", "llc-miss", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run =
            record((struct recipe){rows[i].cpu, rows[i].event, .model.unprivileged = true});

        CHECK(model_log_count(text("target=other meaning=%s", rows[i].meaning)));
        if (rows[i].explanation)
            CHECK_NOTED(&run, text("%s counts %s", rows[i].event, rows[i].explanation));
        else
            CHECK_NOT_NOTED(&run, "on this CPU");
    }
}

TEST(zen_gets_no_miss_rate_from_two_kinds_of_miss)
{
    struct recorded run = record((struct recipe){"zen4", "dTLB-load-misses,dTLB-loads,instructions",
                                                 .model.unprivileged = true});

    CHECK(find_metric(&run, "dtlb-mpki"));
    CHECK(!find_metric(&run, "dtlb-miss-rate"));
}

TEST(a_preset_for_level_3_counts_no_other_level)
{
    record((struct recipe){"neoverse", "PAPI_L3_TCM", .model.unprivileged = true});
    CHECK_TEXT(model_log_values("target=other pmu=armv8_pmuv3_0", "meaning"), "l3-miss");

    struct child *refused =
        try_to_record((struct recipe){"zen4", "PAPI_L3_TCM", .model.unprivileged = true});
    CHECK(refused->status != 0);
    CHECK_CONTAINS(child_stderr(refused), "PAPI_L3_TCM");
}
