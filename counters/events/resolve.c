#include "counters/events/resolve.h"

#include <errno.h>

#include "counters/events/attr.h"
#include "counters/events/formulas.h"
#include "counters/events/modifiers.h"
#include "counters/events/pebs_ibs_events.h"
#include "counters/events/preset.h"
#include "counters/events/sets.h"

/* The first to know a name has it. libpfm4 comes last, so that it is started only when needed. */
static const struct pt_family *const families[] = {
    &pt_generic_family,    &pt_breakpoint_family, &pt_pmu_family,
    &pt_tracepoint_family, &pt_native_family,
};

static void clear_encoding(void *encoding)
{
    g_clear_pointer(&((struct pt_encoding *)encoding)->cpus, g_array_unref);
}

static struct pt_counter *create_counter(const char *name)
{
    struct pt_counter *counter = g_new0(struct pt_counter, 1);

    counter->name = g_strdup(name);
    counter->encodings = g_array_new(false, false, sizeof(struct pt_encoding));
    g_array_set_clear_func(counter->encodings, clear_encoding);
    return counter;
}

void pt_counter_destroy(struct pt_counter *counter)
{
    if (!counter)
        return;
    g_array_unref(counter->encodings);
    g_free(counter->name);
    g_free(counter->event);
    g_free(counter->cores);
    g_free(counter->scaled_unit);
    g_free(counter);
}

static bool is_lacking(const struct pt_machine *machine, const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;

    if (!pt_machine_counts_in_core(machine, attr))
        return false;

    /* Modifiers are left out, so that a refusal can only be about the event. */
    struct pt_encoding bare = {
        {.type = attr->type, .config = attr->config, .config1 = attr->config1},
        encoding->cpus,
    };
    int refusal = machine->try_open(&bare);
    /* x86 answers EINVAL for a generic event that makes no sense on its caches. */
    return refusal == ENOENT || (refusal == EINVAL && pt_attr_is_generic(attr));
}

static struct pt_error *drop_lacking(const struct pt_machine *machine, struct pt_counter *counter)
{
    for (size_t i = counter->encodings->len; i-- > 0;)
        if (is_lacking(machine, pt_counter_encoding(counter, i)))
            g_array_remove_index(counter->encodings, i);
    if (counter->encodings->len)
        return NULL;
    return machine->cores->len ? pt_cpu_lacks(counter->name) : pt_no_pmu(counter->name);
}

/* cycles:x is a known event with a wrong modifier, whatever else it may look like. */
static struct pt_error *check_modifiers(const struct pt_machine *machine, const char *base)
{
    const char *colon = strchr(base, ':');
    g_autofree char *event = colon ? g_strndup(base, colon - base) : NULL;
    g_autoptr(pt_counter) trial = create_counter(base);

    if (!event)
        return NULL;
    pt_error_destroy(pt_generic_family.encode(machine, &(pt_spelling){.base = event}, trial));
    /* L1D and TOPDOWN are also events of Intel's, which have masks. */
    bool is_ours = (trial->encodings->len || pt_set_find(event)) && !pt_native_exists(event);
    return is_ours || pt_name_starts(event, "PAPI_") ? pt_bad_modifier(event, colon + 1) : NULL;
}

struct pt_error *pt_resolve(const struct pt_machine *machine, const char *event, const char *suffix,
                            const char *name, struct pt_counter **counter)
{
    g_autofree char *whole = g_strconcat(event, suffix, NULL);
    g_auto(pt_spelling) spelling = {0};
    g_autoptr(pt_counter) found = create_counter(name);
    struct pt_error *error =
        pt_spelling_parse(whole, &spelling) ?: check_modifiers(machine, spelling.base);
    const struct pt_family *family = NULL;

    /* libpfm4 reads the head, and would take the suffix's :e and :I for edge and invert. */
    size_t own = MAX(strlen(event), strlen(spelling.base));
    spelling.head[strnlen(spelling.head, own)] = '\0';

    *counter = NULL;
    for (size_t i = 0; !error && !found->encodings->len && i < G_N_ELEMENTS(families); i++) {
        family = families[i];
        error = family->encode(machine, &spelling, found);
    }
    if (error || !found->encodings->len)
        return error;

    found->tracks_time |= pt_event_counts_cycles(whole);
    error = pt_apply_terms(&spelling, family, found)
                ?: pt_apply_modifiers(&spelling, found) ?: drop_lacking(machine, found);
    if (error)
        return error;
    found->can_be_precise = pt_precision_is_known(machine, found);
    found->outside_cores = pt_counter_encoding(found, 0)->cpus &&
                           !pt_machine_counts_in_core(machine, pt_counter_attr(found));
    found->late_period =
        pt_machine_is_x86(machine) && pt_machine_counts_in_core(machine, pt_counter_attr(found));
    *counter = g_steal_pointer(&found);
    return NULL;
}

void pt_visit_names(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    pt_set_list(visitor);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        families[i]->list(machine, visitor);
    pt_preset_list(visitor);
}
