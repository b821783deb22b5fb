#include "counters/events/formulas.h"

#include "counters/events/syntax.h"
#include "src/base/topdown_shares.h"

/* Each quantity is the list of the names that it goes by. */
#define CYCLES                                                                                     \
    "cycles cpu-cycles cpu_cycles PAPI_TOT_CYC PERF_COUNT_HW_CPU_CYCLES UNHALTED_CORE_CYCLES "     \
    "CPU_CLK_UNHALTED CPU_CLK_UNHALTED:THREAD CPU_CLK_UNHALTED:THREAD_P CYCLES_NOT_IN_HALT "       \
    "CPU_CLK_THREAD_UNHALTED:THREAD_P"
#define INSTRUCTIONS                                                                               \
    "instructions PAPI_TOT_INS PERF_COUNT_HW_INSTRUCTIONS INST_RETIRED INST_RETIRED:ANY "          \
    "INST_RETIRED:ANY_P INSTRUCTION_RETIRED INSTRUCTIONS_RETIRED RETIRED_INSTRUCTIONS"
#define BRANCHES                                                                                   \
    "branches branch-instructions branch-loads PAPI_BR_INS BR_INST_RETIRED:ALL_BRANCHES "          \
    "RETIRED_BRANCH_INSTRUCTIONS br_retired"
#define BRANCH_MISSES                                                                              \
    "branch-misses branch-load-misses PAPI_BR_MSP BR_MISP_RETIRED:ALL_BRANCHES "                   \
    "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED br_mis_pred_retired"
#define LOADS                                                                                      \
    "MEM_INST_RETIRED:ALL_LOADS MEM_UOPS_RETIRED:ALL_LOADS LS_DISPATCH:LD_DISPATCH load-uops"
#define LOAD_MISSES "MEM_LOAD_RETIRED:L3_MISS MEM_LOAD_UOPS_RETIRED:L3_MISS memory-fills"

/* Each gives NAME-miss-rate and NAME-mpki. */
static const struct {
    const char *name;
    const char *misses;
    const char *accesses;
    bool no_rate_on_zen; /* whose generic "accesses" are the misses of level 1 */
} miss_kinds[] = {
    {"cache", "cache-misses PAPI_L3_TCM", .accesses = "cache-references PAPI_L3_TCA"},
    {"branch", BRANCH_MISSES, .accesses = BRANCHES},
    {"speculative-branch", "br_mis_pred", .accesses = "br_pred"},
    {"l1d", "L1-dcache-load-misses PAPI_L1_DCM l1d_cache_refill l1d-load-misses l1d-misses",
     .accesses = "L1-dcache-loads PAPI_L1_DCA l1d_cache load-uops l1d-accesses"},
    {"l1i", "L1-icache-load-misses PAPI_L1_ICM l1i_cache_refill l1i-misses",
     .accesses = "L1-icache-loads PAPI_L1_ICA l1i_cache"},
    {"l2", "PAPI_L2_DCM l2-cache-misses l2d_cache_refill",
     .accesses = "PAPI_L2_DCA l2-cache-references l2d_cache"},
    {"l3", "l3d_cache_refill", .accesses = "l3d_cache"},
    {"llc", "LLC-load-misses ll_cache_miss_rd", .accesses = "LLC-loads ll_cache_rd"},
    {"dtlb", "dTLB-load-misses PAPI_TLB_DM dtlb_walk dtlb-walks",
     "dTLB-loads l1d_tlb dtlb-accesses", .no_rate_on_zen = true},
    {"l1-dtlb", "l1d_tlb_refill l1-dtlb-misses", .accesses = "l1d_tlb"},
    {"itlb", "iTLB-load-misses PAPI_TLB_IM itlb_walk itlb-walks", "iTLB-loads l1i_tlb",
     .no_rate_on_zen = true},
    {"l1-itlb", "l1i_tlb_refill", .accesses = "l1i_tlb"},
    {"load", LOAD_MISSES, .accesses = LOADS},
};

const char *const pt_slots_events[8] = {
    "topdown-retiring",  "topdown-bad-spec",      "topdown-fe-bound",  "topdown-be-bound",
    "topdown-heavy-ops", "topdown-br-mispredict", "topdown-fetch-lat", "topdown-mem-bound",
};

struct operand {
    const char *metric;
    char *event; /* without PMU, terms or modifiers */
    char *scope; /* the PMU and levels that it is confined to, such as ":u" */
};

struct pt_planned_formula *pt_formula_create(char *name, char *formula, enum pt_unit unit)
{
    struct pt_planned_formula planned = {name, formula, unit};

    return g_memdup2(&planned, sizeof planned);
}

void pt_formula_destroy(void *formula)
{
    struct pt_planned_formula *planned = formula;

    g_free(planned->name);
    g_free(planned->formula);
    g_free(planned);
}

void pt_formula_replace(struct pt_planned_formula *formula, const char *part, const char *with)
{
    GString *text = g_string_new(formula->formula);

    g_string_replace(text, part, with, 0);
    g_free(formula->formula);
    formula->formula = g_string_free(text, false);
}

void pt_formula_announce(const struct pt_planned_formula *formula, uint32_t number, uint64_t time,
                         struct pt_sink *sink)
{
    struct pt_counter_event counter = {.counter = number,
                                       .name = formula->name,
                                       .formula = formula->formula,
                                       .unit = formula->unit};

    sink->emit(sink,
               &(struct pt_event){.kind = PT_EVENT_COUNTER, .time = time, .counter = counter});
}

static bool goes_by(const char *quantity, const char *event)
{
    for (size_t length; *quantity; quantity += length + (quantity[length] == ' ')) {
        length = strcspn(quantity, " ");
        if (!g_ascii_strncasecmp(quantity, event, length) && !event[length])
            return true;
    }
    return false;
}

/* The one term in cpu_core/cycles/ that is the event; "" when others change what it counts. */
static const char *event_among_terms(const struct pt_spelling *spelling)
{
    const char *event = spelling->base;

    for (char **term = spelling->terms; term && *term; term++) {
        if (pt_is_common_term(*term))
            continue;
        if (event != spelling->base)
            return "";
        event = *term;
    }
    return event;
}

/* @cores is as in struct pt_counter. Without it, only @event can confine the operand to a PMU. */
static struct operand parse_operand(const char *metric, const char *event, const char *cores)
{
    g_auto(pt_spelling) outer = {0};
    g_auto(pt_spelling) inner = {0}; /* perf prints modifiers inside the slashes too */
    g_autoptr(pt_error) error = pt_spelling_parse(event, &outer);
    const char *term = event_among_terms(&outer);
    GString *scope = g_string_new(NULL);

    pt_error_destroy(pt_spelling_parse(term, &inner));
    if (cores || (term != outer.base && !pt_same_name(outer.base, "cpu")))
        g_string_append_printf(scope, ":%s", cores ?: outer.base);

    size_t levels_start = scope->len;
    for (const char *level = "ukhGHI"; *level; level++)
        if (strchr(outer.modifiers, *level) || strchr(inner.modifiers, *level))
            g_string_append_printf(scope, "%s%c", scope->len == levels_start ? ":" : "", *level);

    const char *name = strstr(inner.base, "::") ? strstr(inner.base, "::") + 2 : inner.base;

    /* A metric with a quote in its name cannot be written in a formula. */
    bool usable = !error && !strchr(metric, '"');
    return (struct operand){metric, g_strdelimit(g_strdup(usable ? name : ""), ".", ':'),
                            g_string_free(scope, false)};
}

static void clear_operand(void *data)
{
    struct operand *operand = data;

    g_free(operand->event);
    g_free(operand->scope);
}

bool pt_event_counts_cycles(const char *event)
{
    struct operand operand = parse_operand("", event, NULL);
    bool cycles = goes_by(CYCLES, operand.event);

    clear_operand(&operand);
    return cycles;
}

bool pt_events_count_same_code(const char *one, const char *other)
{
    struct operand first = parse_operand("", one, NULL), second = parse_operand("", other, NULL);
    bool same = g_str_equal(first.scope, second.scope);

    clear_operand(&first);
    clear_operand(&second);
    return same;
}

static const struct operand *find_operand(const GArray *operands, const char *quantity,
                                          const char *scope)
{
    for (size_t i = 0; i < operands->len; i++) {
        const struct operand *operand = &g_array_index(operands, struct operand, i);

        if (goes_by(quantity, operand->event) && g_str_equal(operand->scope, scope))
            return operand;
    }
    return NULL;
}

struct ratio {
    const char *stem;
    const char *ending;
    const char *factor;
    const char *dividend;
    const char *divisor;
    enum pt_unit unit;
};

static void add_ratio(GPtrArray *formulas, const GArray *operands, struct ratio ratio)
{
    size_t first = formulas->len;

    for (size_t i = 0; i < operands->len; i++) {
        const struct operand *dividend = &g_array_index(operands, struct operand, i);
        const struct operand *divisor = find_operand(operands, ratio.divisor, dividend->scope);

        if (!divisor || find_operand(operands, ratio.dividend, dividend->scope) != dividend)
            continue;

        const char *scope = *dividend->scope ? dividend->scope : ":all";
        char *name =
            g_strconcat(ratio.stem, ratio.ending, formulas->len > first ? scope : "", NULL);
        char *formula =
            g_strdup_printf("%s\"%s\" / \"%s\"", ratio.factor, dividend->metric, divisor->metric);
        g_ptr_array_add(formulas, pt_formula_create(name, formula, ratio.unit));
    }
}

static void add_share(GPtrArray *formulas, enum pt_topdown_share share, const char *ending,
                      char *formula)
{
    char *name = g_strconcat(pt_topdown_names[share], ending, NULL);

    g_ptr_array_add(formulas, pt_formula_create(name, formula, PT_UNIT_PERCENT));
}

/* The four are rounded in the hardware, so their own sum serves better than slots. */
static void add_shares_in(GPtrArray *formulas, const GArray *operands, const char *scope,
                          const char *ending)
{
    const char *metrics[G_N_ELEMENTS(pt_slots_events)];

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        const struct operand *operand = find_operand(operands, pt_slots_events[i], scope);

        if (!operand && i < PT_TOPDOWN_LEVEL_1)
            return;
        metrics[i] = operand ? operand->metric : NULL;
    }

    g_autofree char *slots = g_strdup_printf("(\"%s\" + \"%s\" + \"%s\" + \"%s\")", metrics[0],
                                             metrics[1], metrics[2], metrics[3]);
    for (int i = 0; i < PT_TOPDOWN_LEVEL_1; i++)
        add_share(formulas, i, ending, g_strdup_printf("\"%s\" / %s", metrics[i], slots));
    for (int i = 0; i < PT_TOPDOWN_LEVEL_1; i++) {
        const char *part = metrics[PT_TOPDOWN_LEVEL_1 + i];

        if (!part)
            continue;
        add_share(formulas, PT_TOPDOWN_FIRST_PART(i), ending,
                  g_strdup_printf("min(\"%s\", \"%s\") / %s", metrics[i], part, slots));
        add_share(formulas, PT_TOPDOWN_FIRST_PART(i) + 1, ending,
                  g_strdup_printf("max(0, \"%s\" - \"%s\") / %s", metrics[i], part, slots));
    }
}

static void add_shares(GPtrArray *formulas, const GArray *operands)
{
    size_t first = formulas->len;

    for (size_t i = 0; i < operands->len; i++) {
        const struct operand *operand = &g_array_index(operands, struct operand, i);
        const char *scope = *operand->scope ? operand->scope : ":all";

        if (find_operand(operands, pt_slots_events[0], operand->scope) == operand)
            add_shares_in(formulas, operands, operand->scope, formulas->len > first ? scope : "");
    }
}

static GArray *create_operands(size_t count)
{
    GArray *operands = g_array_new(false, true, sizeof(struct operand));

    g_array_set_clear_func(operands, clear_operand);
    return g_array_set_size(operands, count);
}

static GPtrArray *formulas_among(const GArray *operands, enum pt_cpu_family family)
{
    GPtrArray *formulas = g_ptr_array_new_with_free_func(pt_formula_destroy);

    add_ratio(formulas, operands,
              (struct ratio){"ipc", "", "", INSTRUCTIONS, CYCLES, PT_UNIT_RATIO});
    for (size_t i = 0; i < G_N_ELEMENTS(miss_kinds); i++) {
        const char *name = miss_kinds[i].name;
        const char *misses = miss_kinds[i].misses;

        if (family != PT_CPU_ZEN || !miss_kinds[i].no_rate_on_zen)
            add_ratio(formulas, operands,
                      (struct ratio){name, "-miss-rate", "", misses, miss_kinds[i].accesses,
                                     PT_UNIT_PERCENT});
        add_ratio(formulas, operands,
                  (struct ratio){name, "-mpki", "1000 * ", misses, INSTRUCTIONS, PT_UNIT_RATIO});
    }
    add_shares(formulas, operands);
    return formulas;
}

GPtrArray *pt_formulas_for(const char *const *names, size_t count, enum pt_cpu_family family)
{
    g_autoptr(GArray) operands = create_operands(count);

    for (size_t i = 0; i < count; i++)
        g_array_index(operands, struct operand, i) = parse_operand(names[i], names[i], NULL);
    return formulas_among(operands, family);
}

GPtrArray *pt_formulas_for_counters(const GPtrArray *counters)
{
    g_autoptr(GArray) operands = create_operands(counters->len);
    enum pt_cpu_family family = PT_CPU_OTHER;

    for (size_t i = 0; i < counters->len; i++) {
        const struct pt_counter *counter = counters->pdata[i];

        g_array_index(operands, struct operand, i) =
            parse_operand(counter->name, counter->event, counter->cores);
        family = counter->family;
    }
    return formulas_among(operands, family);
}
