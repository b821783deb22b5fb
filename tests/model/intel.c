/* Haswell, Skylake, Ice Lake, Sapphire Rapids and Alder Lake. */
#include "tests/model/intel.h"

#include <stddef.h>

/* clang-format off */
#define EVENTS(first, last, counters) {first, last, EVENT_BITS, counters}
#define EVENT(event, counters) EVENTS(event, event, counters)
#define MASKED(code, counters) {code, code, EVENT_AND_MASK_BITS, counters}
#define EXACTLY(code, counters) {code, code, CODE_BITS, counters}
#define WITHOUT_FLAGS(counters) {0, 0, FLAG_BITS, counters}
/* clang-format on */

#define THREE_FIXED (FIXED(0) | FIXED(1) | FIXED(2))
#define FIXED_EVENTS                                                                               \
    EXACTLY(0xc0, FIXED(0) | ALL_GENERAL), EXACTLY(0x3c, FIXED(1) | ALL_GENERAL),                  \
        EXACTLY(0x300, FIXED(2))
#define TOP_DOWN(number) MASKED(0x8000 + 0x100 * (number), METRIC(number))
#define OFFCORE(code)                                                                              \
    CACHE_AS(LL, READ, ACCESS, code, "llc-load"), CACHE_AS(LL, READ, MISS, code, "llc-load-miss"), \
        CACHE_AS(LL, WRITE, ACCESS, code, "llc-store"),                                            \
        CACHE_AS(LL, WRITE, MISS, code, "llc-store-miss")

static const struct model_generic generics[] = {
    HARDWARE(CPU_CYCLES, 0x3c),
    HARDWARE(INSTRUCTIONS, 0xc0),
    HARDWARE(CACHE_REFERENCES, 0x4f2e),
    HARDWARE(CACHE_MISSES, 0x412e),
    HARDWARE(BRANCH_INSTRUCTIONS, 0xc4),
    HARDWARE(BRANCH_MISSES, 0xc5),
    HARDWARE(BUS_CYCLES, 0x13c),
    HARDWARE(REF_CPU_CYCLES, 0x300),
    CACHE(L1D, READ, ACCESS, 0x81d0),
    CACHE(L1D, WRITE, ACCESS, 0x82d0),
    CACHE(DTLB, READ, ACCESS, 0x81d0),
    CACHE(DTLB, WRITE, ACCESS, 0x82d0),
    CACHE(BPU, READ, ACCESS, 0xc4),
    CACHE(BPU, READ, MISS, 0xc5),
    INVALID(L1I, WRITE),
    INVALID(ITLB, WRITE),
    INVALID(ITLB, PREFETCH),
    INVALID(BPU, WRITE),
    INVALID(BPU, PREFETCH),
    {0},
};

static const struct model_code codes[] = {
    {0x3c, "cycles"},
    {0x300, "ref-cycles"},
    {0x13c, "bus-cycles"},
    {0xc0, "instructions"},
    {0x4f2e, "llc-access"},
    {0x412e, "llc-miss"},
    {0xc4, "branch"},
    {0xc5, "branch-miss"},
    {0x81d0, "load"},
    {0x82d0, "store"},
    {0x2d1, "l2-load-hit"},
    {0x4d1, "llc-load-hit"},
    {0},
};

static const struct model_code big_core_codes[] = {
    {0x20003c, "cycles-of-both-threads"},
    {0x1c0, "instructions"},
    {0x4c4, "branch"},
    {0x4c5, "branch-miss"},
    {0x20c4, "taken-branch"},
    {0x20c5, "taken-branch-miss"},
    {0x83d0, "load-or-store"},
    {0x11d0, "dtlb-walk"},
    {0x12d0, "dtlb-store-walk"},
    {0x1d1, "l1d-load-hit"},
    {0x8d1, "l1d-load-miss"},
    {0x10d1, "l2-load-miss"},
    {0x20d1, "llc-load-miss"},
    {0x40d1, "fill-buffer-load-hit"},
    {0x1cd, "slow-load"},
    {0x151, "l1d-miss"},
    {0xe124, "l1d-load-miss"},
    {0xe424, "l1i-miss"},
    {0x2124, "l2-load-miss"},
    {0x3f24, "l2-miss"},
    {0xff24, "l2-access"},
    {0x19c, "frontend-bound-slots"},
    {0x2c2, "retiring-slots"},
    {0x10401c3, "machine-clear"},
    {0},
};

static const struct model_file files[] = {
    {"format/event", "config:0-7", NULL},
    {"format/umask", "config:8-15", NULL},
    {"format/edge", "config:18", NULL},
    {"format/pc", "config:19", NULL},
    {"format/inv", "config:23", NULL},
    {"format/cmask", "config:24-31", NULL},
    {"format/ldlat", "config1:0-15", NULL},
    {"format/offcore_rsp", "config1:0-63", NULL},
    {"caps/max_precise", "3", NULL},
    {"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3", NULL},
    {"events/mem-stores", "event=0xd0,umask=0x82", NULL},
    {0},
};

/* Haswell to Ice Lake */

static const struct model_generic generics_until_icelake[] = {
    CACHE(L1D, READ, MISS, 0x151),
    OFFCORE(0x1b7),
    CACHE_AS(NODE, READ, ACCESS, 0x1b7, "llc-load-miss-to-local-dram"),
    CACHE_AS(NODE, READ, MISS, 0x1b7, "llc-load-miss-to-remote-dram"),
    CACHE_AS(NODE, WRITE, ACCESS, 0x1b7, "llc-store-miss-to-local-dram"),
    CACHE_AS(NODE, WRITE, MISS, 0x1b7, "llc-store-miss-to-remote-dram"),
    {0},
};

static const struct model_code codes_until_icelake[] = {
    {0x1b7, "offcore-response"},
    {0x1bb, "offcore-response"},
    {0x108, "dtlb-walk"},
    {0xe08, "dtlb-walk"},
    {0x149, "dtlb-store-walk"},
    {0xe49, "dtlb-store-walk"},
    {0x185, "itlb-walk"},
    {0xe85, "itlb-walk"},
    {0x2008, "l2-dtlb-hit"},
    {0x2085, "l2-itlb-hit"},
    {0xff89, "speculative-branch-miss"},
    {0x10e, "issued-slots"},
    {0x23c, "bus-cycles-without-sibling"},
    {0x40004a3, "stall-cycles"},
    {0x140014a3, "load-stall-cycles"},
    {0x2a6, "one-port-cycles"},
    {0x4a6, "two-port-cycles"},
    {0},
};

/* Haswell and Skylake */

static const struct model_constraint precise_until_skylake[] = {
    EXACTLY(0x1c0, COUNTER(1)),      EXACTLY(0x108001c0, COUNTER(1)),
    EXACTLY(0x108000c0, GENERAL(4)), EXACTLY(0x108001c2, GENERAL(4)),
    WITHOUT_FLAGS(GENERAL(4)),       {0},
};

static const struct model_constraint pebs_until_skylake[] = {
    EVENTS(0xc0, 0xc2, GENERAL(4)),
    EVENTS(0xc4, 0xc6, GENERAL(4)),
    MASKED(0x4c8, GENERAL(4)),
    MASKED(0x4c9, GENERAL(4)),
    EVENT(0xcd, GENERAL(4)),
    EVENTS(0xd0, 0xd4, GENERAL(4)),
    {0},
};

static const struct model_file files_until_skylake[] = {
    {"format/any", "config:21", NULL},
    {"events/topdown-total-slots", "event=0x3c,umask=0x0", "event=0x3c,umask=0x0,any=1"},
    {"events/topdown-total-slots.scale", "4", "2"},
    {"events/topdown-slots-issued", "event=0xe,umask=0x1", NULL},
    {"events/topdown-slots-retired", "event=0xc2,umask=0x2", NULL},
    {"events/topdown-fetch-bubbles", "event=0x9c,umask=0x1", NULL},
    {"events/topdown-recovery-bubbles.scale", "4", "2"},
    {0},
};

static const struct model_generic haswell_generics[] = {
    CACHE(L1I, READ, MISS, 0x280),   CACHE(DTLB, READ, MISS, 0x108),
    CACHE(DTLB, WRITE, MISS, 0x149), CACHE(ITLB, READ, ACCESS, 0x6085),
    CACHE(ITLB, READ, MISS, 0x185),  {0},
};

static const struct model_code haswell_codes[] = {
    {0x280, "l1i-miss"},
    {0x6008, "l2-dtlb-hit"},
    {0x6085, "l2-itlb-hit"},
    {0x100030d, "recovery-cycles"},
    {0},
};

static const struct model_constraint haswell_constraints[] = {
    FIXED_EVENTS,
    MASKED(0x148, COUNTER(2)),
    MASKED(0x1c0, COUNTER(1)),
    EVENT(0xcd, COUNTER(3)),
    MASKED(0x8a3, COUNTER(2)),
    MASKED(0xca3, COUNTER(2)),
    MASKED(0x4a3, GENERAL(4)),
    EVENTS(0xd0, 0xd3, GENERAL(4)),
    {0},
};

static const struct model_file haswell_files[] = {
    {"caps/pmu_name", "haswell", NULL},
    {"events/topdown-recovery-bubbles", "event=0xd,umask=0x3,cmask=1",
     "event=0xd,umask=0x3,cmask=1,any=1"},
    {0},
};

static const struct model_pmu haswell = {
    .name = "cpu",
    .type = PERF_TYPE_RAW,
    .counters = GENERAL(8) | THREE_FIXED,
    .counters_with_smt = GENERAL(4) | THREE_FIXED,
    .code_mask = CODE_BITS,
    .generics = {haswell_generics, generics_until_icelake, generics},
    .codes = {haswell_codes, codes_until_icelake, big_core_codes, codes},
    .files = {haswell_files, files_until_skylake, files},
    .constraints = haswell_constraints,
    .configure = model_intel_configure,
    .precise_constraints = precise_until_skylake,
    .pebs_events = pebs_until_skylake,
    .shortest_period = 32,
    .corrupts_sibling = true,
};

const struct model_cpu model_haswell = {
    "haswell",
    "hsw",
    {X86_CPUINFO("GenuineIntel", 6, 60, "Intel(R) Core(TM) i7-4770 CPU @ 3.40GHz")},
    {&haswell},
    {16, .has_predictions = true},
};

static const struct model_generic skylake_generics[] = {
    CACHE(L1I, READ, MISS, 0x283),   CACHE(DTLB, READ, MISS, 0xe08),
    CACHE(DTLB, WRITE, MISS, 0xe49), CACHE(ITLB, READ, ACCESS, 0x2085),
    CACHE(ITLB, READ, MISS, 0xe85),  {0},
};

static const struct model_code skylake_codes[] = {
    {0x283, "l1i-miss"},
    {0x10d, "recovery-cycles"},
    {0x100010d, "recovery-cycles"},
    {0x400019c, "fetch-latency-cycles"},
    {0x40a6, "store-stall-cycles"},
    {0},
};

static const struct model_constraint skylake_constraints[] = {
    FIXED_EVENTS,
    MASKED(0x1c0, COUNTER(1)),
    EVENTS(0xd0, 0xd2, GENERAL(4)),
    EVENT(0xcd, GENERAL(4)),
    EVENT(0xc6, GENERAL(4)),
    {0},
};

static const struct model_file skylake_files[] = {
    {"caps/pmu_name", "skylake", NULL},
    {"format/frontend", "config1:0-23", NULL},
    {"events/topdown-recovery-bubbles", "event=0xd,umask=0x1,cmask=1",
     "event=0xd,umask=0x1,cmask=1,any=1"},
    {0},
};

static const struct model_pmu skylake = {
    .name = "cpu",
    .type = PERF_TYPE_RAW,
    .counters = GENERAL(8) | THREE_FIXED,
    .counters_with_smt = GENERAL(4) | THREE_FIXED,
    .code_mask = CODE_BITS,
    .generics = {skylake_generics, generics_until_icelake, generics},
    .codes = {skylake_codes, codes_until_icelake, big_core_codes, codes},
    .files = {skylake_files, files_until_skylake, files},
    .constraints = skylake_constraints,
    .configure = model_intel_configure,
    .precise_constraints = precise_until_skylake,
    .pebs_events = pebs_until_skylake,
};

const struct model_cpu model_skylake = {
    "skylake",
    "skl",
    {X86_CPUINFO("GenuineIntel", 6, 94, "Intel(R) Core(TM) i7-6700 CPU @ 3.40GHz")},
    {&skylake},
    {32, .has_predictions = true, .has_cycles = true},
};

/* Ice Lake and later big cores */

#define WITH_METRICS(count) (GENERAL(8) | THREE_FIXED | FIXED(3) | GENERAL(count) << 48)
#define CODES_FROM_ICELAKE                                                                         \
    {0x100, "instructions"}, {0x400, "all-slots"}, {0x1a4, "all-slots"},                           \
        {0x2a4, "backend-bound-slots"}, {0x8a4, "bad-prediction-slots"},                           \
        {0x8000, "retiring-slots"}, {0x8100, "bad-speculation-slots"},                             \
        {0x8200, "frontend-bound-slots"}, {0x8300, "backend-bound-slots"},

static const struct model_file files_from_icelake[] = {
    {"format/frontend", "config1:0-23", NULL},
    {"events/slots", "event=0x00,umask=0x4", NULL},
    {"events/topdown-retiring", "event=0x00,umask=0x80", NULL},
    {"events/topdown-bad-spec", "event=0x00,umask=0x81", NULL},
    {"events/topdown-fe-bound", "event=0x00,umask=0x82", NULL},
    {"events/topdown-be-bound", "event=0x00,umask=0x83", NULL},
    {0},
};

static const struct model_generic icelake_generics[] = {
    CACHE(ITLB, READ, ACCESS, INVALID_CODE),
    {0},
};

static const struct model_code icelake_codes[] = {
    {0x283, "l1i-miss"},
    {0x10d, "recovery-cycles"},
    {0x500019c, "fetch-latency-cycles"},
    {0x20040a6, "store-stall-cycles"},
    CODES_FROM_ICELAKE{0},
};

static const struct model_constraint icelake_constraints[] = {
    FIXED_EVENTS,
    EXACTLY(0x1c0, FIXED(0) | ALL_GENERAL),
    EXACTLY(0x100, FIXED(0)),
    EXACTLY(0x400, FIXED(3)),
    TOP_DOWN(0),
    TOP_DOWN(1),
    TOP_DOWN(2),
    TOP_DOWN(3),
    MASKED(0x4a3, GENERAL(8)),
    MASKED(0x10a3, GENERAL(8)),
    MASKED(0x14a3, GENERAL(8)),
    EVENTS(0x03, 0x0a, GENERAL(4)),
    EVENTS(0x1f, 0x28, GENERAL(4)),
    EVENT(0x32, GENERAL(4)),
    EVENTS(0x48, 0x56, GENERAL(4)),
    EVENTS(0x60, 0x8b, GENERAL(4)),
    EVENT(0xa3, GENERAL(4)),
    EVENTS(0xa8, 0xb0, GENERAL(4)),
    EVENTS(0xb7, 0xbd, GENERAL(4)),
    EVENTS(0xd0, 0xe6, GENERAL(4)),
    EVENTS(0xef, 0xf4, GENERAL(4)),
    {0},
};

static const struct model_pmu icelake = {
    .name = "cpu",
    .type = PERF_TYPE_RAW,
    .counters = WITH_METRICS(4),
    .code_mask = CODE_BITS,
    .generics = {icelake_generics, skylake_generics, generics_until_icelake, generics},
    .codes = {icelake_codes, codes_until_icelake, big_core_codes, codes},
    .files = {(const struct model_file[]){{"caps/pmu_name", "icelake", NULL}, {0}},
              files_from_icelake, files},
    .constraints = icelake_constraints,
    .configure = model_intel_configure,
    .precise_constraints = (const struct model_constraint[]){EXACTLY(0x1c0, FIXED(0)), {0}},
};

const struct model_cpu model_icelake = {
    "icelake",
    "icx",
    {X86_CPUINFO("GenuineIntel", 6, 106, "Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz")},
    {&icelake},
    {32, .has_predictions = true, .has_cycles = true},
};

/* Golden Cove: the core of Sapphire Rapids, and Alder Lake's big one */

static const struct model_generic golden_cove_generics[] = {
    CACHE(L1D, READ, MISS, 0xe124),
    CACHE(L1I, READ, MISS, 0xe424),
    OFFCORE(0x12a),
    CACHE(DTLB, READ, MISS, 0xe12),
    CACHE(DTLB, WRITE, MISS, 0xe13),
    CACHE(ITLB, READ, ACCESS, INVALID_CODE),
    CACHE(ITLB, READ, MISS, 0xe11),
    CACHE(BPU, READ, ACCESS, 0x4c4),
    CACHE(BPU, READ, MISS, 0x4c5),
    CACHE_AS(NODE, READ, ACCESS, 0x12a, "llc-load-miss-to-local-dram"),
    CACHE_AS(NODE, READ, MISS, 0x12a, "llc-load-miss-to-remote-dram"),
    {0},
};

static const struct model_code golden_cove_codes[] = {
    {0x12a, "offcore-response"},
    {0x12b, "offcore-response"},
    {0xe11, "itlb-walk"},
    {0xe12, "dtlb-walk"},
    {0xe13, "dtlb-store-walk"},
    {0x2011, "l2-itlb-hit"},
    {0x2012, "l2-dtlb-hit"},
    {0x2cd, "store"},
    {0x8203, "load-latency-helper"},
    {0x1ae, "issued-slots"},
    {0x4a4, "bad-speculation-slots"},
    {0x10a4, "memory-bound-slots"},
    {0x600019c, "fetch-latency-cycles"},
    {0x1c2, "heavy-operation-slots"},
    {0x8400, "heavy-operation-slots"},
    {0x8500, "bad-prediction-slots"},
    {0x8600, "fetch-latency-slots"},
    {0x8700, "memory-bound-slots"},
    CODES_FROM_ICELAKE{0},
};

static const struct model_constraint golden_cove_constraints[] = {
    FIXED_EVENTS,
    EXACTLY(0x100, FIXED(0)),
    EXACTLY(0x13c, FIXED(2) | ALL_GENERAL),
    EXACTLY(0x400, FIXED(3)),
    TOP_DOWN(0),
    TOP_DOWN(1),
    TOP_DOWN(2),
    TOP_DOWN(3),
    TOP_DOWN(4),
    TOP_DOWN(5),
    TOP_DOWN(6),
    TOP_DOWN(7),
    EVENT(0x2e, GENERAL(8)),
    EVENT(0x3c, GENERAL(8)),
    EVENTS(0x01, 0x8f, GENERAL(4)),
    MASKED(0x1a3, GENERAL(4)),
    MASKED(0x2a3, GENERAL(4)),
    MASKED(0x8a3, GENERAL(4)),
    MASKED(0x4a4, COUNTER(0)),
    MASKED(0x8a4, COUNTER(0)),
    MASKED(0x2cd, COUNTER(0)),
    EVENT(0xce, COUNTER(0)),
    EVENTS(0xd0, 0xdf, GENERAL(4)),
    {0},
};

static const struct model_constraint golden_cove_precise[] = {
    EVENT(0xc0, GENERAL(8) & ~COUNTER(0)),
    MASKED(0x1cd, GENERAL(8) & ~COUNTER(0)),
    {0},
};

static const struct model_file golden_cove_files[] = {
    {"events/mem-stores", "event=0xcd,umask=0x2", NULL},
    {"events/mem-loads-aux", "event=0x03,umask=0x82", NULL},
    {"events/topdown-heavy-ops", "event=0x00,umask=0x84", NULL},
    {"events/topdown-br-mispredict", "event=0x00,umask=0x85", NULL},
    {"events/topdown-fetch-lat", "event=0x00,umask=0x86", NULL},
    {"events/topdown-mem-bound", "event=0x00,umask=0x87", NULL},
    {0},
};

#define GOLDEN_COVE(own_files)                                                                     \
    .type = PERF_TYPE_RAW, .counters = WITH_METRICS(8), .code_mask = CODE_BITS,                    \
    .generics = {golden_cove_generics, generics},                                                  \
    .codes = {golden_cove_codes, big_core_codes, codes},                                           \
    .files = {own_files, golden_cove_files, files_from_icelake, files},                            \
    .constraints = golden_cove_constraints, .configure = model_intel_configure,                    \
    .precise_constraints = golden_cove_precise, .most_precise_on_counter_0 = true,                 \
    .loads_need_aux = true

static const struct model_file sapphirerapids_files[] = {
    {"caps/pmu_name", "sapphire_rapids", NULL},
    {0},
};

static const struct model_pmu sapphirerapids = {.name = "cpu", GOLDEN_COVE(sapphirerapids_files)};

const struct model_cpu model_sapphirerapids = {
    "sapphirerapids",
    "spr",
    {X86_CPUINFO("GenuineIntel", 6, 143, "Intel(R) Xeon(R) Platinum 8480+")},
    {&sapphirerapids},
    {32, .has_predictions = true, .has_cycles = true},
};

/* Alder Lake, whose small core is Gracemont */

static const struct model_file alderlake_files[] = {
    {"caps/pmu_name", "alderlake_hybrid", NULL},
    {0},
};

static const struct model_pmu alderlake_big = {
    .name = "cpu_core",
    .cores = FIRST_CORE,
    GOLDEN_COVE(alderlake_files),
};

static const struct model_generic gracemont_generics[] = {
    CACHE(L1I, READ, ACCESS, 0x380),
    CACHE(L1I, READ, MISS, 0x280),
    OFFCORE(0x1b7),
    CACHE(DTLB, READ, MISS, 0xe08),
    CACHE(DTLB, WRITE, MISS, 0xe49),
    CACHE(ITLB, READ, ACCESS, INVALID_CODE),
    CACHE(ITLB, READ, MISS, 0x481),
    {0},
};

static const struct model_code gracemont_codes[] = {
    {0x1b7, "offcore-response"},
    {0x2b7, "offcore-response"},
    {0x380, "l1i-access"},
    {0x280, "l1i-miss"},
    {0xe08, "dtlb-walk"},
    {0xe49, "dtlb-store-walk"},
    {0x481, "l1-itlb-miss"},
    {0x185, "itlb-walk"},
    {0xe85, "itlb-walk"},
    {0x80d1, "llc-load-miss-to-dram"},
    {0x5d0, "slow-load"},
    {0x6d0, "store"},
    {0xc2, "retiring-slots"},
    {0x73, "bad-speculation-slots"},
    {0x71, "frontend-bound-slots"},
    {0x74, "backend-bound-slots"},
    {0},
};

static const struct model_file gracemont_files[] = {
    {"events/mem-loads", "event=0xd0,umask=0x5,ldlat=3", NULL},
    {"events/mem-stores", "event=0xd0,umask=0x6", NULL},
    {"events/topdown-retiring", "event=0xc2,umask=0x0", NULL},
    {"events/topdown-bad-spec", "event=0x73,umask=0x0", NULL},
    {"events/topdown-fe-bound", "event=0x71,umask=0x0", NULL},
    {"events/topdown-be-bound", "event=0x74,umask=0x0", NULL},
    {0},
};

static const struct model_constraint gracemont_constraints[] = {
    FIXED_EVENTS,
    EXACTLY(0x13c, FIXED(2) | ALL_GENERAL),
    {0},
};

static const struct model_pmu alderlake_small = {
    .name = "cpu_atom",
    .type = 40,
    .cores = OTHER_CORES,
    .counters = GENERAL(6) | THREE_FIXED,
    .code_mask = CODE_BITS,
    .generics = {gracemont_generics, generics},
    .codes = {gracemont_codes, codes},
    .files = {alderlake_files, gracemont_files, files},
    .constraints = gracemont_constraints,
    .configure = model_intel_configure,
    .precise_constraints = (const struct model_constraint[]){MASKED(0x5d0, GENERAL(2)), {0}},
    .most_precise_on_counter_0 = true,
};

const struct model_cpu model_alderlake = {
    "alderlake",
    NULL,
    {X86_CPUINFO("GenuineIntel", 6, 151, "12th Gen Intel(R) Core(TM) i7-12700K")},
    {&alderlake_big, &alderlake_small},
    {32, .has_predictions = true, .has_cycles = true},
};
