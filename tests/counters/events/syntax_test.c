/* Every way of writing an event, and of getting one wrong. */
#include <linux/hw_breakpoint.h>

#include "counters/events/generic.h"
#include "tests/counters/events/made_up.h"

TEST(generic_cache_and_raw_names)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "cycles,cpu-cycles,branch-instructions,ref-cycles"),
               "0:0 0:0 0:4 0:9");
    CHECK_TEXT(encodings_of(machine, "cpu-clock,task-clock,faults,cs,major-faults"),
               "1:0 1:1 1:2 1:3 1:6");
    CHECK_TEXT(encodings_of(machine, "L1-dcache-loads,LLC-store-misses,dTLB-prefetches,l1i-miss"),
               "3:0 3:10102 3:203 3:10001");
    CHECK_TEXT(encodings_of(machine, "branch-misses,branch-load-misses"), "0:5 3:10005");
    CHECK_TEXT(encodings_of(machine, "r01c2,r0x1C2,R20000003c"), "4:1c2 4:1c2 4:20000003c");
    CHECK_CONTAINS(refusal_of(machine, "iTLB-stores"), "unknown event");
}

TEST(generic_events_get_their_names_back)
{
    const struct pt_machine *machine = one_core_machine();

    for (const char *const *name = ARGV("cycles", "page-faults", "LLC-store-misses", "dTLB-loads");
         *name; name++)
        CHECK_TEXT(check_defer(g_free, pt_generic_name(attr_of(machine, *name))), *name);
    CHECK(!pt_generic_name(attr_of(machine, "r3c")));
    CHECK(!pt_generic_name(&(struct perf_event_attr){.type = PERF_TYPE_HW_CACHE, .config = 0xff}));
}

TEST(any_case_and_spacing)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(names_of(machine, " Cycles , PAGE-FAULTS,"), "Cycles PAGE-FAULTS");
    CHECK_TEXT(encodings_of(machine, "CYCLES,llc-LOADS,CPU/EVENT=0X3C/"), "0:0 3:2 4:3c");
    CHECK_TEXT(names_of(machine, "cycles instructions\tcs\r\nfaults\u00a0branches"),
               "cycles instructions cs faults branches");
    CHECK_TEXT(names_of(machine, "{ cycles : u, cs } : k , cpu/ event = 1, umask = 2 / faults"),
               "cycles:u +cs cpu/event=1,umask=2/ faults");
    CHECK(attr_of(machine, "CYCLES:UPP")->exclude_kernel);
    CHECK_EQUAL(attr_of(machine, "CYCLES:UPP")->precise_ip, 2);
}

TEST(modifiers)
{
    const struct pt_machine *machine = one_core_machine();
    const struct perf_event_attr *user = attr_of(machine, "cycles:u");
    const struct perf_event_attr *kernel = attr_of(machine, "cpu/event=1/kppp");
    const struct perf_event_attr *rare = attr_of(machine, "cycles/period=9/:u:kHIDe");

    CHECK(!user->exclude_user && user->exclude_kernel && user->exclude_hv && !user->precise_ip);
    CHECK(kernel->exclude_user && !kernel->exclude_kernel && kernel->precise_ip == 3);
    CHECK(!rare->exclude_user && !rare->exclude_kernel && rare->exclude_guest);
    CHECK(!rare->exclude_host && rare->exclude_idle && rare->pinned && rare->exclusive);
    CHECK(counter_of(machine, "cycles:uk")->levels_named);
    CHECK(counter_of(machine, "cycles:p")->precision_named);
    CHECK(!counter_of(machine, "cycles:P")->precision_named);
    CHECK(!counter_of(machine, "cycles:P")->levels_named);
}

TEST(groups)
{
    const struct pt_machine *machine = one_core_machine();
    const GPtrArray *counters = plan_of(machine, "{cycles,instructions:p}:u,faults")->counters;

    CHECK_TEXT(names_of(machine, "cs,{cycles,instructions},{faults,branches,r1},r2"),
               "cs cycles +instructions faults +branches +r1 r2");
    for (size_t i = 0; i < counters->len; i++)
        CHECK_EQUAL(((struct pt_counter *)counters->pdata[i])->levels_named, i < 2);
}

TEST(rates_and_names)
{
    const struct pt_machine *machine = one_core_machine();

    CHECK_EQUAL(counter_of(machine, "cycles/period=100000/")->period, 100000);
    CHECK_EQUAL(counter_of(machine, "cpu/event=1,freq=99/u")->frequency, 99);
    CHECK_EQUAL(counter_of(machine, "cycles/period=5,freq=99/")->period, 0);
    CHECK_TEXT(names_of(machine, "cycles/period=100000/,cpu/event=1,name='mine'/"),
               "cycles/period=100000/ mine");
}

TEST(breakpoints)
{
    const struct pt_machine *machine = made_up_machine();
    const struct perf_event_attr *write = attr_of(machine, "mem:0x404040/8:w:u");
    const struct perf_event_attr *plain = attr_of(machine, "mem:0000000000404042");

    CHECK(write->type == PERF_TYPE_BREAKPOINT && write->bp_addr == 0x404040 && write->bp_len == 8);
    CHECK(write->bp_type == HW_BREAKPOINT_W && write->exclude_kernel);
    CHECK(plain->bp_addr == 0x404042 && plain->bp_len == 2 && plain->bp_type == HW_BREAKPOINT_RW);
    CHECK_EQUAL(attr_of(machine, "MEM:4096:X")->bp_addr, 4096);
    CHECK_TEXT(names_of(machine, "mem:0x10/4:w/period=100/,mem:0x20/8,faults"),
               "mem:0x10/4:w/period=100/ mem:0x20/8 faults");
    CHECK_EQUAL(counter_of(machine, "mem:0x10/4:w/period=100/")->period, 100);
    CHECK(counter_of(machine, "mem:0x10:w")->gives_data_address);
    CHECK(!counter_of(machine, "mem:0x10:x")->gives_data_address);
}

TEST(pmu_terms_and_aliases)
{
    sysfs_write(DEVICES "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    sysfs_write(DEVICES "cpu/events/mem-loads.scale", "2");
    sysfs_write(DEVICES "cpu/events/open", "event=0x1,umask=?");
    sysfs_write(DEVICES "cpu/format/wide", "config:0-7,32-35");
    sysfs_write(DEVICES "imc/type", "14");
    sysfs_write(DEVICES "imc/cpumask", "0,8");
    const struct pt_machine *machine = one_core_machine();

    CHECK_TEXT(encodings_of(machine, "cpu/event=0x3c,umask=0/"), "4:3c");
    CHECK_TEXT(encodings_of(machine, "cpu/event=0xc2,umask=2,inv,cmask=16/"), "4:108002c2");
    CHECK_TEXT(encodings_of(machine, "cpu/wide=0x28f/,cpu/r1c2/"), "4:20000008f 4:1c2");
    CHECK_TEXT(encodings_of(machine, "mem-loads:p,cpu/ldlat=48,Mem-Loads/"), "4:1cd/3 4:1cd/30");
    CHECK_TEXT(encodings_of(machine, "mem-loads/ldlat=48,period=7/"), "4:1cd/30");
    CHECK_TEXT(encodings_of(machine, "cpu/open,umask=4/,cpu/instructions/"), "4:401 0:1");
    CHECK_TEXT(encodings_of(machine, "imc/config=5,config1=6/"), "14:5/6@0-8");
    CHECK(counter_of(machine, "cpu/mem-loads/")->gives_data_address);
    CHECK_CONTAINS(refusal_of(machine, "cpu/open/"), "in place of the '?' in umask=?");
    CHECK_CONTAINS(refusal_of(machine, "cpu/mem-loads.scale/"), "no term or event");
}

TEST(tracepoints)
{
    const struct pt_machine *machine = made_up_machine();

    CHECK_CONTAINS(refusal_of(machine, "sched:sched_switch"), "tracefs is not mounted; as root");
    sysfs_write("kernel/tracing/events/sched/sched_switch/id", "316");
    sysfs_write("kernel/tracing/events/sched/enable", "0");
    CHECK_TEXT(encodings_of(machine, "sched:sched_switch,SCHED:Sched_Switch:k"), "2:13c 2:13c");
    CHECK_CONTAINS(refusal_of(machine, "sched:sched_swich"), "did you mean sched:sched_switch?");
    sysfs_write("kernel/tracing/events/sched/sched_wakeup/id", "318");
    CHECK_TEXT(names_of(machine, "Sched:*:k"), "sched:sched_switch:k sched:sched_wakeup:k");
    CHECK_CONTAINS(refusal_of(machine, "irq:*"), "unknown event");
    CHECK_CONTAINS(refusal_of(machine, "sched:enable"), "unknown event");
}

TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"", "is empty"},
        {" , ", "is empty"},
        {"{cycles", "'{' without a '}'"},
        {"cycles}", "'}' without a '{'"},
        {"{}", "empty group"},
        {"{cycles,{cs}}", "group inside a group"},
        {"{cycles}:z", "'z' after a group is not a modifier"},
        {"cycles:z", "'z' after cycles is not a modifier"},
        {"cycles:", "after cycles is not a modifier"},
        {"cache:z", "'z' after cache is not a modifier"},
        {"cycles:pppp", "'pppp' after cycles"},
        {":u", "unknown event"},
        {"cpu/event=1/z", "'z' after cpu"},
        {"cpu/event=1", "closing '/'"},
        {"cpu/event=0x100/", "does not fit its 8 bits"},
        {"cpu/event=x/", "'event=x' is not a number"},
        {"cpu/evnt=1/", "no term or event 'evnt'; its terms are cmask, event,"},
        {"cpu/../type/", "is not a modifier"},
        {"gpu/event=1/", "unknown event or PMU 'gpu'"},
        {"cycles/umask=1/", "cycles has no term 'umask=1'"},
        {"cycles/period=0/", "needs a whole number"},
        {"cycles/freq/", "needs a whole number"},
        {"cycles/period=9223372036854775808/", "needs a whole number"},
        {"cycles/name=samples/", "cannot be called 'samples'"},
        {"cycles/name=Calls/", "cannot be called 'Calls'"},
        {"cycles/name=elapsed/", "cannot be called 'elapsed'"},
        {"cache/name=x/", "named twice"},
        {"mem:", "not a number"},
        {"mem:main:w", "not a number"},
        {"mem:0x10:q", "unknown kind of access"},
        {"mem:0x10/3", "that length"},
        {"mem:0x11/4:w", "not a multiple"},
        {"cycles,CYCLES", "CYCLES is named twice"},
        {"{cs,faults},cs", "cs is named twice"},
        {"cs,faults/name=cs/", "cs is named twice"},
        {"tlb,tlb", "tlb is named twice"},
        {"cylces", "unknown event 'cylces'; did you mean cycles?"},
        {"page_faults:u", "did you mean page-faults?"},
        {"PAPI_TOT_CYCLES", "did you mean PAPI_TOT_CYC?"},
        {"qqqqqqqq", "unknown event 'qqqqqqqq'; see them all"},
    };
    const struct pt_machine *machine = one_core_machine();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *refusal = refusal_of(machine, cases[i][0]);

        CHECK_THAT(g_str_has_prefix(refusal, "usage: ") && strstr(refusal, cases[i][1]),
                   "-e '%s' gave: %s", cases[i][0], refusal);
    }
}

TEST(limits)
{
    const struct pt_machine *machine = one_core_machine();
    const char *list = "r0";

    for (int i = 1; i < 256; i++)
        list = text("%s,r%x", list, i);
    CHECK_EQUAL(plan_of(machine, list)->counters->len, 256);
    CHECK_CONTAINS(refusal_of(machine, text("%s,cs", list)), "more than 256 entries");
    CHECK_CONTAINS(refusal_of(machine, text("%01025d", 0)), "more than 1024 bytes");
}
