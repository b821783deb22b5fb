/* Neoverse N2 and Apple's M1. Both take any precise_ip, and ignore it. */
#include <errno.h>

#include "tests/model/driver.h"

#define CHAIN 0x1e

#define ARM_CPUINFO(implementer, variant, part, revision)                                          \
    "BogoMIPS\t: 48.00\nCPU implementer\t: " #implementer                                          \
    "\nCPU architecture: 8\nCPU variant\t: " #variant "\nCPU part\t: " #part                       \
    "\nCPU revision\t: " #revision "\n"

/* clang-format off */
#define ALIAS(name, code) {"events/" name, "event=" #code, NULL}
#define CODES(first, last, counters) {first, last, 0xffff, counters}
#define CODE(code, counters) CODES(code, code, counters)
/* clang-format on */

static int configure_neoverse(struct model_event *event)
{
    int refusal = model_driver_map(event);

    if (refusal || event->code == CHAIN)
        return refusal ?: EINVAL;
    return event->attr.exclude_idle ? EOPNOTSUPP : 0;
}

static const struct model_generic neoverse_generics[] = {
    HARDWARE(CPU_CYCLES, 0x11),
    HARDWARE(INSTRUCTIONS, 0x08),
    HARDWARE(CACHE_REFERENCES, 0x04),
    HARDWARE(CACHE_MISSES, 0x03),
    HARDWARE(BRANCH_INSTRUCTIONS, 0x21),
    HARDWARE(BRANCH_MISSES, 0x10),
    HARDWARE(BUS_CYCLES, 0x1d),
    HARDWARE(STALLED_CYCLES_FRONTEND, 0x23),
    HARDWARE(STALLED_CYCLES_BACKEND, 0x24),
    CACHE(L1D, READ, ACCESS, 0x04),
    CACHE(L1D, READ, MISS, 0x03),
    CACHE(L1I, READ, ACCESS, 0x14),
    CACHE(L1I, READ, MISS, 0x01),
    CACHE(LL, READ, ACCESS, 0x36),
    CACHE(LL, READ, MISS, 0x37),
    CACHE(DTLB, READ, ACCESS, 0x25),
    CACHE(DTLB, READ, MISS, 0x05),
    CACHE(ITLB, READ, ACCESS, 0x26),
    CACHE(ITLB, READ, MISS, 0x02),
    CACHE(BPU, READ, ACCESS, 0x12),
    CACHE(BPU, READ, MISS, 0x10),
    {0},
};

static const struct model_code neoverse_codes[] = {
    {0x01, "l1i-miss"},
    {0x02, "l1-itlb-miss"},
    {0x03, "l1d-miss"},
    {0x04, "l1d-access"},
    {0x05, "l1-dtlb-miss"},
    {0x08, "instructions"},
    {0x10, "speculative-branch-miss"},
    {0x11, "cycles"},
    {0x12, "speculative-branch"},
    {0x13, "load-or-store"},
    {0x14, "l1i-access"},
    {0x16, "l2-access"},
    {0x17, "l2-miss"},
    {0x19, "bus-access"},
    {0x1b, "speculative-instructions"},
    {0x1d, "bus-cycles"},
    {0x21, "branch"},
    {0x22, "branch-miss"},
    {0x23, "frontend-stall-cycles"},
    {0x24, "backend-stall-cycles"},
    {0x25, "dtlb-access"},
    {0x26, "itlb-access"},
    {0x2a, "l3-miss"},
    {0x2b, "l3-access"},
    {0x2d, "l2-tlb-miss"},
    {0x2f, "l2-tlb-access"},
    {0x34, "dtlb-walk"},
    {0x35, "itlb-walk"},
    {0x36, "llc-load"},
    {0x37, "llc-load-miss"},
    {0x39, "l1d-load-miss"},
    {0x3a, "retiring-slots"},
    {0x3b, "issued-slots"},
    {0x3c, "stall-cycles"},
    {0x3d, "backend-bound-slots"},
    {0x3e, "frontend-bound-slots"},
    {0x3f, "stall-slots"},
    {0x40, "l1d-load"},
    {0x41, "l1d-store"},
    {0x42, "l1d-load-miss"},
    {0x43, "l1d-store-miss"},
    {0x52, "l2-load-miss"},
    {0x66, "load"},
    {0x67, "store"},
    {0x70, "speculative-load"},
    {0x71, "speculative-store"},
    {0x4004, "ref-cycles"},
    {0x4005, "memory-stall-cycles"},
    {0x4009, "l2-load-miss"},
    {0x8162, "recovery-cycles"},
    {0},
};

/* Only the architecture's common events have a name here. */
static const struct model_file neoverse_files[] = {
    {"format/event", "config:0-15", NULL},
    {"format/long", "config1:0", NULL},
    {"format/rdpmc", "config1:1", NULL},
    {"caps/slots", "0x00000005", NULL},
    ALIAS("l1i_cache_refill", 0x0001),
    ALIAS("l1i_tlb_refill", 0x0002),
    ALIAS("l1d_cache_refill", 0x0003),
    ALIAS("l1d_cache", 0x0004),
    ALIAS("l1d_tlb_refill", 0x0005),
    ALIAS("inst_retired", 0x0008),
    ALIAS("br_mis_pred", 0x0010),
    ALIAS("cpu_cycles", 0x0011),
    ALIAS("br_pred", 0x0012),
    ALIAS("mem_access", 0x0013),
    ALIAS("l1i_cache", 0x0014),
    ALIAS("l2d_cache", 0x0016),
    ALIAS("l2d_cache_refill", 0x0017),
    ALIAS("bus_access", 0x0019),
    ALIAS("inst_spec", 0x001b),
    ALIAS("bus_cycles", 0x001d),
    ALIAS("br_retired", 0x0021),
    ALIAS("br_mis_pred_retired", 0x0022),
    ALIAS("stall_frontend", 0x0023),
    ALIAS("stall_backend", 0x0024),
    ALIAS("l1d_tlb", 0x0025),
    ALIAS("l1i_tlb", 0x0026),
    ALIAS("l3d_cache_refill", 0x002a),
    ALIAS("l3d_cache", 0x002b),
    ALIAS("l2d_tlb_refill", 0x002d),
    ALIAS("l2d_tlb", 0x002f),
    ALIAS("dtlb_walk", 0x0034),
    ALIAS("itlb_walk", 0x0035),
    ALIAS("ll_cache_rd", 0x0036),
    ALIAS("ll_cache_miss_rd", 0x0037),
    ALIAS("l1d_cache_lmiss_rd", 0x0039),
    ALIAS("op_retired", 0x003a),
    ALIAS("op_spec", 0x003b),
    ALIAS("stall", 0x003c),
    ALIAS("stall_slot_backend", 0x003d),
    ALIAS("stall_slot_frontend", 0x003e),
    ALIAS("stall_slot", 0x003f),
    ALIAS("cnt_cycles", 0x4004),
    ALIAS("stall_backend_mem", 0x4005),
    ALIAS("l2d_cache_lmiss_rd", 0x4009),
    {0},
};

static const struct model_pmu neoverse = {
    .name = "armv8_pmuv3_0",
    .type = 42,
    .is_arm = true,
    .counters = GENERAL(6) | FIXED(0),
    .code_mask = 0xffff,
    .generics = {neoverse_generics},
    .codes = {neoverse_codes},
    .files = {neoverse_files},
    .constraints = (const struct model_constraint[]){CODE(0x11, FIXED(0) | ALL_GENERAL), {0}},
    .configure = configure_neoverse,
};

const struct model_cpu model_neoverse = {
    .name = "neoverse",
#ifdef __aarch64__ /* libpfm4 is built with the tables of one architecture */
    .libpfm = "arm_n2",
#endif
    .cpuinfo = {ARM_CPUINFO(0x41, 0x0, 0xd49, 0)},
    .pmus = {&neoverse},
};

/* It is modelled for its branch records (BRBE), and otherwise has N2's events. */
const struct model_cpu model_neoverse_v3 = {
    .name = "neoverse-v3",
    .cpuinfo = {ARM_CPUINFO(0x41, 0x0, 0xd84, 0)},
    .pmus = {&neoverse},
    .branch_records = {32, .has_predictions = true, .has_cycles = true},
};

static int configure_apple(struct model_event *event)
{
    return model_driver_map(event) ?: event->attr.exclude_guest ? 0 : EOPNOTSUPP;
}

static const struct model_generic apple_generics[] = {
    HARDWARE(CPU_CYCLES, 0x02),
    HARDWARE(INSTRUCTIONS, 0x8c),
    {0},
};

static const struct model_code apple_codes[] = {
    {0x01, "retiring-slots"},
    {0x02, "cycles"},
    {0x8c, "instructions"},
    {0x8d, "branch"},
    {0x90, "taken-branch"},
    {0xcb, "branch-miss"},
    {0xc5, "conditional-branch-miss"},
    {0x95, "integer-load"},
    {0x96, "integer-store"},
    {0x9b, "load-or-store"},
    {0xa6, "speculative-load"},
    {0xa7, "speculative-store"},
    {0xa3, "speculative-l1d-load-miss"},
    {0xa2, "speculative-l1d-store-miss"},
    {0xbf, "l1d-load-miss"},
    {0xc0, "l1d-store-miss"},
    {0xdb, "l1i-miss"},
    {0xa0, "dtlb-access"},
    {0x05, "l1-dtlb-miss"},
    {0xa1, "l1-dtlb-miss"},
    {0xc1, "l1-dtlb-miss"},
    {0x04, "l1-itlb-miss"},
    {0xd4, "l1-itlb-miss"},
    {0x0b, "dtlb-walk"},
    {0x0a, "itlb-walk"},
    {0x08, "data-page-table-read"},
    {0x07, "instruction-page-table-read"},
    {0},
};

#define FROM_2_TO_9 (GENERAL(8) << 2)
#define FROM_5_TO_7 (GENERAL(3) << 5)

static const struct model_constraint apple_constraints[] = {
    CODE(0x01, COUNTER(7)),
    CODE(0x02, COUNTER(0) | FROM_2_TO_9),
    CODE(0x8c, COUNTER(1) | COUNTER(7)),
    CODES(0x8d, 0x90, FROM_5_TO_7),
    CODES(0x93, 0x95, FROM_5_TO_7),
    CODES(0x96, 0x97, COUNTER(7)),
    CODES(0x98, 0x99, FROM_5_TO_7),
    CODES(0x9a, 0x9b, COUNTER(7)),
    CODE(0x9c, FROM_5_TO_7),
    CODES(0xbf, 0xc1, FROM_5_TO_7),
    CODES(0xc4, 0xc6, FROM_5_TO_7),
    CODE(0xc8, FROM_5_TO_7),
    CODES(0xca, 0xcb, FROM_5_TO_7),
    CODES(0x00, 0xff, FROM_2_TO_9),
    {0},
};

static const struct model_file apple_files[] = {
    {"format/event", "config:0-7", NULL},
    ALIAS("cycles", 0x0002),
    ALIAS("instructions", 0x008c),
    {0},
};

#define APPLE                                                                                      \
    .is_arm = true, .counters = GENERAL(10), .code_mask = 0xff, .generics = {apple_generics},      \
    .codes = {apple_codes}, .files = {apple_files}, .constraints = apple_constraints,              \
    .configure = configure_apple

static const struct model_pmu icestorm = {"apple_icestorm_pmu", 43, FIRST_CORE, APPLE};
static const struct model_pmu firestorm = {"apple_firestorm_pmu", 44, OTHER_CORES, APPLE};

const struct model_cpu model_apple = {
    .name = "apple",
    .cpuinfo = {ARM_CPUINFO(0x61, 0x1, 0x022, 1), ARM_CPUINFO(0x61, 0x1, 0x023, 1)},
    .pmus = {&icestorm, &firestorm},
};
