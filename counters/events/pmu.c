/* PMU/TERM=VALUE,.../ and the aliases that sysfs gives a PMU's events. */
#include "counters/events/family.h"
#include "src/os/sysfs.h"

/* An event of one PMU, as its terms build it up. */
struct draft {
    const struct pt_pmu *pmu;
    struct perf_event_attr attr;
    GPtrArray *unset; /* the terms that an alias leaves to the user, as "TERM=?" */
};

static char *read_entry(const struct pt_pmu *pmu, const char *subfolder, const char *name)
{
    g_autofree char *folder = g_build_filename(pmu->folder, subfolder, NULL);
    g_autofree char *path = pt_sysfs_find(folder, name);

    return path ? pt_sysfs_read(folder, strrchr(path, '/') + 1) : NULL;
}

/* Beside an alias lie files such as ALIAS.scale and ALIAS.unit. */
static char *read_alias(const struct pt_pmu *pmu, const char *name)
{
    return strchr(name, '.') ? NULL : read_entry(pmu, "events", name);
}

static bool is_config(const char *name)
{
    return pt_same_name(name, "config") || pt_same_name(name, "config1") ||
           pt_same_name(name, "config2");
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
    if (pt_same_name(name, "config"))
        return &attr->config;
    return pt_same_name(name, "config1") ? &attr->config1 : &attr->config2;
}

static struct pt_error *unknown_term(const struct pt_pmu *pmu, const char *term)
{
    g_autofree char *folder = g_build_filename(pmu->folder, "format", NULL);
    g_autoptr(GPtrArray) terms = pt_sysfs_list(folder);

    g_ptr_array_add(terms, g_strdup("config, period, freq and name"));
    g_ptr_array_add(terms, NULL);
    g_autofree char *known = g_strjoinv(", ", (char **)terms->pdata);
    return pt_error_as_usage(
        pt_error_advise(pt_error_create("PMU %s has no term or event '%s'", pmu->name, term),
                        "its terms are %s", known));
}

/* A format, such as "config:0-7,32-35", gives the places of a value's bits from the lowest up. */
static struct pt_error *set_field(struct draft *draft, const char *key, uint64_t value)
{
    g_autofree char *format =
        is_config(key) ? g_strconcat(key, ":0-63", NULL) : read_entry(draft->pmu, "format", key);
    if (!format)
        return unknown_term(draft->pmu, key);

    g_auto(GStrv) parts = g_strsplit(format, ":", 2);
    g_autoptr(GArray) bits =
        g_strv_length(parts) == 2 && is_config(parts[0]) ? pt_sysfs_ranges(parts[1], 63) : NULL;
    if (!bits)
        return pt_error_create("term %s of PMU %s has the unsupported format '%s'", key,
                               draft->pmu->name, format);

    __u64 *field = config_field(&draft->attr, parts[0]);
    for (size_t i = 0; i < bits->len; i++, value >>= 1) {
        uint32_t bit = g_array_index(bits, uint32_t, i);

        *field = (*field & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return value ? pt_error_as_usage(
                       pt_error_create("the value of %s does not fit its %u bits on PMU %s", key,
                                       bits->len, draft->pmu->name))
                 : NULL;
}

static struct pt_error *apply_field(struct draft *draft, const char *term)
{
    g_autofree char *key = g_strndup(term, strcspn(term, "="));
    const char *text = strchr(term, '=') ? pt_term_value(term, key) : "1";
    uint64_t value;

    if (pt_same_name(text, "?")) {
        g_ptr_array_add(draft->unset, g_strdup(term));
        return NULL;
    }
    if (pt_parse_raw(term, &value))
        return set_field(draft, "config", value);
    if (!pt_parse_number(text, &value))
        return pt_error_as_usage(
            pt_error_advise(pt_error_create("the value in '%s' is not a number", term),
                            "write it in decimal, or in hexadecimal after 0x"));
    for (size_t i = draft->unset->len; i-- > 0;)
        if (pt_term_value(draft->unset->pdata[i], key))
            g_ptr_array_remove_index(draft->unset, i);
    return set_field(draft, key, value);
}

static struct pt_error *apply_alias(struct draft *draft, const char *definition)
{
    g_auto(GStrv) terms = g_strsplit(definition, ",", -1);
    struct pt_error *error = NULL;

    for (char **term = terms; !error && *term; term++)
        if (!pt_is_common_term(*term))
            error = apply_field(draft, *term);
    return error;
}

/* A core's PMU takes the generic names too, whatever sysfs calls them: cpu_core/cycles/. */
static bool apply_generic(const struct pt_machine *machine, struct draft *draft, const char *name)
{
    g_autoptr(GArray) encodings = g_array_new(false, false, sizeof(struct pt_encoding));
    struct pt_counter generic = {.encodings = encodings};
    struct pt_spelling spelling = {.base = (char *)name};
    unsigned index;
    bool found = false;

    if (!g_ptr_array_find(machine->cores, draft->pmu, &index))
        return false;
    pt_error_destroy(pt_generic_family.encode(machine, &spelling, &generic));
    for (size_t i = 0; i < encodings->len; i++) {
        struct pt_encoding *encoding = &g_array_index(encodings, struct pt_encoding, i);

        if (i == index && encoding->attr.type != PERF_TYPE_SOFTWARE) {
            draft->attr = encoding->attr;
            found = true;
        }
        g_clear_pointer(&encoding->cpus, g_array_unref);
    }
    return found;
}

static bool gives_data_address(const char *alias)
{
    return pt_same_name(alias, "mem-loads") || pt_same_name(alias, "mem-stores");
}

/* A core's events stay whole counts, as they are when they are sampled. */
static void read_scale(const struct pt_machine *machine, const struct pt_pmu *pmu,
                       const char *alias, struct pt_counter *counter)
{
    if (!machine->counting || counter->scale || g_ptr_array_find(machine->cores, pmu, NULL))
        return;

    g_autofree char *scale_name = g_strconcat(alias, ".scale", NULL);
    g_autofree char *unit_name = g_strconcat(alias, ".unit", NULL);
    g_autofree char *scale = read_entry(pmu, "events", scale_name);

    counter->scaled_unit = read_entry(pmu, "events", unit_name);
    counter->scale = scale ? g_ascii_strtod(scale, NULL) : counter->scaled_unit != NULL;
}

/* The alias goes first wherever it stands, so that the other terms refine it. */
static struct pt_error *add_event(const struct pt_machine *machine, const struct pt_pmu *pmu,
                                  char *const *terms, struct pt_counter *counter)
{
    g_autoptr(GPtrArray) unset = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    struct draft draft = {pmu, {.type = pmu->type}, unset};
    struct pt_error *error = NULL;

    for (; !error && *terms; terms++) {
        g_autofree char *alias = read_alias(pmu, *terms);

        if (alias)
            read_scale(machine, pmu, *terms, counter);
        if (alias)
            error = apply_alias(&draft, alias);
        else if (**terms && !pt_is_common_term(*terms) && !apply_generic(machine, &draft, *terms))
            g_ptr_array_add(fields, *terms);
        counter->gives_data_address |= gives_data_address(*terms);
    }
    for (size_t i = 0; !error && i < fields->len; i++)
        error = apply_field(&draft, fields->pdata[i]);
    if (!error && unset->len)
        error = pt_error_as_usage(pt_error_create("%s needs a value in place of the '?' in %s",
                                                  counter->name, (char *)unset->pdata[0]));
    if (!error)
        pt_counter_add_encoding(counter, &draft.attr, pmu);
    return error;
}

/* Succeeds if any kind of core has the event. */
static struct pt_error *add_on_cores(const struct pt_machine *machine, char *const *terms,
                                     struct pt_counter *counter)
{
    g_autoptr(pt_error) error = NULL;

    for (size_t i = 0; i < machine->cores->len; i++) {
        pt_error_destroy(error);
        error = add_event(machine, machine->cores->pdata[i], terms, counter);
    }
    return counter->encodings->len ? NULL : g_steal_pointer(&error);
}

static bool is_core_alias(const struct pt_machine *machine, const char *name)
{
    for (size_t i = 0; i < machine->cores->len; i++) {
        g_autofree char *alias = read_alias(machine->cores->pdata[i], name);

        if (alias)
            return true;
    }
    return false;
}

/* As uncore_imc_0 is of uncore_imc, and also of imc. */
static bool is_instance_of(const struct pt_pmu *pmu, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strdup_printf("^(uncore_)?%s_\\d+$", escaped);

    return pmu->cpus && g_regex_match_simple(pattern, pmu->name, G_REGEX_CASELESS, 0);
}

/* A machine has a PMU for each memory channel or cache slice, and their counts add up. */
static struct pt_error *add_on_instances(const struct pt_machine *machine,
                                         const struct pt_spelling *spelling,
                                         struct pt_counter *counter)
{
    struct pt_error *error = NULL;

    for (size_t i = 0; !error && i < machine->pmus->len; i++)
        if (is_instance_of(machine->pmus->pdata[i], spelling->base))
            error = add_event(machine, machine->pmus->pdata[i], spelling->terms, counter);
    return error;
}

static struct pt_error *encode(const struct pt_machine *machine, struct pt_spelling *spelling,
                               struct pt_counter *counter)
{
    if (is_core_alias(machine, spelling->base)) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

        g_strv_builder_add(builder, spelling->base);
        if (spelling->terms)
            g_strv_builder_addv(builder, (const char **)spelling->terms);

        g_auto(GStrv) terms = g_strv_builder_end(builder);
        return add_on_cores(machine, terms, counter);
    }
    if (!spelling->terms)
        return NULL;
    /* "cpu" stands for the cores' PMUs, even where they have other names. */
    if (pt_same_name(spelling->base, "cpu"))
        return machine->cores->len ? add_on_cores(machine, spelling->terms, counter)
                                   : pt_no_pmu(counter->name);
    for (size_t i = 0; i < machine->pmus->len; i++) {
        const struct pt_pmu *pmu = machine->pmus->pdata[i];

        if (pt_same_name(pmu->name, spelling->base))
            return add_event(machine, pmu, spelling->terms, counter);
    }
    return machine->counting ? add_on_instances(machine, spelling, counter) : NULL;
}

static void list(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    for (size_t i = 0; i < machine->pmus->len; i++) {
        const struct pt_pmu *pmu = machine->pmus->pdata[i];
        g_autofree char *folder = g_build_filename(pmu->folder, "events", NULL);
        g_autoptr(GPtrArray) aliases = pt_sysfs_list(folder);

        for (size_t k = 0; k < aliases->len; k++) {
            g_autofree char *definition = read_alias(pmu, aliases->pdata[k]);
            g_autofree char *name = g_strconcat(pmu->name, "/", aliases->pdata[k], "/", NULL);

            if (definition)
                visitor->visit(visitor, name, "pmu", definition);
        }
    }
}

const struct pt_family pt_pmu_family = {encode, list};
