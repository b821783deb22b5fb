/* Zen 2 to Zen 5, with their instruction-based sampling (IBS). */
#include <errno.h>

#include "tests/model/driver.h"
#include "tests/model/settings.h"

#define CODE_BITS UINT64_C(0xfff84ffff)
#define CYCLES 0x76
#define RETIRED_OPERATIONS 0xc1
#define IBS_COUNTS_OPERATIONS (1 << 19)
#define IBS_L3_MISSES_ONLY (1 << 16)
#define IBS_FILTERS_IN_SOFTWARE 1 /* in config2. Only Zen 4 is given a kernel that names it */

/* @config is the IBS PMU's own. */
static int configure_sampling(struct model_event *event, uint64_t config)
{
    const struct perf_event_attr *attr = &event->attr;

    if (config & ~event->pmu->code_mask || !attr->sample_period ||
        (!attr->freq && attr->sample_period % 16))
        return EINVAL;
    if (attr->exclude_idle || attr->exclude_host || attr->exclude_guest)
        return EINVAL;
    if ((attr->exclude_user || attr->exclude_kernel || attr->exclude_hv) &&
        !(attr->config2 & IBS_FILTERS_IN_SOFTWARE))
        return EINVAL;
    if (event->group->tid != ANY && model_kernel_is_before(6, 2))
        return EINVAL;
    event->code = config;
    event->meaning = model_meaning_of(event->pmu, config);
    event->counters = COUNTER(0);
    return 0;
}

static int configure_ibs(struct model_event *event)
{
    return configure_sampling(event, event->attr.config);
}

/* The core's counters have no precision. IBS takes over the two events that it can count. */
static int configure_core(struct model_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool is_raw = attr->type == PERF_TYPE_RAW;
    bool is_cycles =
        is_raw ? attr->config == CYCLES : attr->type == PERF_TYPE_HARDWARE && !attr->config;

    if (!attr->precise_ip)
        return model_driver_map(event);
    if (attr->precise_ip > 2)
        return EOPNOTSUPP;
    if (!is_cycles && !(is_raw && attr->config == RETIRED_OPERATIONS))
        return ENOENT;
    event->pmu = model_settings.cpu->pmus[1];
    return configure_sampling(event, is_cycles ? 0 : IBS_COUNTS_OPERATIONS);
}

static const struct model_generic generics[] = {
    HARDWARE(CPU_CYCLES, CYCLES),
    HARDWARE(INSTRUCTIONS, 0xc0),
    HARDWARE(CACHE_REFERENCES, 0xff60),
    HARDWARE(CACHE_MISSES, 0x964),
    HARDWARE(BRANCH_INSTRUCTIONS, 0xc2),
    HARDWARE(BRANCH_MISSES, 0xc3),
    HARDWARE(STALLED_CYCLES_FRONTEND, 0xa9),
    CACHE(L1D, READ, ACCESS, 0x40),
    CACHE(L1D, READ, MISS, 0xc860),
    CACHE(L1D, PREFETCH, ACCESS, 0xff5a),
    CACHE(L1I, READ, ACCESS, 0x80),
    CACHE(L1I, READ, MISS, 0x81),
    CACHE(DTLB, READ, ACCESS, 0xff45),
    CACHE(DTLB, READ, MISS, 0xf045),
    CACHE(ITLB, READ, ACCESS, 0x84),
    CACHE(ITLB, READ, MISS, 0xff85),
    CACHE(BPU, READ, ACCESS, 0xc2),
    CACHE(BPU, READ, MISS, 0xc3),
    INVALID(L1I, WRITE),
    INVALID(ITLB, WRITE),
    INVALID(ITLB, PREFETCH),
    INVALID(BPU, WRITE),
    INVALID(BPU, PREFETCH),
    INVALID(NODE, WRITE),
    INVALID(NODE, PREFETCH),
    {0},
};

static const struct model_code codes[] = {
    {CYCLES, "cycles"},
    {0xc0, "instructions"},
    {RETIRED_OPERATIONS, "retiring-slots"},
    {0xc2, "branch"},
    {0xc3, "branch-miss"},
    {0xc4, "taken-branch"},
    {0xc5, "taken-branch-miss"},
    {0xa9, "frontend-stall-cycles"},
    {0x129, "load"},
    {0x529, "load"},
    {0x229, "store"},
    {0x629, "store"},
    {0x329, "load-or-store"},
    {0x729, "load-or-store"},
    {0x40, "l1d-access"},
    {0xc860, "l1d-miss"},
    {0xff5a, "l1d-prefetch"},
    {0x80, "l1i-access"},
    {0x81, "l1i-miss"},
    {0xff60, "l2-access"},
    {0x964, "l2-miss"},
    {0x864, "l2-data-miss"},
    {0x143, "l2-load-hit"},
    {0x243, "llc-load-hit"},
    {0x843, "llc-load-miss-to-local-dram"},
    {0x4043, "llc-load-miss-to-remote-dram"},
    {0x4843, "llc-load-miss-to-dram"},
    {0xff43, "l1d-load-miss"},
    {0xff45, "l1-dtlb-miss"},
    {0x0f45, "l2-dtlb-hit"},
    {0xf045, "dtlb-walk"},
    {0x84, "l2-itlb-hit"},
    {0x785, "itlb-walk"},
    {0xf85, "itlb-walk"},
    {0xff85, "itlb-walk"},
    {0},
};

static const struct model_file files[] = {
    {"format/event", "config:0-7,32-35", NULL},
    {"format/umask", "config:8-15", NULL},
    {"format/edge", "config:18", NULL},
    {"format/inv", "config:23", NULL},
    {"format/cmask", "config:24-31", NULL},
    {"caps/max_precise", "0", NULL},
    {0},
};

static const struct model_code ibs_codes[] = {
    {0, "cycles"},
    {IBS_COUNTS_OPERATIONS, "issued-slots"},
    {IBS_L3_MISSES_ONLY, "llc-miss"},
    {IBS_L3_MISSES_ONLY | IBS_COUNTS_OPERATIONS, "llc-miss"},
    {0},
};

static const struct model_file ibs_files[] = {{"format/cnt_ctl", "config:19", NULL}, {0}};

#define CORE                                                                                       \
    .name = "cpu", .type = PERF_TYPE_RAW, .counters = GENERAL(6), .code_mask = CODE_BITS,          \
    .files = {files}, .configure = configure_core
#define IBS                                                                                        \
    .name = "ibs_op", .type = 41, .counters = COUNTER(0), .codes = {ibs_codes},                    \
    .configure = configure_ibs

/* A mask of 0x43 picks the sources of fills: level 2, the core's own level 3, and those beyond. */
static const struct model_code zen2_codes[] = {
    {0x5b43, "l1d-load-miss"},
    {0x5a43, "l2-load-miss"},
    {0x5843, "llc-load-miss"},
    {0},
};

static const struct model_pmu zen2 = {CORE, .generics = {generics}, .codes = {zen2_codes, codes}};
static const struct model_pmu zen2_ibs = {IBS, .code_mask = IBS_COUNTS_OPERATIONS,
                                          .files = {ibs_files}};

const struct model_cpu model_zen2 = {
    "zen2",
    "amd64_fam17h_zen2",
    {X86_CPUINFO("AuthenticAMD", 23, 49, "AMD EPYC 7742 64-Core Processor")},
    .pmus = {&zen2, &zen2_ibs},
};

/* It is modelled for its branch sampling (BRS), and otherwise has Zen 2's events. */
const struct model_cpu model_zen3 = {
    "zen3",
    "amd64_fam19h_zen3",
    {X86_CPUINFO("AuthenticAMD", 25, 1, "AMD EPYC 7763 64-Core Processor")},
    {&zen2, &zen2_ibs},
    {16, .only_code = 0xc4},
};

static const struct model_generic zen4_generics[] = {HARDWARE(REF_CPU_CYCLES, 0x100000120), {0}};

static const struct model_code codes_from_zen4[] = {
    {0x100000120, "ref-cycles"},
    {0x5f43, "l1d-load-miss"},
    {0xdf43, "l1d-load-miss"},
    {0x5e43, "l2-load-miss"},
    {0xde43, "l2-load-miss"},
    {0xfe43, "l2-load-miss"},
    {0x5c43, "llc-load-miss"},
    {0xdc43, "llc-load-miss"},
    {0xff44, "l1d-miss"},
    {0x4844, "llc-miss-to-dram"},
    {0x7aa, "issued-slots"},
    {0x1000001a0, "frontend-bound-slots"},
    {0x100001ea0, "backend-bound-slots"},
    {0x1000060a0, "sibling-slots"},
    {0x1000000c2, "heavy-operation-slots"},
    {0x2d6, "incomplete-operation-cycles"},
    {0xa2d6, "incomplete-load-cycles"},
    {0},
};

static const struct model_code zen4_codes[] = {
    {0x1060001a0, "fetch-latency-cycles"},
    {0x96, "machine-clear"},
    {0},
};

static const struct model_file zen4_ibs_files[] = {
    {"format/l3missonly", "config:16", NULL},
    {"format/swfilt", "config2:0", NULL},
    {"caps/zen4_ibs_extensions", "1", NULL},
    {0},
};

static const struct model_pmu zen4 = {CORE, .generics = {zen4_generics, generics},
                                      .codes = {zen4_codes, codes_from_zen4, codes}};
static const struct model_pmu zen4_ibs = {IBS,
                                          .code_mask = IBS_COUNTS_OPERATIONS | IBS_L3_MISSES_ONLY,
                                          .files = {zen4_ibs_files, ibs_files}};

const struct model_cpu model_zen4 = {
    "zen4",
    "amd64_fam19h_zen4",
    {X86_CPUINFO("AuthenticAMD", 25, 17, "AMD EPYC 9654 96-Core Processor")},
    {&zen4, &zen4_ibs},
    {16, .has_predictions = true},
};

static const struct model_code zen5_codes[] = {
    {0x1080001a0, "fetch-latency-cycles"},
    {0x19f, "machine-clear"},
    {0},
};

static const struct model_pmu zen5 = {CORE, .generics = {zen4_generics, generics},
                                      .codes = {zen5_codes, codes_from_zen4, codes}};

const struct model_cpu model_zen5 = {
    "zen5",
    NULL,
    {X86_CPUINFO("AuthenticAMD", 26, 2, "AMD EPYC 9755 128-Core Processor")},
    {&zen5, &zen4_ibs},
    {16, .has_predictions = true},
};
