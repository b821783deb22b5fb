/* The events and formulas are those that the vendors publish, as in Linux's tools/perf/pmu-events.
 * Every event takes its own samples, so that even a brief function gets its own shares. */
#include "counters/events/topdown_set.h"

#include "counters/events/family.h"
#include "counters/events/formulas.h"
#include "src/base/topdown_shares.h"
#include "src/os/cpus.h"
#include "src/os/sysfs.h"

#define ZEN_4_FAMILY 0x19
#define ZEN_5_FAMILY 0x1a
#define NEOVERSE_V1 0xd40
#define NEOVERSE_N2 0xd49
#define NEOVERSE_V2 0xd4f
#define NEOVERSE_V3 0xd84
#define NEOVERSE_N3 0xd8e

enum {
    LEADS = 1,
    RARE = 2,
};

static struct pt_topdown_member *add_event(struct pt_topdown_set *set, const char *name,
                                           const char *event, unsigned flags)
{
    struct pt_topdown_member member = {name, event, .leads = flags & LEADS,
                                       .may_stay_zero = flags & RARE};

    g_array_append_val(set->members, member);
    return &g_array_index(set->members, struct pt_topdown_member, set->members->len - 1);
}

static void G_GNUC_PRINTF(3, 4)
    add_formula(struct pt_topdown_set *set, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_ptr_array_add(set->formulas, pt_formula_create(g_strdup(name), g_strdup_vprintf(format, args),
                                                     PT_UNIT_PERCENT));
    va_end(args);
}

/* In the shares of one CPU, this stands for its count of all slots. */
#define SLOTS "@"

static void define_slots(struct pt_topdown_set *set, const char *slots)
{
    for (guint i = 0; i < set->formulas->len; i++)
        pt_formula_replace(set->formulas->pdata[i], SLOTS, slots);
}

/* Estimates can overshoot, so each share gets at most what the earlier ones leave. The last of
 * the four gets the rest. */
static void add_level_1(struct pt_topdown_set *set, const char *retiring, const char *frontend,
                        enum pt_topdown_share third, const char *of_third)
{
    const char *rest = "1 - \"retiring\" - \"frontend-bound\"";

    add_formula(set, "retiring", "min(1, %s)", retiring);
    add_formula(set, "frontend-bound", "min(1 - \"retiring\", %s)", frontend);
    add_formula(set, pt_topdown_names[third], "min(%s, %s)", rest, of_third);
    add_formula(set,
                pt_topdown_names[third == PT_TOPDOWN_BACKEND ? PT_TOPDOWN_BAD_SPECULATION
                                                             : PT_TOPDOWN_BACKEND],
                "%s - \"%s\"", rest, pt_topdown_names[third]);
}

static void add_level_1_of_slots(struct pt_topdown_set *set)
{
    add_level_1(set, "\"retiring-slots\" / " SLOTS, "\"frontend-slots\" / " SLOTS,
                PT_TOPDOWN_BACKEND, "\"backend-slots\" / " SLOTS);
}

/* Gives the first part of @whole so many @slots, and the second the rest. */
static void split_by_slots(struct pt_topdown_set *set, enum pt_topdown_share whole,
                           const char *slots)
{
    const char *const *parts = &pt_topdown_names[PT_TOPDOWN_FIRST_PART(whole)];

    add_formula(set, parts[0], "min(\"%s\", %s / " SLOTS ")", pt_topdown_names[whole], slots);
    add_formula(set, parts[1], "\"%s\" - \"%s\"", pt_topdown_names[whole], parts[0]);
}

static void split_by_ratio(struct pt_topdown_set *set, enum pt_topdown_share whole,
                           const char *ratio)
{
    const char *const *parts = &pt_topdown_names[PT_TOPDOWN_FIRST_PART(whole)];

    add_formula(set, parts[0], "\"%s\" * min(1, %s)", pt_topdown_names[whole], ratio);
    add_formula(set, parts[1], "\"%s\" * max(0, 1 - %s)", pt_topdown_names[whole], ratio);
}

static void split_frontend(struct pt_topdown_set *set, const char *event, int width)
{
    g_autofree char *slots = g_strdup_printf("%d * \"fetch-stall-cycles\"", width);

    add_event(set, "fetch-stall-cycles", event, RARE);
    split_by_slots(set, PT_TOPDOWN_FRONTEND, slots);
}

static void split_bad_speculation(struct pt_topdown_set *set, const char *clears)
{
    add_event(set, "mispredictions", "branch-misses", RARE);
    add_event(set, "pipeline-clears", clears, RARE);
    split_by_ratio(set, PT_TOPDOWN_BAD_SPECULATION,
                   "\"mispredictions\" / (\"mispredictions\" + \"pipeline-clears\")");
}

static bool has_alias(const struct pt_pmu *core, const char *name)
{
    g_autofree char *folder = g_build_filename(core->folder, "events", NULL);
    g_autofree char *path = pt_sysfs_find(folder, name);

    return path;
}

static guint cores_with_alias(const struct pt_machine *machine, const char *name)
{
    guint count = 0;

    for (guint i = 0; i < machine->cores->len; i++)
        count += has_alias(machine->cores->pdata[i], name);
    return count;
}

static bool has_smt(const struct pt_machine *machine)
{
    g_autofree char *active = pt_sysfs_read(machine->sysfs, "devices/system/cpu/smt/active");

    return !g_strcmp0(active, "1");
}

/* Takes @text over. 0 if it is no number. */
static uint64_t number_in(char *text)
{
    g_autofree char *owned = text;
    uint64_t number;

    return owned && pt_parse_number(owned, &number) ? number : 0;
}

/* Skylake and Ice Lake, whose events here differ only in @store_stalls. */
static void split_intel_stalls(struct pt_topdown_set *set, const char *store_stalls)
{
    add_event(set, "stall-cycles", "r40004a3", LEADS | RARE);
    add_event(set, "load-stall-cycles", "r140014a3", RARE);
    add_event(set, "store-stall-cycles", store_stalls, RARE);
    add_event(set, "one-port-cycles", "r2a6", RARE);
    add_event(set, "two-port-cycles", "r4a6", LEADS | RARE);
    split_by_ratio(set, PT_TOPDOWN_BACKEND,
                   "(\"load-stall-cycles\" + \"store-stall-cycles\") / (\"stall-cycles\" + "
                   "\"store-stall-cycles\" + \"one-port-cycles\" + \"retiring\" * "
                   "\"two-port-cycles\")");
    split_bad_speculation(set, "r10401c3");
}

/* Haswell to Skylake. A thread has four slots a cycle, but two while its sibling runs. */
static void choose_four_wide(struct pt_topdown_set *set, bool smt, bool is_skylake)
{
    add_event(set, "retiring-slots", "r2c2", 0);
    add_event(set, "issued-slots", "r10e", 0);
    add_event(set, "frontend-slots", "r19c", 0);
    add_event(set, "recovery-cycles", is_skylake ? "r10d" : "r100030d", LEADS | RARE);
    if (smt) {
        add_event(set, "clock-ticks", "r13c", 0);
        add_event(set, "unshared-ticks", "r23c", RARE);
    }
    add_level_1(set, "\"retiring-slots\" / " SLOTS, "\"frontend-slots\" / " SLOTS,
                PT_TOPDOWN_BAD_SPECULATION,
                "max(0, (\"issued-slots\" - \"retiring-slots\") / " SLOTS
                " + \"recovery-cycles\" / \"cycles\")");
    if (is_skylake) {
        split_frontend(set, "r400019c", 4);
        split_intel_stalls(set, "r40a6");
    }
    define_slots(set, smt ? "(2 * \"cycles\" * (\"clock-ticks\" + \"unshared-ticks\") / "
                            "\"clock-ticks\")"
                          : "(4 * \"cycles\")");
}

/* The big cores from Ice Lake on. */
static void choose_slot_events(struct pt_topdown_set *set, const char *generation)
{
    add_event(set, "pipeline-slots", "r1a4", 0);
    add_event(set, "retiring-slots", "r2c2", 0);
    add_event(set, "frontend-slots", "r19c", 0);
    add_event(set, "backend-slots", "r2a4", 0);
    add_level_1_of_slots(set);
    if (g_str_equal(generation, "icelake")) {
        split_intel_stalls(set, "r20040a6");
        split_frontend(set, "r500019c", 5);
    } else if (g_str_equal(generation, "sapphire_rapids") ||
               g_str_equal(generation, "granite_rapids")) {
        add_event(set, "heavy-slots", "r1c2", LEADS | RARE);
        split_by_slots(set, PT_TOPDOWN_RETIRING, "\"heavy-slots\"");
        add_event(set, "mispredict-slots", "r8a4", RARE);
        split_by_slots(set, PT_TOPDOWN_BAD_SPECULATION, "\"mispredict-slots\"");
        split_frontend(set, "r600019c", 6);
        add_event(set, "memory-slots", "r10a4", RARE);
        split_by_slots(set, PT_TOPDOWN_BACKEND, "\"memory-slots\"");
    }
    define_slots(set, "\"pipeline-slots\"");
}

/* Small cores count the four shares as ordinary events, and have no count of all slots. More of
 * level 2 would make the big cores alone take turns, and so tilt the sums of both kinds. */
static void choose_with_small_cores(const struct pt_machine *machine, struct pt_topdown_set *set)
{
    add_event(set, "retiring-slots", "topdown-retiring", 0)->big_core_code = 0x2c2;
    add_event(set, "speculation-slots", "topdown-bad-spec", RARE)->big_core_code = 0x4a4;
    add_event(set, "frontend-slots", "topdown-fe-bound", 0)->big_core_code = 0x19c;
    add_event(set, "backend-slots", "topdown-be-bound", 0)->big_core_code = 0x2a4;
    add_level_1_of_slots(set);
    define_slots(set, "(\"retiring-slots\" + \"speculation-slots\" + \"frontend-slots\" + "
                      "\"backend-slots\")");
    if (!cores_with_alias(machine, "topdown-mem-bound"))
        return;
    add_event(set, "big-backend-slots", "topdown-mem-bound", LEADS)->big_core_code = 0x2a4;
    add_event(set, "big-memory-slots", "topdown-mem-bound", RARE)->big_core_code = 0x10a4;
    split_by_ratio(set, PT_TOPDOWN_BACKEND, "\"big-memory-slots\" / \"big-backend-slots\"");
    set->note = "memory-bound and core-bound split the back end as it was on the big cores";
}

static bool choose_intel(const struct pt_machine *machine, struct pt_topdown_set *set)
{
    const struct pt_pmu *core = machine->cores->pdata[0];
    g_autofree char *generation = pt_sysfs_read(core->folder, "caps/pmu_name") ?: g_strdup("");
    bool is_skylake = g_str_equal(generation, "skylake");

    if (is_skylake || g_str_equal(generation, "haswell") || g_str_equal(generation, "broadwell"))
        choose_four_wide(set, has_smt(machine), is_skylake);
    /* A hypervisor hides slots, but not the events that are taken here. */
    else if (!pt_machine_is_hybrid(machine) &&
             (has_alias(core, "slots") || g_str_equal(generation, "icelake") ||
              g_str_has_suffix(generation, "_rapids")))
        choose_slot_events(set, generation);
    else if (cores_with_alias(machine, "topdown-be-bound") == machine->cores->len)
        choose_with_small_cores(machine, set);
    else
        return false;
    return true;
}

/* The slots that went to a sibling are left out, as on Intel's CPUs. */
static bool choose_zen(const struct pt_machine *machine, struct pt_topdown_set *set)
{
    uint64_t family = number_in(pt_cpuinfo_value(machine->cpuinfo, "cpu family"));
    uint64_t series = number_in(pt_cpuinfo_value(machine->cpuinfo, "model")) >> 4;
    bool is_zen_3 = series == 0 || series == 2 || series == 4 || series == 5;
    bool is_zen_5 = family == ZEN_5_FAMILY && series < 8 && series != 3 && series != 5;
    const char *own_slots = "(\"issued-slots\" + \"frontend-slots\" + \"backend-slots\")";
    int width = is_zen_5 ? 8 : 6;

    if (!is_zen_5 && (family != ZEN_4_FAMILY || is_zen_3))
        return false;
    add_event(set, "retiring-slots", "rc1", 0);
    add_event(set, "issued-slots", "r7aa", 0);
    add_event(set, "frontend-slots", "r1000001a0", 0);
    add_event(set, "backend-slots", "r100001ea0", 0);
    add_level_1_of_slots(set);
    add_event(set, "incomplete-cycles", "r2d6", LEADS | RARE);
    add_event(set, "incomplete-load-cycles", "ra2d6", RARE);
    split_by_ratio(set, PT_TOPDOWN_BACKEND, "\"incomplete-load-cycles\" / \"incomplete-cycles\"");
    split_frontend(set, is_zen_5 ? "r1080001a0" : "r1060001a0", width);
    add_event(set, "heavy-slots", "r1000000c2", LEADS | RARE);
    split_by_slots(set, PT_TOPDOWN_RETIRING, "\"heavy-slots\"");
    split_bad_speculation(set, is_zen_5 ? "r19f" : "r96");
    if (has_smt(machine))
        add_formula(set, "smt-contention", "max(0, 1 - " SLOTS " / (%d * \"cycles\"))", width);
    define_slots(set, own_slots);
    return true;
}

/* Of stalled slots, less @cycles for each of @flushes: those belong to bad speculation. */
static char *arm_stall_share(const char *stalled, int cycles, const char *flushes)
{
    return cycles ? g_strdup_printf("max(0, %s / " SLOTS " - %d * \"%s\" / \"cycles\")", stalled,
                                    cycles, flushes)
                  : g_strdup_printf("max(0, %s / " SLOTS ")", stalled);
}

static bool choose_arm(const struct pt_machine *machine, struct pt_topdown_set *set)
{
    static const char *const events[] = {"op_retired", "op_spec", "stall_slot",
                                         "stall_slot_frontend", "stall_slot_backend"};
    const struct pt_pmu *core = machine->cores->pdata[0];
    uint64_t width = number_in(pt_sysfs_read(core->folder, "caps/slots"));
    uint64_t part = number_in(pt_cpuinfo_value(machine->cpuinfo, "CPU part"));
    bool is_second = part == NEOVERSE_N2 || part == NEOVERSE_V2;
    bool is_third = part == NEOVERSE_N3 || part == NEOVERSE_V3;
    /* Before r0p3, N2 counts one stalled slot too many in each cycle. */
    bool overcounts = part == NEOVERSE_N2 &&
                      !number_in(pt_cpuinfo_value(machine->cpuinfo, "CPU variant")) &&
                      number_in(pt_cpuinfo_value(machine->cpuinfo, "CPU revision")) < 3;
    int frontend_cycles = part == NEOVERSE_V1 ? 4 : is_second || is_third;
    const char *flushes = is_third ? "flush-cycles" : "mispredictions";

    if (!width || pt_machine_is_hybrid(machine))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        if (!has_alias(core, events[i]))
            return false;
        add_event(set, events[i], events[i], 0);
    }
    if (frontend_cycles)
        add_event(set, flushes, is_third ? "r8162" : "r10", LEADS | RARE);

    g_autofree char *retiring =
        g_strdup_printf("\"op_retired\" / \"op_spec\" * max(0, 1 - %s / " SLOTS ")",
                        overcounts ? "(\"stall_slot\" - \"cycles\")" : "\"stall_slot\"");
    g_autofree char *frontend = arm_stall_share(
        overcounts ? "(\"stall_slot_frontend\" - \"cycles\")" : "\"stall_slot_frontend\"",
        frontend_cycles, flushes);
    g_autofree char *backend = arm_stall_share("\"stall_slot_backend\"", 3 * is_second, flushes);
    g_autofree char *slots = g_strdup_printf("(%u * \"cycles\")", (unsigned)width);

    add_level_1(set, retiring, frontend, PT_TOPDOWN_BACKEND, backend);
    define_slots(set, slots);
    return true;
}

static struct pt_error *choose_by_leader(const struct pt_machine *machine,
                                         struct pt_topdown_set *set)
{
    if (machine->family != PT_CPU_INTEL || !cores_with_alias(machine, "slots"))
        return pt_error_advise(
            pt_error_create("cannot count topdown:S: this CPU has no slots counter to lead it"),
            "leave out the S");
    add_event(set, "slots", "slots", LEADS);
    add_event(set, "cycles", "cycles", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(pt_slots_events); i++)
        if (cores_with_alias(machine, pt_slots_events[i]) == machine->cores->len)
            add_event(set, pt_slots_events[i], pt_slots_events[i], RARE);
    return NULL;
}

struct pt_error *pt_topdown_set_choose(const struct pt_machine *machine, bool by_leader,
                                       struct pt_topdown_set *set)
{
    set->members = g_array_new(false, false, sizeof(struct pt_topdown_member));
    set->formulas = g_ptr_array_new_with_free_func(pt_formula_destroy);
    if (!machine->cores->len)
        return pt_no_pmu("topdown");
    if (by_leader)
        return choose_by_leader(machine, set);

    add_event(set, "cycles", "cycles", LEADS);
    if ((machine->family == PT_CPU_INTEL && choose_intel(machine, set)) ||
        (machine->family == PT_CPU_ZEN && choose_zen(machine, set)) ||
        (machine->family == PT_CPU_ARM && choose_arm(machine, set)))
        return NULL;
    return pt_error_advise(
        pt_error_create("cannot count topdown: this CPU has no known events for its pipeline's "
                        "slots"),
        "the nearest is -e cycles,cache,branch: a low ipc shows the stalls, and misses their "
        "cause");
}

void pt_topdown_set_clear(struct pt_topdown_set *set)
{
    g_clear_pointer(&set->members, g_array_unref);
    g_clear_pointer(&set->formulas, g_ptr_array_unref);
}
