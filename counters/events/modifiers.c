#include "counters/events/modifiers.h"

#define MAX_PRECISION 3

static struct pt_error *parse_rate(const char *term, uint64_t *chosen, uint64_t *other)
{
    const char *equals = strchr(term, '=');

    *other = 0;
    if (equals && pt_parse_number(equals + 1, chosen) && *chosen && *chosen <= INT64_MAX)
        return NULL;
    return pt_error_as_usage(pt_error_create("'%s' needs a whole number from 1 to 2^63 - 1", term));
}

static struct pt_error *rename_counter(struct pt_counter *counter, const char *value)
{
    static const char *const reserved[] = {"samples",    "off-cpu",   "idleness",      "lock-wait",
                                           "lock-blame", "returns",   "calls",         "elapsed",
                                           "wall",       "run-queue", "critical-path", NULL};
    g_autofree char *name = g_strstrip(g_strdelimit(g_strdup(value), "'\"", ' '));
    g_autofree char *lower = g_ascii_strdown(name, -1);

    if (!*name || g_strv_contains(reserved, lower))
        return pt_error_as_usage(
            pt_error_advise(pt_error_create("an event cannot be called '%s'", name),
                            "give name= a word that is not one of prof-top's own metrics"));
    g_free(counter->name);
    counter->name = g_steal_pointer(&name);
    return NULL;
}

struct pt_error *pt_apply_terms(const struct pt_spelling *spelling, const struct pt_family *family,
                                struct pt_counter *counter)
{
    struct pt_error *error = NULL;

    for (char **term = spelling->terms; !error && term && *term; term++) {
        if (pt_term_value(*term, "period"))
            error = parse_rate(*term, &counter->period, &counter->frequency);
        else if (pt_term_value(*term, "freq"))
            error = parse_rate(*term, &counter->frequency, &counter->period);
        else if (pt_term_value(*term, "name"))
            error = rename_counter(counter, pt_term_value(*term, "name"));
        else if (**term && family != &pt_pmu_family)
            error = pt_error_as_usage(
                pt_error_advise(pt_error_create("%s has no term '%s'", spelling->base, *term),
                                "its terms are period, freq and name"));
    }
    return error;
}

static void apply_letters(const struct pt_spelling *spelling, struct perf_event_attr *attr)
{
    if (pt_spelling_has(spelling, "ukh")) {
        attr->exclude_user = !pt_spelling_has(spelling, "u");
        attr->exclude_kernel = !pt_spelling_has(spelling, "k");
        attr->exclude_hv = !pt_spelling_has(spelling, "h");
    }
    if (pt_spelling_has(spelling, "GH")) {
        attr->exclude_guest = !pt_spelling_has(spelling, "G");
        attr->exclude_host = !pt_spelling_has(spelling, "H");
    }
    attr->exclude_idle |= pt_spelling_has(spelling, "I");
    attr->pinned |= pt_spelling_has(spelling, "D");
    attr->exclusive |= pt_spelling_has(spelling, "e");
}

struct pt_error *pt_apply_modifiers(const struct pt_spelling *spelling, struct pt_counter *counter)
{
    unsigned precision = 0;

    for (const char *letter = spelling->modifiers; *letter; letter++)
        precision += *letter == 'p';
    if (precision > MAX_PRECISION)
        return pt_bad_modifier(spelling->base, spelling->modifiers);

    counter->levels_named |= pt_spelling_has(spelling, "ukh");
    counter->guests_named = pt_spelling_has(spelling, "GH");
    counter->reads_group = pt_spelling_has(spelling, "S");
    counter->precision_named |= precision > 0;
    counter->most_precise = pt_spelling_has(spelling, "P");
    for (size_t i = 0; i < counter->encodings->len; i++) {
        struct perf_event_attr *attr = &pt_counter_encoding(counter, i)->attr;

        apply_letters(spelling, attr);
        if (precision)
            attr->precise_ip = precision;
    }
    return NULL;
}
