#include "counters/events/unknown.h"

#include "counters/events/resolve.h"
#include "src/base/edit_distance.h"

struct spelling_search {
    struct pt_name_visitor visitor;
    const char *typed;
    char *nearest;
    size_t distance; /* that a name must beat */
};

static void consider(struct pt_name_visitor *visitor, const char *name, const char *kind,
                     const char *description)
{
    struct spelling_search *search = (struct spelling_search *)visitor;
    size_t distance = pt_edit_distance(search->typed, name);

    if (distance < search->distance) {
        g_free(search->nearest);
        search->nearest = g_strdup(name);
        search->distance = distance;
    }
}

struct pt_error *pt_unknown_event(const struct pt_machine *machine,
                                  const struct pt_spelling *spelling)
{
    if (pt_native_exists(spelling->base))
        return machine->cores->len ? pt_cpu_lacks(spelling->base) : pt_no_pmu(spelling->base);

    struct spelling_search search = {
        {consider}, spelling->base, NULL, strlen(spelling->base) / 4 + 2};
    pt_visit_names(machine, &search.visitor);
    g_autofree char *nearest = search.nearest;
    struct pt_error *error = nearest ? NULL : pt_tracepoint_explain(machine, spelling);
    if (error)
        return error;

    error = pt_error_as_usage(
        pt_error_create("unknown event%s '%s'", spelling->terms ? " or PMU" : "", spelling->base));
    return nearest ? pt_error_advise(error, "did you mean %s? See them all with: prof-top list",
                                     nearest)
                   : pt_error_advise(error, "see them all with: prof-top list");
}
