/* The numbers are those of Intel's event tables for Skylake. */
#include "counters/events/catalog.h"
#include "tests/counters/events/made_up.h"

FORCE_CPU("skl")

TEST(native_events)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "INST_RETIRED:ANY_P,mem_load_retired.l3_miss"), "4:c0 4:20d1");
    CHECK_TEXT(encodings_of(machine, "skl::UOPS_ISSUED:ANY:c=1:i"), "4:180010e");
    CHECK_TEXT(encodings_of(machine, "MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=16"), "4:1cd/10");
    CHECK(counter_of(machine, "MEM_LOAD_RETIRED:L3_MISS")->gives_data_address);
    CHECK(counter_of(machine, "CPU_CLK_UNHALTED:THREAD_P")->tracks_time);
    CHECK(!counter_of(machine, "INST_RETIRED:ANY_P")->tracks_time);
}

TEST(native_events_take_both_kinds_of_modifier)
{
    const struct pt_machine *machine = one_core_machine();
    const struct perf_event_attr *perfs = attr_of(machine, "MEM_LOAD_RETIRED:L3_MISS:upp");
    const char *libpfms = "MEM_LOAD_RETIRED:L3_MISS:u=1:precise=2:period=100";

    CHECK(perfs->config == 0x20d1 && perfs->exclude_kernel && perfs->precise_ip == 2);
    CHECK(attr_of(machine, libpfms)->exclude_kernel && !attr_of(machine, libpfms)->sample_period);
    CHECK(counter_of(machine, libpfms)->levels_named);
    CHECK(counter_of(machine, libpfms)->precision_named);
    CHECK_EQUAL(counter_of(machine, libpfms)->period, 100);
    CHECK_EQUAL(counter_of(machine, "INST_RETIRED:ANY_P/freq=50/")->frequency, 50);
    /* To libpfm4 this letter detects edges; it must not also claim the whole PMU. */
    CHECK(!attr_of(machine, "UOPS_ISSUED:ANY:c=1:e")->exclusive);
}

TEST(perfs_letters_do_not_take_libpfms_along)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "UOPS_ISSUED:ANY:c=1:e:p"), "4:104010e");
    CHECK_TEXT(encodings_of(machine, "{UOPS_ISSUED:ANY:c=1:e}:uk"), "4:104010e");
    CHECK(!attr_of(machine, "UOPS_ISSUED:ANY:c=1:e:p")->exclusive);
    CHECK(attr_of(machine, "UOPS_ISSUED:ANY:c=1:e:pe")->exclusive);
}

TEST(wrong_native_events)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_CONTAINS(refusal_of(machine, "MEM_LOAD_RETIRED"), "prof-top list MEM_LOAD_RETIRED");
    CHECK_CONTAINS(refusal_of(machine, "MEM_LOAD_RETIRED:L9"), "usage: libpfm4 cannot encode");
    CHECK_CONTAINS(refusal_of(machine, "INST_RETIRD:ANY_P"), "did you mean INST_RETIRED:ANY_P?");
    CHECK_CONTAINS(refusal_of(machine, "RETIRED_SSE_AVX_FLOPS"), "failure: this CPU has no event");
}

TEST(presets)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(names_of(machine, "{papi_tot_cyc,PAPI_TOT_INS}"), "papi_tot_cyc +PAPI_TOT_INS");
    CHECK_TEXT(encodings_of(machine, "PAPI_TOT_CYC,PAPI_L1_DCM:u"), "4:3c 4:151");
    CHECK_TEXT(formulas_text(plan_of(machine, "PAPI_TOT_CYC,PAPI_TOT_INS")->formulas),
               "ipc = \"PAPI_TOT_INS\" / \"PAPI_TOT_CYC\"");
    CHECK_TEXT(notes_of(machine, "PAPI_TOT_CYC"), "");
    CHECK(attr_of(machine, "PAPI_L1_DCM:u")->exclude_kernel);
    CHECK_CONTAINS(refusal_of(machine, "PAPI_FMA_INS"), "failure: PAPI does not define");
}

TEST(derived_presets)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "PAPI_BR_TKN,PAPI_BR_PRC"), "4:1c4 4:10c4 4:1c5");
    CHECK_TEXT(formulas_text(plan_of(machine, "PAPI_BR_TKN:u")->formulas),
               "PAPI_BR_TKN:u = (\"BR_INST_RETIRED:CONDITIONAL:u\" - "
               "\"BR_INST_RETIRED:NOT_TAKEN:u\")");
    CHECK_TEXT(encodings_of(machine, "PAPI_DP_OPS"), "4:1c7 4:4c7 4:10c7 4:40c7");
    CHECK_CONTAINS(formulas_text(plan_of(machine, "PAPI_DP_OPS")->formulas),
                   "+ (\"FP_ARITH:256B_PACKED_DOUBLE\" * 4))");
    CHECK_CONTAINS(refusal_of(machine, "PAPI_DP_OPS/name=x/"), "takes no name=");
}

TEST(derived_presets_share_only_what_counts_the_same_code)
{
    const struct pt_machine *machine = one_core_machine();
    const char *both = "{BR_INST_RETIRED:NOT_TAKEN,PAPI_BR_TKN}:u";

    CHECK_CONTAINS(refusal_of(machine, "{BR_INST_RETIRED:NOT_TAKEN}:u,PAPI_BR_TKN"),
                   "usage: PAPI_BR_TKN needs BR_INST_RETIRED:NOT_TAKEN, but");
    CHECK_TEXT(formulas_text(plan_of(machine, both)->formulas),
               "PAPI_BR_TKN = (\"BR_INST_RETIRED:CONDITIONAL:u\" - \"BR_INST_RETIRED:NOT_TAKEN\")");
}

TEST(letters_from_a_preset_are_perfs)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "PAPI_TOT_CYC:I,PAPI_BR_TKN:I"), "4:3c 4:1c4 4:10c4");
    CHECK(attr_of(machine, "PAPI_TOT_CYC:I")->exclude_idle);
    CHECK(attr_of(machine, "PAPI_BR_TKN:I")->exclude_idle);
}

TEST(the_memory_set_is_precise_loads_and_stores)
{
    CHECK_TEXT(encodings_of(one_core_machine(), "memory"), "4:20d1 4:81d0 4:82d0 1:2 0:1");
}

TEST(every_listed_native_event_encodes)
{
    g_autoptr(GPtrArray) rows = pt_catalog_search(one_core_machine(), NULL);
    size_t natives = 0, presets = 0;

    for (size_t i = 0; i < rows->len; i++) {
        const struct pt_catalog_row *row = rows->pdata[i];

        presets += row->works && g_str_equal(row->kind, "preset");
        if (g_str_equal(row->kind, "native"))
            natives += CHECK_THAT(row->works, "%s: %s", row->name, row->reason);
    }
    CHECK_THAT(natives > 400 && presets > 50, "%zu native events, %zu presets", natives, presets);
}
