#include "counters/events/preset.h"

#include <papi.h>
#include <pthread.h>

#define WITHHELD "PAPI gives no presets while perf_event_paranoid is 3"

/* The kernel's nearest events. "" is none: the generic one counts another level there. */
static const struct {
    const char *preset;
    const char *generic;
    const char *on_amd;
    const char *on_arm;
} stand_ins[] = {
    {"PAPI_TOT_CYC", .generic = "cycles"},
    {"PAPI_REF_CYC", .generic = "ref-cycles"},
    {"PAPI_TOT_INS", .generic = "instructions"},
    {"PAPI_BR_INS", "branches", .on_arm = "br_retired"},
    {"PAPI_BR_MSP", "branch-misses", .on_arm = "br_mis_pred_retired"},
    {"PAPI_L1_DCA", "L1-dcache-loads", .on_arm = "l1d_cache"},
    {"PAPI_L1_DCR", "L1-dcache-loads", .on_arm = ""},
    {"PAPI_L1_DCW", .generic = "L1-dcache-stores"},
    {"PAPI_L1_DCM", "L1-dcache-load-misses", .on_arm = "l1d_cache_refill"},
    {"PAPI_L1_LDM", "L1-dcache-load-misses", .on_arm = ""},
    {"PAPI_L1_ICM", .generic = "L1-icache-load-misses"},
    {"PAPI_L3_TCA", "cache-references", .on_amd = "", .on_arm = "l3d_cache"},
    {"PAPI_L3_TCM", "cache-misses", .on_amd = "", .on_arm = "l3d_cache_refill"},
    {"PAPI_L3_LDM", "LLC-load-misses", .on_amd = ""},
    {"PAPI_TLB_DM", "dTLB-load-misses", .on_arm = "dtlb_walk"},
    {"PAPI_TLB_IM", "iTLB-load-misses", .on_arm = "itlb_walk"},
};

struct definition {
    char *name;
    char *description;
    char **natives; /* none where this CPU lacks it */
    char *postfix;
};

/* All is copied out of PAPI once, because PAPI expects to be called from one thread. */
static GArray *definitions;
static bool any_is_available;
static bool withheld; /* as at perf_event_paranoid 3, even from root */

static char *postfix_of(const PAPI_event_info_t *info)
{
    bool sum = pt_same_name(info->derived, "DERIVED_ADD");

    if (sum || pt_same_name(info->derived, "DERIVED_SUB")) {
        GString *postfix = g_string_new("N0|");

        for (unsigned i = 1; i < info->count; i++)
            g_string_append_printf(postfix, "N%u|%c|", i, sum ? '+' : '-');
        return g_string_free(postfix, false);
    }
    if (pt_same_name(info->derived, "NOT_DERIVED") || pt_same_name(info->derived, "DERIVED_CMPD"))
        return NULL;
    return g_strdup(info->postfix);
}

static void add_definition(const PAPI_event_info_t *info)
{
    struct definition definition = {
        .name = g_strdup(info->symbol),
        .description = g_strdup(info->long_descr),
        .natives = g_new0(char *, info->count + 1),
        .postfix = postfix_of(info),
    };

    for (unsigned i = 0; i < info->count; i++)
        definition.natives[i] = g_strdup(info->name[i]);
    any_is_available |= info->count > 0;
    g_array_append_val(definitions, definition);
}

/* PAPI is never shut down, since that would take libpfm4 with it. */
static void load_definitions(void)
{
    g_autofree PAPI_event_info_t *info = g_new0(PAPI_event_info_t, 1);
    int code = PAPI_PRESET_MASK;

    definitions = g_array_new(false, false, sizeof(struct definition));
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return;

    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    withheld = cpu && cpu->disabled && strstr(cpu->disabled_reason, "paranoid");
    for (int step = PAPI_ENUM_FIRST; PAPI_enum_event(&code, step) == PAPI_OK;
         step = PAPI_ENUM_EVENTS)
        if (PAPI_get_event_info(code, info) == PAPI_OK)
            add_definition(info);
}

static const struct definition *definition_at(size_t index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_definitions);
    return index < definitions->len ? &g_array_index(definitions, struct definition, index) : NULL;
}

static const struct definition *find_definition(const char *name)
{
    const struct definition *definition;

    for (size_t i = 0; (definition = definition_at(i)); i++)
        if (pt_same_name(definition->name, name))
            break;
    return definition;
}

static const char *find_stand_in(const struct pt_machine *machine, const char *name)
{
    bool is_amd = machine->family == PT_CPU_ZEN || machine->family == PT_CPU_EARLY_AMD;

    for (size_t i = 0; i < G_N_ELEMENTS(stand_ins); i++) {
        const char *own = is_amd                          ? stand_ins[i].on_amd
                          : machine->family == PT_CPU_ARM ? stand_ins[i].on_arm
                                                          : NULL;

        if (pt_same_name(stand_ins[i].preset, name))
            return !own ? stand_ins[i].generic : *own ? own : NULL;
    }
    return NULL;
}

struct pt_error *pt_preset_find(const struct pt_machine *machine, const char *name,
                                struct pt_preset *preset)
{
    if (!pt_name_starts(name, "PAPI_"))
        return NULL;

    const struct definition *definition = find_definition(name);
    const char *stand_in = find_stand_in(machine, name);
    /* PAPI's presets are those of one kind of core, and would miss the work of the others. */
    bool has_presets = any_is_available && !pt_machine_is_hybrid(machine);

    if (has_presets && definition && definition->natives[0]) {
        preset->events = g_strdupv(definition->natives);
        preset->postfix = g_strdup(definition->postfix);
    } else if (!has_presets && stand_in) {
        preset->events = g_strdupv((char *[]){(char *)stand_in, NULL});
        preset->why_generic = withheld ? WITHHELD : "PAPI has no presets for this CPU";
    } else if (definition && !machine->cores->len) {
        return pt_no_pmu(name);
    } else if (definition && withheld) {
        return pt_error_advise(pt_error_create(WITHHELD ", so %s is unknown", name),
                               "sudo sysctl kernel.perf_event_paranoid=2");
    } else if (definition) {
        struct pt_error *error = pt_error_create("PAPI does not define %s for this CPU", name);

        return stand_in ? pt_error_advise(error, "the nearest generic event is %s", stand_in)
                        : pt_error_advise(error, "see those that work with: prof-top list PAPI_");
    }
    return NULL;
}

void pt_preset_clear(struct pt_preset *preset)
{
    g_strfreev(preset->events);
    g_free(preset->postfix);
}

/* What @token puts on the stack, once it has taken its own operands off; NULL if it is invalid. */
static char *evaluate_token(const char *token, char *const *operands, GPtrArray *stack)
{
    uint64_t number;

    if (token[0] == 'N' && pt_parse_number(token + 1, &number))
        return number < g_strv_length((char **)operands)
                   ? g_strdup_printf("\"%s\"", operands[number])
                   : NULL;
    if (pt_parse_number(token, &number))
        return g_strdup_printf("%" G_GUINT64_FORMAT, number);
    if (token[1] || !strchr("+-*/", token[0]) || stack->len < 2)
        return NULL;

    g_autofree char *right = g_ptr_array_steal_index(stack, stack->len - 1);
    g_autofree char *left = g_ptr_array_steal_index(stack, stack->len - 1);
    return g_strdup_printf("(%s %s %s)", left, token, right);
}

char *pt_preset_formula(const char *postfix, char *const *operands)
{
    g_auto(GStrv) tokens = g_strsplit(postfix, "|", -1);
    g_autoptr(GPtrArray) stack = g_ptr_array_new_with_free_func(g_free);

    for (char **token = tokens; *token; token++) {
        if (!*g_strstrip(*token))
            continue;

        char *value = evaluate_token(*token, operands, stack);
        if (!value)
            return NULL;
        g_ptr_array_add(stack, value);
    }
    return stack->len == 1 ? g_ptr_array_steal_index(stack, 0) : NULL;
}

void pt_preset_list(struct pt_name_visitor *visitor)
{
    const struct definition *definition;

    for (size_t i = 0; (definition = definition_at(i)); i++)
        visitor->visit(visitor, definition->name, "preset", definition->description);
}
