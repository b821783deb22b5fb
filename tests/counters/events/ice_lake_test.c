/* The numbers are those of Intel's event tables for Ice Lake servers. */
#include "tests/counters/events/made_up.h"

FORCE_CPU("icx")

TEST(native_events)
{
    CHECK_TEXT(encodings_of(one_core_machine(),
                            "INST_RETIRED:ANY_P,MEM_LOAD_RETIRED:L3_MISS,TOPDOWN:SLOTS_P"),
               "4:c0 4:20d1 4:1a4");
}

TEST(presets)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "PAPI_TOT_CYC,PAPI_TOT_INS,PAPI_L1_DCM"), "4:3c 4:c0 4:151");
    CHECK_CONTAINS(formulas_text(plan_of(machine, "PAPI_SP_OPS")->formulas), "* 16)");
    CHECK_TEXT(notes_of(machine, "PAPI_TOT_CYC,PAPI_SP_OPS"), "");
}

TEST(the_memory_set_has_a_miss_rate)
{
    CHECK_CONTAINS(
        formulas_text(plan_of(one_core_machine(), "memory")->formulas),
        "load-miss-rate = \"MEM_LOAD_RETIRED:L3_MISS\" / \"MEM_INST_RETIRED:ALL_LOADS\"");
}
