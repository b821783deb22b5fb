/* The numbers are those of AMD's event tables for Zen 4, for which PAPI 7.0 has no presets. */
#include "tests/counters/events/made_up.h"

FORCE_CPU("amd64_fam19h_zen4")

static struct pt_machine *zen_machine(void)
{
    sysfs_write("../proc/cpuinfo", "vendor_id\t: AuthenticAMD\ncpu family\t: 25\n");
    return one_core_machine();
}

TEST(native_events)
{
    const struct pt_machine *machine = zen_machine();

    CHECK_TEXT(encodings_of(machine, "RETIRED_INSTRUCTIONS,cycles_not_in_halt:u"), "4:c0 4:76");
    /* This event's number, 0x18e, is split across the register. */
    CHECK_TEXT(encodings_of(machine, "IC_TAG_HIT_MISS:IC_MISS"), "4:10000188e");
}

TEST(the_host_is_not_the_hypervisor)
{
    const struct perf_event_attr *attr = attr_of(zen_machine(), "RETIRED_INSTRUCTIONS:H");

    CHECK(attr->exclude_guest && !attr->exclude_host && !attr->exclude_user &&
          !attr->exclude_kernel);
}

TEST(letters_from_a_group_or_a_set_are_perfs)
{
    const struct pt_machine *machine = zen_machine();
    const struct pt_counter *loads = plan_of(machine, "memory:I")->counters->pdata[1];

    CHECK_TEXT(encodings_of(machine, "{RETIRED_INSTRUCTIONS,cycles}:e"), "4:c0 0:0");
    CHECK(attr_of(machine, "{RETIRED_INSTRUCTIONS,cycles}:e")->exclusive);
    CHECK_TEXT(encodings_of(machine, "{RETIRED_INSTRUCTIONS:e}:e"), "4:400c0");
    CHECK(attr_of(machine, "{RETIRED_INSTRUCTIONS:e}:e")->exclusive);
    CHECK_TEXT(encodings_of(machine, "memory:I"), encodings_of(machine, "memory"));
    CHECK_TEXT(loads->name, "LS_DISPATCH:LD_DISPATCH:I");
    CHECK(g_array_index(loads->encodings, struct pt_encoding, 0).attr.exclude_idle);
}

TEST(presets_fall_back_and_say_so)
{
    const struct pt_machine *machine = zen_machine();

    if (attr_of(machine, "PAPI_TOT_CYC")->type == PERF_TYPE_RAW)
        check_skip("this PAPI has presets for Zen 4");
    CHECK_TEXT(names_of(machine, "PAPI_TOT_CYC,PAPI_L1_DCM:u"), "PAPI_TOT_CYC PAPI_L1_DCM:u");
    CHECK_TEXT(encodings_of(machine, "PAPI_TOT_CYC,PAPI_L1_DCM:u"), "0:0 3:10000");
    CHECK_TEXT(notes_of(machine, "PAPI_TOT_CYC"), "PAPI has no presets for this CPU: PAPI_TOT_CYC "
                                                  "counts the kernel's generic event cycles");
    CHECK(counter_of(machine, "PAPI_TOT_CYC")->tracks_time);
    CHECK_CONTAINS(refusal_of(machine, "PAPI_DP_OPS"), "failure: PAPI does not define");
}

TEST(the_memory_set_uses_amds_events)
{
    CHECK_CONTAINS(names_of(zen_machine(), "memory"),
                   "memory-fills LS_DISPATCH:LD_DISPATCH LS_DISPATCH:STORE_DISPATCH page-faults");
}
