/* CPUs with two kinds of core, each with a PMU of its own. */
#include <errno.h>

#include "tests/counters/events/made_up.h"

#define ATOM 10

static struct pt_machine *alder_lake(void)
{
    sysfs_add_core("cpu_core", PERF_TYPE_RAW, "0-11");
    sysfs_add_core("cpu_atom", ATOM, "12-19");
    sysfs_write(DEVICES "cpu_core/events/mem-stores", "event=0xcd,umask=0x2");
    sysfs_write(DEVICES "cpu_atom/events/mem-stores", "event=0xd0,umask=0x6");
    sysfs_write(DEVICES "cpu_core/events/slots", "event=0x00,umask=0x4");
    return made_up_machine();
}

TEST(each_kind_of_core_gets_an_encoding)
{
    const struct pt_machine *machine = alder_lake();

    CHECK_TEXT(names_of(machine, NULL), "cycles instructions");
    CHECK_TEXT(encodings_of(machine, NULL),
               "0:a00000000@12-19 0:400000000@0-11 0:a00000001@12-19 0:400000001@0-11");
    CHECK_TEXT(encodings_of(machine, "LLC-load-misses"), "3:a00010002@12-19 3:400010002@0-11");
    CHECK_TEXT(encodings_of(machine, "r3c"), "10:3c@12-19 4:3c@0-11");
    CHECK_TEXT(encodings_of(machine, "cpu/event=0xc0/"), "10:c0@12-19 4:c0@0-11");
    CHECK_TEXT(encodings_of(machine, "mem-stores"), "10:6d0@12-19 4:2cd@0-11");
    CHECK_TEXT(encodings_of(machine, "page-faults"), "1:2");
    CHECK_TEXT(notes_of(machine, "cycles,mem-stores,page-faults"), "");
}

TEST(modifiers_reach_every_kind)
{
    const GArray *encodings = counter_of(alder_lake(), "cycles:u")->encodings;

    REQUIRE(encodings->len == 2);
    CHECK(g_array_index(encodings, struct pt_encoding, 0).attr.exclude_kernel);
    CHECK(g_array_index(encodings, struct pt_encoding, 1).attr.exclude_kernel);
}

static int atom_lacks_cache_events(const struct pt_encoding *encoding)
{
    return encoding->attr.type == PERF_TYPE_HW_CACHE && encoding->attr.config >> 32 == ATOM ? ENOENT
                                                                                            : 0;
}

TEST(an_event_of_one_kind_alone_says_so)
{
    struct pt_machine *machine = alder_lake();

    machine->try_open = atom_lacks_cache_events;
    CHECK_TEXT(encodings_of(machine, "slots,LLC-loads,cpu_atom/cycles/"),
               "4:400@0-11 3:400000002@0-11 0:a00000000@12-19");
    CHECK_TEXT(notes_of(machine, "slots"),
               "slots is not counted on the cores of cpu_atom, so work done there is missed");
    CHECK_CONTAINS(notes_of(machine, "LLC-loads"), "cores of cpu_atom");
}

TEST(presets_fall_back_to_generic_events)
{
    const struct pt_machine *machine = alder_lake();

    CHECK_TEXT(encodings_of(machine, "PAPI_BR_MSP"), "0:a00000005@12-19 0:400000005@0-11");
    CHECK_CONTAINS(notes_of(machine, "PAPI_BR_MSP"), "generic event branch-misses");
}

static int refuses_pmu_in_config(const struct pt_encoding *encoding)
{
    return encoding->attr.config >> 32 ? ENOENT : 0;
}

TEST(an_older_arm_kernel_goes_by_the_cpu)
{
    sysfs_add_core("armv8_cortex_a55", 8, "0-3");
    sysfs_add_core("armv8_cortex_a76", 9, "4-5,6-7");
    struct pt_machine *machine = made_up_machine();

    machine->try_open = refuses_pmu_in_config;
    CHECK_TEXT(encodings_of(machine, "instructions,r11"), "0:1@0-3 0:1@4-7 8:11@0-3 9:11@4-7");
}

TEST(a_kind_that_is_offline_is_left_out)
{
    sysfs_add_core("cpu_core", PERF_TYPE_RAW, "0-11");
    sysfs_add_core("cpu_atom", ATOM, "");
    CHECK_TEXT(encodings_of(made_up_machine(), "cycles"), "0:0");
}
