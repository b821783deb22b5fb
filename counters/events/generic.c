/* The events that the kernel names alike on every CPU, and raw event numbers. */
#include "counters/events/generic.h"

#include <errno.h>

#include "counters/events/family.h"

#define ITLB_LOAD_MISSES (PERF_COUNT_HW_CACHE_ITLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define SMALL_CORE_ITLB_WALKS 0x0e85

#define HARDWARE(id) .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##id
#define SOFTWARE(id) .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##id

/* In these tables, '|' parts the spellings of a name, and the first is the one that is listed. */
static const struct generic_event {
    const char *names;
    const char *description;
    uint32_t type;
    uint32_t config;
    enum pt_unit unit;
    bool gives_data_address;
} generic_events[] = {
    {"cycles|cpu-cycles", "CPU cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", "Instructions retired", HARDWARE(INSTRUCTIONS)},
    {"cache-references", "Cache accesses, usually of the last level", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", "Cache misses, usually of the last level", HARDWARE(CACHE_MISSES)},
    {"branches|branch-instructions", "Branch instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", "Mispredicted branches", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", "Cycles of the bus clock", HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend|idle-cycles-frontend", "Cycles stalled on fetching and decoding",
     HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend|idle-cycles-backend", "Cycles stalled on execution or memory",
     HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", "Cycles at the nominal frequency", HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", "CPU time, by a timer", SOFTWARE(CPU_CLOCK), PT_UNIT_NANOSECONDS},
    {"task-clock", "CPU time, by the thread's own clock", SOFTWARE(TASK_CLOCK),
     PT_UNIT_NANOSECONDS},
    {"page-faults|faults", "Page faults", SOFTWARE(PAGE_FAULTS), .gives_data_address = true},
    {"minor-faults", "Page faults served from memory", SOFTWARE(PAGE_FAULTS_MIN),
     .gives_data_address = true},
    {"major-faults", "Page faults that waited for I/O", SOFTWARE(PAGE_FAULTS_MAJ),
     .gives_data_address = true},
    {"context-switches|cs", "Times that a thread left its CPU", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations|migrations", "Moves of a thread to another CPU", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", "Unaligned accesses that the kernel fixed", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", "Instructions that the kernel emulated", SOFTWARE(EMULATION_FAULTS)},
    {"cgroup-switches", "Switches to a thread of another cgroup", SOFTWARE(CGROUP_SWITCHES)},
};

#define LOADS (1U << PERF_COUNT_HW_CACHE_OP_READ)
#define STORES (1U << PERF_COUNT_HW_CACHE_OP_WRITE)
#define PREFETCHES (1U << PERF_COUNT_HW_CACHE_OP_PREFETCH)

static const struct {
    const char *names;
    const char *description;
    unsigned operations;
} caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache|l1-d|l1d|L1-data", "level 1 data cache",
                                 LOADS | STORES | PREFETCHES},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache|l1-i|l1i|L1-instruction", "level 1 instruction cache",
                                 LOADS | PREFETCHES},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", "last-level cache", LOADS | STORES | PREFETCHES},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB|d-tlb|Data-TLB", "data TLB", LOADS | STORES | PREFETCHES},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB|i-tlb|Instruction-TLB", "instruction TLB", LOADS},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch|bpu|btb|bpc", "branch predictor", LOADS},
    [PERF_COUNT_HW_CACHE_NODE] = {"node", "memory of the local NUMA node",
                                  LOADS | STORES | PREFETCHES},
};

static const struct {
    const char *singular;
    const char *plural;
    const char *names;
} operations[] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"load", "loads", "load|loads|read"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"store", "stores", "store|stores|write"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetch", "prefetches", "prefetch|prefetches"},
};

/* If *text starts with one of @names as whole words, steps over it and the hyphen after it. */
static bool take_name(const char **text, const char *names)
{
    for (size_t length; *names; names += length + (names[length] == '|')) {
        length = strcspn(names, "|");
        if (g_ascii_strncasecmp(*text, names, length))
            continue;

        const char *end = *text + length;
        if (!*end || (*end == '-' && end[1])) {
            *text = end + (*end == '-');
            return true;
        }
    }
    return false;
}

static const struct generic_event *find_generic(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
        const char *rest = name;

        if (take_name(&rest, generic_events[i].names) && !*rest)
            return &generic_events[i];
    }
    return NULL;
}

/* CACHE[-OPERATION][-RESULT]; without the last two it counts loads, and accesses. */
static bool parse_cache(const char *name, uint64_t *config)
{
    size_t cache = 0;
    size_t operation = PERF_COUNT_HW_CACHE_OP_READ;

    while (!take_name(&name, caches[cache].names))
        if (++cache == G_N_ELEMENTS(caches))
            return false;
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
        if (take_name(&name, operations[i].names)) {
            operation = i;
            break;
        }

    bool misses = take_name(&name, "misses|miss");
    if (!misses)
        take_name(&name, "refs|reference|ops|access");
    uint64_t result = misses ? PERF_COUNT_HW_CACHE_RESULT_MISS : PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    *config = cache | operation << 8 | result << 16;
    return !*name && caches[cache].operations & 1U << operation;
}

/* On Intel's small cores the kernel's iTLB-load-misses are misses of level 1, which must not be
 * added to the page walks of the big ones. */
static bool differs_on_small_cores(const struct perf_event_attr *attr, const struct pt_pmu *core)
{
    return attr->type == PERF_TYPE_HW_CACHE && attr->config == ITLB_LOAD_MISSES &&
           (g_str_equal(core->name, "cpu_atom") || g_str_equal(core->name, "cpu_lowpower"));
}

static struct perf_event_attr aim_at_core(const struct pt_machine *machine,
                                          struct perf_event_attr attr, const struct pt_pmu *core)
{
    if (differs_on_small_cores(&attr, core))
        return (struct perf_event_attr){.type = core->type, .config = SMALL_CORE_ITLB_WALKS};
    if (attr.type == PERF_TYPE_RAW) {
        attr.type = core->type;
        return attr;
    }

    /* Arm kernels before 6.6 refuse a PMU's type here, and go by the CPU instead. */
    struct pt_encoding aimed = {attr, core->cpus};
    aimed.attr.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    struct pt_encoding cycles = {
        {.type = PERF_TYPE_HARDWARE, .config = (uint64_t)core->type << PERF_PMU_TYPE_SHIFT},
        core->cpus,
    };
    int refusal = machine->try_open(&cycles);
    return refusal == ENOENT || refusal == EINVAL ? attr : aimed.attr;
}

static void add_hardware(const struct pt_machine *machine, uint32_t type, uint64_t config,
                         struct pt_counter *counter)
{
    struct perf_event_attr attr = {.type = type, .config = config};

    if (!pt_machine_is_hybrid(machine)) {
        pt_counter_add_encoding(counter, &attr, NULL);
        return;
    }
    for (size_t i = 0; i < machine->cores->len; i++) {
        struct perf_event_attr aimed = aim_at_core(machine, attr, machine->cores->pdata[i]);

        pt_counter_add_encoding(counter, &aimed, machine->cores->pdata[i]);
    }
}

static struct pt_error *encode(const struct pt_machine *machine, struct pt_spelling *spelling,
                               struct pt_counter *counter)
{
    const struct generic_event *event = find_generic(spelling->base);
    uint64_t config;

    if (event && event->type == PERF_TYPE_SOFTWARE) {
        struct perf_event_attr attr = {.type = event->type, .config = event->config};

        pt_counter_add_encoding(counter, &attr, NULL);
        counter->unit = event->unit;
        counter->tracks_time = event->unit == PT_UNIT_NANOSECONDS;
        counter->gives_data_address = event->gives_data_address;
    } else if (event) {
        add_hardware(machine, event->type, event->config, counter);
        counter->tracks_time = event->config == PERF_COUNT_HW_REF_CPU_CYCLES;
    } else if (parse_cache(spelling->base, &config)) {
        add_hardware(machine, PERF_TYPE_HW_CACHE, config, counter);
    } else if (pt_parse_raw(spelling->base, &config)) {
        add_hardware(machine, PERF_TYPE_RAW, config, counter);
    }
    return NULL;
}

static char *first_name(const char *names)
{
    return g_strndup(names, strcspn(names, "|"));
}

static char *cache_name(size_t cache, size_t operation, bool misses)
{
    g_autofree char *name = first_name(caches[cache].names);

    return misses ? g_strdup_printf("%s-%s-misses", name, operations[operation].singular)
                  : g_strdup_printf("%s-%s", name, operations[operation].plural);
}

char *pt_generic_name(const struct perf_event_attr *attr)
{
    uint32_t config = attr->config; /* the upper half names a hybrid CPU's PMU */
    uint8_t cache = config, operation = config >> 8;

    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++)
        if (generic_events[i].type == attr->type && generic_events[i].config == config)
            return first_name(generic_events[i].names);
    if (attr->type != PERF_TYPE_HW_CACHE || cache >= G_N_ELEMENTS(caches) ||
        operation >= G_N_ELEMENTS(operations) || config >> 16 >= PERF_COUNT_HW_CACHE_RESULT_MAX)
        return NULL;
    return cache_name(cache, operation, config >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS);
}

const char *pt_generic_true_meaning(const struct pt_machine *machine,
                                    const struct perf_event_attr *attr)
{
    static const struct {
        enum pt_cpu_family family;
        const char *name;
        const char *meaning;
    } misnomers[] = {
        {PT_CPU_EARLY_AMD, "cache-misses", "misses of the level 2 cache"},
        {PT_CPU_EARLY_AMD, "cache-references", "accesses to the level 2 cache"},
        {PT_CPU_ZEN, "cache-misses", "misses of the level 2 cache"},
        {PT_CPU_ZEN, "cache-references", "accesses to the level 2 cache"},
        {PT_CPU_ZEN, "L1-dcache-loads", "stores too"},
        {PT_CPU_ZEN, "dTLB-loads", "misses of the level 1 data TLB"},
        {PT_CPU_ZEN, "iTLB-loads", "misses of the level 1 instruction TLB that level 2 serves"},
        {PT_CPU_ARM, "cache-misses", "misses of the level 1 data cache"},
        {PT_CPU_ARM, "cache-references", "accesses to the level 1 data cache"},
        {PT_CPU_ARM, "L1-dcache-loads", "stores too, on most cores"},
        {PT_CPU_ARM, "branch-misses", "speculative branches too"},
        {PT_CPU_ARM, "dTLB-load-misses", "misses of the level 1 TLB, not page walks"},
        {PT_CPU_ARM, "iTLB-load-misses", "misses of the level 1 TLB, not page walks"},
    };
    g_autofree char *name = pt_generic_name(attr);

    for (size_t i = 0; name && i < G_N_ELEMENTS(misnomers); i++)
        if (misnomers[i].family == machine->family && g_str_equal(misnomers[i].name, name))
            return misnomers[i].meaning;
    return NULL;
}

static void list_cache(size_t cache, size_t operation, struct pt_name_visitor *visitor)
{
    for (int misses = 0; misses <= 1; misses++) {
        g_autofree char *name = cache_name(cache, operation, misses);
        g_autofree char *description =
            g_strdup_printf(misses ? "The %s that miss the %s" : "All %s in the %s",
                            operations[operation].plural, caches[cache].description);

        visitor->visit(visitor, name, "cache", description);
    }
}

static void list(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        const char *bar = strchr(event->names, '|');
        g_autofree char *name = first_name(event->names);
        g_autofree char *description =
            bar ? g_strdup_printf("%s (or %s)", event->description, bar + 1)
                : g_strdup(event->description);

        visitor->visit(visitor, name, event->type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
                       description);
    }
    for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++)
        for (size_t operation = 0; operation < G_N_ELEMENTS(operations); operation++)
            if (caches[cache].operations & 1U << operation)
                list_cache(cache, operation, visitor);
    visitor->visit(visitor, "rNNNN", "raw", "An event by its hexadecimal number, such as r01c2");
}

const struct pt_family pt_generic_family = {encode, list};
