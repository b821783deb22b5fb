#include "tests/model/settings.h"

#include <glib.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

struct model_settings model_settings;

int real_uname(struct utsname *names) __asm__("__real_uname");
int model_uname(struct utsname *names) __asm__("__wrap_uname");

int model_uname(struct utsname *names)
{
    int result = real_uname(names);

    if (model_settings.kernel)
        g_strlcpy(names->release, model_settings.kernel, sizeof names->release);
    if (model_settings.kernel_version)
        g_strlcpy(names->version, model_settings.kernel_version, sizeof names->version);
    return result;
}

bool model_kernel_is_before(unsigned major, unsigned minor)
{
    if (!model_settings.kernel)
        return false;

    char *rest;
    unsigned long own_major = strtoul(model_settings.kernel, &rest, 10);
    return own_major == major ? strtoul(rest + !!*rest, NULL, 10) < minor : own_major < major;
}

static const char *without_generic_name(const struct model_pmu *pmu, const char *event)
{
    for (uint64_t i = 0; i < PERF_COUNT_HW_MAX; i++) {
        const struct model_generic *generic = model_find_generic(pmu, PERF_TYPE_HARDWARE, i);

        if (generic && g_str_equal(event, model_generic_names[i]))
            return model_meaning_of(pmu, generic->code);
    }
    return event;
}

static bool names_meaning(const char *setting, const struct model_pmu *pmu, const char *meaning)
{
    g_autofree char *event = g_strndup(setting, strcspn(setting, "="));

    if (g_str_equal(event, "misses"))
        return strstr(meaning, "miss") || strstr(meaning, "walk");
    return g_pattern_match_simple(without_generic_name(pmu, event), meaning);
}

bool model_is_among(char *const *events, const struct model_pmu *pmu, const char *meaning)
{
    for (; *events; events++)
        if (names_meaning(*events, pmu, meaning))
            return true;
    return false;
}

static double rate_in(const char *setting)
{
    return strchr(setting, '=') ? g_ascii_strtod(strchr(setting, '=') + 1, NULL) : 0;
}

static double find_rate(char *const *rates, const struct model_pmu *pmu, const char *meaning,
                        double otherwise)
{
    for (; *rates; rates++)
        if (names_meaning(*rates, pmu, meaning))
            return rate_in(*rates);
    return otherwise;
}

double model_rate_of(const struct model_pmu *pmu, const char *meaning)
{
    return find_rate(model_settings.rates, pmu, meaning, 1);
}

double model_rate_in_code(const struct model_pmu *pmu, const char *meaning)
{
    return find_rate(model_settings.code_rates, pmu, meaning, model_rate_of(pmu, meaning));
}

const char *model_swapped(const struct model_pmu *pmu, const char *meaning)
{
    for (size_t i = 0; model_settings.swap[i]; i++)
        if (names_meaning(model_settings.swap[i], pmu, meaning))
            return without_generic_name(pmu, model_settings.swap[1 - i]);
    return meaning;
}

static G_NORETURN void reject(const char *setting, const char *why)
{
    fprintf(stderr, "PMU model: %s %s; see tests/model/settings.h\n", setting, why);
    exit(2);
}

static bool is_on_pmu(const char *event, const struct model_pmu *pmu)
{
    for (size_t i = 0; pmu && i < MOST_TABLES; i++) {
        for (const struct model_code *row = pmu->codes[i]; row && row->meaning; row++)
            if (names_meaning(event, pmu, row->meaning))
                return true;
        for (const struct model_generic *row = pmu->generics[i]; row && row->code; row++)
            if (row->meaning && names_meaning(event, pmu, row->meaning))
                return true;
    }
    return false;
}

/* One list may serve every CPU, but a misspelling would leave a test with nothing to find. */
static void read_events(char **environment, const char *variable, char ***events)
{
    g_strfreev(*events);
    *events = g_strsplit(g_environ_getenv(environment, variable) ?: "", ",", -1);
    for (char **event = *events; *event; event++) {
        const struct model_cpu *const *cpu = model_cpus;

        while (*cpu && !is_on_pmu(*event, (*cpu)->pmus[0]) && !is_on_pmu(*event, (*cpu)->pmus[1]))
            cpu++;
        if (!*cpu)
            reject(*event, "is no event of any modelled CPU");
    }
}

static void read_text(char **environment, const char *variable, char **text)
{
    const char *value = g_environ_getenv(environment, variable);

    g_free(*text);
    *text = value && *value ? g_strdup(value) : NULL;
}

static void read_rates(char **environment, const char *variable, char ***rates)
{
    read_events(environment, variable, rates);
    for (char **setting = *rates; *setting; setting++)
        if (!(rate_in(*setting) > 0))
            reject(*setting, "lacks a rate above 0");
}

static void read_code(const char *range)
{
    char *rest;

    model_settings.code_start = g_ascii_strtoull(range, &rest, 0);
    model_settings.code_end = g_ascii_strtoull(rest + (*rest == '-'), NULL, 0);
    if (*model_settings.code_rates && model_settings.code_end <= model_settings.code_start)
        reject("PMU_MODEL_CODE", "must be a range of addresses");
}

static const struct model_cpu *find_cpu(const char *name)
{
    for (const struct model_cpu *const *cpu = model_cpus; *cpu; cpu++)
        if (g_str_equal((*cpu)->name, name))
            return *cpu;
    reject(name, "is no modelled CPU");
}

void model_configure(const char *const *environment)
{
    char **all = (char **)environment;
    const char *cpu = g_environ_getenv(all, "PMU_MODEL");

    model_settings.cpu = cpu && *cpu ? find_cpu(cpu) : NULL;
    model_settings.watchdog = !g_strcmp0(g_environ_getenv(all, "PMU_MODEL_WATCHDOG"), "1");
    model_settings.smt = !g_strcmp0(g_environ_getenv(all, "PMU_MODEL_SMT"), "1");
    model_settings.uncore = !g_strcmp0(g_environ_getenv(all, "PMU_MODEL_UNCORE"), "1");
    read_text(all, "PMU_MODEL_KERNEL", &model_settings.kernel);
    read_text(all, "PMU_MODEL_KERNEL_VERSION", &model_settings.kernel_version);
    read_text(all, "PMU_MODEL_LOG", &model_settings.log);
    read_events(all, "PMU_MODEL_AS_FAULTS", &model_settings.as_faults);
    read_rates(all, "PMU_MODEL_RATES", &model_settings.rates);
    read_rates(all, "PMU_MODEL_CODE_RATES", &model_settings.code_rates);
    read_code(g_environ_getenv(all, "PMU_MODEL_CODE") ?: "");
    read_events(all, "PMU_MODEL_SILENT", &model_settings.silent);
    read_events(all, "PMU_MODEL_SWAP", &model_settings.swap);
    if (*model_settings.swap && g_strv_length(model_settings.swap) != 2)
        reject("PMU_MODEL_SWAP", "takes two events");
}

/* libpfm4 reads its variable once, so a launched target need not inherit it. Left to itself it
 * would find the real CPU, and "perf" is its table for no CPU at all. */
__attribute__((constructor(101))) static void start(void)
{
    model_configure((const char *const *)environ);
    if (!model_settings.cpu)
        return;
    setenv("LIBPFM_FORCE_PMU", model_settings.cpu->libpfm ?: "perf", true);
    pfm_initialize();
    unsetenv("LIBPFM_FORCE_PMU");
}
