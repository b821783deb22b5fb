/* What is chosen for the user: the default, sets, and formulas. */
#include <errno.h>

#include "counters/events/formulas.h"
#include "counters/events/preset.h"
#include "counters/events/try_event.h"
#include "tests/counters/events/made_up.h"

static int never_overflows(const struct pt_encoding *encoding)
{
    return ENODATA;
}

static int forbidden(const struct pt_encoding *encoding)
{
    return EACCES;
}

static int only_cycles(const struct pt_encoding *encoding)
{
    return encoding->attr.type == PERF_TYPE_HARDWARE && !encoding->attr.config ? 0 : ENOENT;
}

static int no_cache_events(const struct pt_encoding *encoding)
{
    return encoding->attr.type == PERF_TYPE_HW_CACHE ? ENOENT : 0;
}

TEST(default_is_cycles_with_instructions)
{
    const struct pt_machine *machine = one_core_machine();
    const struct pt_plan *plan = plan_of(machine, NULL);
    const struct pt_counter *cycles = plan->counters->pdata[0];

    CHECK_TEXT(names_of(machine, NULL), "cycles instructions");
    CHECK_TEXT(formulas_text(plan->formulas), "ipc = \"instructions\" / \"cycles\"");
    CHECK(cycles->tracks_time && !cycles->optional && !plan->notes->len);
    CHECK(((struct pt_counter *)plan->counters->pdata[1])->optional);
}

TEST(default_without_a_pmu_is_the_clock_and_says_so)
{
    const struct pt_machine *machine = made_up_machine();

    CHECK_TEXT(names_of(machine, NULL), "cpu-clock");
    CHECK_CONTAINS(notes_of(machine, NULL), "no hardware counters");
    CHECK_EQUAL(counter_of(machine, NULL)->unit, PT_UNIT_NANOSECONDS);
    CHECK(counter_of(machine, NULL)->tracks_time);
}

TEST(default_on_a_faulty_or_forbidden_pmu)
{
    struct pt_machine *machine = one_core_machine();

    machine->try_open = only_cycles;
    CHECK_TEXT(names_of(machine, NULL), "cycles");
    CHECK_CONTAINS(notes_of(machine, NULL), "no ipc");
    machine->try_overflow = never_overflows;
    CHECK_TEXT(names_of(machine, NULL), "cpu-clock");
    CHECK_CONTAINS(notes_of(machine, NULL), "cannot sample");
    machine->try_open = machine->try_overflow = forbidden;
    CHECK_TEXT(notes_of(machine, NULL), "");
    CHECK_TEXT(names_of(machine, "cycles"), "cycles");
}

TEST(the_real_trial_tells_a_source_that_overflows_from_one_that_does_not)
{
    struct pt_encoding clock = {.attr = {.type = PERF_TYPE_SOFTWARE}};
    struct pt_encoding dummy = {
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
    struct pt_encoding absent = {.attr = {.type = PERF_TYPE_SOFTWARE, .config = 9999}};

    if (pt_try_open(&clock))
        check_skip("perf_event_open is not allowed");
    CHECK_EQUAL(pt_try_overflow(&clock), 0);
    CHECK_EQUAL(pt_try_overflow(&dummy), ENODATA);
    CHECK_EQUAL(pt_try_open(&absent), ENOENT);
}

TEST(a_named_event_is_never_swapped)
{
    const struct pt_machine *without = made_up_machine();
    struct pt_machine *poor = one_core_machine();

    for (const char *const *event =
             ARGV("cycles", "cpu/event=1/", "r1", "cache", "PAPI_TOT_CYC", "INST_RETIRED");
         *event; event++) {
        CHECK_CONTAINS(refusal_of(without, *event), "failure: cannot count");
        CHECK_CONTAINS(refusal_of(without, *event), "no hardware counters");
    }
    poor->try_open = only_cycles;
    CHECK_CONTAINS(refusal_of(poor, "cycles,LLC-loads"),
                   "failure: this CPU has no event LLC-loads");
    CHECK_CONTAINS(refusal_of(poor, "tlb"), "failure: this CPU has no event of the set tlb");
}

TEST(sets_bring_their_rates)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(names_of(machine, "Branch:u"), "branch-misses:u branches:u instructions:u");
    CHECK_TEXT(formulas_text(plan_of(machine, "branch")->formulas),
               "branch-miss-rate = \"branch-misses\" / \"branches\"\n"
               "branch-mpki = 1000 * \"branch-misses\" / \"instructions\"");
    CHECK_CONTAINS(formulas_text(plan_of(machine, "cache")->formulas), "cache-miss-rate = ");
    CHECK_CONTAINS(formulas_text(plan_of(machine, "cache")->formulas), "l1d-mpki = ");
    CHECK_CONTAINS(formulas_text(plan_of(machine, "tlb")->formulas), "dtlb-miss-rate = ");
    CHECK_EQUAL(counter_of(machine, "tlb/period=7/")->period, 7);
}

TEST(sets_share_members)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(names_of(machine, "branch,tlb"),
               "branch-misses branches instructions dTLB-load-misses dTLB-loads iTLB-load-misses");
    CHECK_TEXT(names_of(machine, "branch,{cycles,instructions}"),
               "branch-misses branches cycles +instructions");
    CHECK_TEXT(names_of(machine, "cs,{branch}"), "cs branch-misses +branches +instructions");
}

TEST(sets_share_by_the_event_with_its_groups_modifiers)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(names_of(machine, "{branch,instructions}:u"),
               "branch-misses:u +branches:u +instructions");
    CHECK_TEXT(names_of(machine, "{cycles,instructions}:u,branch:u"),
               "cycles +instructions branch-misses:u branches:u");
    CHECK_CONTAINS(formulas_text(plan_of(machine, "{cycles,instructions}:u,branch:u")->formulas),
                   "branch-mpki = 1000 * \"branch-misses:u\" / \"instructions\"");
    CHECK_TEXT(names_of(machine, "{cycles,instructions}:S,branch"),
               "cycles +instructions branch-misses branches");
}

TEST(sets_do_not_share_a_mere_name)
{
    const struct pt_machine *machine = one_core_machine();

    for (const char *const *list =
             ARGV("{cycles,instructions}:u,cache", "cache,{cycles,instructions}:u");
         *list; list++)
        CHECK_CONTAINS(refusal_of(machine, *list),
                       "usage: cache needs instructions, but that name is taken by instructions:u");
    CHECK_CONTAINS(refusal_of(machine, "instructions:H,cache:h"), "is taken by instructions:H");
    CHECK_CONTAINS(refusal_of(machine, "cs/name=instructions/,cache"), "named twice");
    CHECK_TEXT(names_of(machine, "{cycles:u,instructions:u},branch"),
               "cycles:u +instructions:u branch-misses branches instructions");
}

TEST(sets_say_what_they_go_without)
{
    const struct pt_machine *without = made_up_machine();
    struct pt_machine *machine = one_core_machine();

    machine->try_open = no_cache_events;
    CHECK_TEXT(names_of(machine, "cache"), "cache-misses cache-references instructions");
    CHECK_CONTAINS(notes_of(machine, "cache"), "without L1-dcache-load-misses, L1-dcache-loads");
    CHECK_TEXT(names_of(without, "memory"), "page-faults");
    CHECK_CONTAINS(notes_of(without, "memory"), "without cache-misses");
}

static const char *formulas_for(const char *const *names)
{
    g_autoptr(GPtrArray) formulas =
        pt_formulas_for(names, g_strv_length((char **)names), PT_CPU_OTHER);

    return formulas_text(formulas);
}

TEST(formulas_pair_events_that_count_the_same_code)
{
    CHECK_TEXT(formulas_for(ARGV("cycles:uppp", "INSTRUCTIONS/period=9/u", "samples")),
               "ipc = \"INSTRUCTIONS/period=9/u\" / \"cycles:uppp\"");
    CHECK_TEXT(formulas_for(ARGV("cycles:u", "instructions")), "");
    CHECK_TEXT(
        formulas_for(ARGV("cycles:u", "cycles:k", "instructions:u", "instructions:k")),
        "ipc = \"instructions:u\" / \"cycles:u\"\nipc:k = \"instructions:k\" / \"cycles:k\"");
    CHECK_TEXT(
        formulas_for(ARGV("cpu_atom/cycles/", "cpu_core/cycles:ppp/", "cpu_core/instructions/")),
        "ipc = \"cpu_core/instructions/\" / \"cpu_core/cycles:ppp/\"");
    CHECK_TEXT(formulas_for(ARGV("cpu_core/cycles:u/", "cpu_core/instructions/")), "");
    CHECK_TEXT(formulas_for(ARGV("cpu/cpu-cycles,cmask=1/", "instructions")), "");
    CHECK_TEXT(formulas_for(ARGV("PAPI_TOT_CYC", "inst_retired.any", "", "a/b", "\"")),
               "ipc = \"inst_retired.any\" / \"PAPI_TOT_CYC\"");
}

TEST(formulas_see_through_names)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(formulas_text(plan_of(machine, "cycles/name=c/,instructions")->formulas),
               "ipc = \"instructions\" / \"c\"");
    CHECK_TEXT(formulas_text(plan_of(machine, "{cycles}:u,instructions")->formulas), "");
    CHECK_TEXT(formulas_text(plan_of(machine, "cs/name=cycles/,instructions")->formulas), "");
}

TEST(postfix_becomes_infix)
{
    char *const operands[] = {"a", "b:u", NULL};

    CHECK_TEXT(check_defer(g_free, pt_preset_formula("N0|N1|4|*|-|", operands)),
               "(\"a\" - (\"b:u\" * 4))");
    for (const char *const *bad = ARGV("", "N0|+|", "N0|N1|", "N2|", "N0|#|*|"); *bad; bad++)
        CHECK_THAT(!pt_preset_formula(*bad, operands), "%s", *bad);
}
