#include "counters/events/catalog.h"

#include <errno.h>

#include "counters/events/attr.h"
#include "counters/events/resolve.h"

struct catalog_search {
    struct pt_name_visitor visitor;
    const struct pt_machine *machine;
    GPatternSpec *pattern;
    GPtrArray *rows;
    const struct pt_catalog_row *tried_tracepoint;
};

static void destroy_row(void *data)
{
    struct pt_catalog_row *row = data;

    g_free(row->name);
    g_free(row->description);
    g_free(row->reason);
    g_free(row);
}

static bool matches(const struct catalog_search *search, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);

    return g_pattern_spec_match_string(search->pattern, lower);
}

static const char *describe_refusal(int refusal)
{
    if (refusal == EACCES || refusal == EPERM)
        return "needs more privileges";
    if (refusal == ENOENT)
        return "this kernel lacks it";
    if (refusal == EINVAL || refusal == EOPNOTSUPP)
        return "cannot be sampled for a process";
    return g_strerror(refusal);
}

static char *find_obstacle(const struct pt_machine *machine, const char *event)
{
    g_autoptr(pt_plan) plan = NULL;
    g_autoptr(pt_error) error = pt_plan_create_for(machine, event, &plan);

    if (error) {
        /* The row gives the name, so the part of the message that repeats it can go. */
        const char *detail = strstr(error->cause, ": ");

        return g_strdup(detail ? detail + 2 : error->cause);
    }
    for (size_t i = 0; i < plan->counters->len; i++) {
        const struct pt_counter *counter = plan->counters->pdata[i];
        struct pt_encoding encoding = *pt_counter_encoding(counter, 0);

        /* Confined to user code these would open, and then count nothing. */
        encoding.attr.exclude_user |= encoding.attr.type == PERF_TYPE_TRACEPOINT ||
                                      pt_attr_happens_only_in_kernel(&encoding.attr);
        int refusal = machine->try_open(&encoding);
        if (refusal)
            return g_strdup(describe_refusal(refusal));
    }
    return NULL;
}

/* A row that is a form to fill in is tried with an example. */
static const char *example_of(const char *name, const char *kind)
{
    if (g_str_equal(kind, "raw"))
        return "r3c";
    return g_str_equal(kind, "breakpoint") ? "mem:0x10000:w" : name;
}

static void add_row(struct pt_name_visitor *visitor, const char *name, const char *kind,
                    const char *description)
{
    struct catalog_search *search = (struct catalog_search *)visitor;

    if (!matches(search, name) && !matches(search, kind) && !matches(search, description))
        return;

    struct pt_catalog_row *row = g_new0(struct pt_catalog_row, 1);
    bool tracepoint = g_str_equal(kind, "tracepoint");
    row->name = g_strdup(name);
    row->kind = kind;
    row->description = g_strdelimit(g_strdup(description), "\n\t", ' ');
    /* Closing a tracepoint takes tens of milliseconds, so one answers for all the thousands. */
    row->reason = tracepoint && search->tried_tracepoint
                      ? g_strdup(search->tried_tracepoint->reason)
                      : find_obstacle(search->machine, example_of(name, kind));
    row->works = !row->reason;
    if (tracepoint)
        search->tried_tracepoint = row;
    g_ptr_array_add(search->rows, row);
}

/* Puts the rows of each kind together, in the order in which the kinds first came. */
static GPtrArray *gather_kinds(GPtrArray *rows)
{
    GPtrArray *gathered = g_ptr_array_new_with_free_func(destroy_row);

    for (size_t first = 0; first < rows->len; first++) {
        const struct pt_catalog_row *leader = rows->pdata[first];

        for (size_t i = first; leader && i < rows->len; i++) {
            const struct pt_catalog_row *row = rows->pdata[i];

            if (row && g_str_equal(row->kind, leader->kind))
                g_ptr_array_add(gathered, g_steal_pointer(&rows->pdata[i]));
        }
    }
    return gathered;
}

GPtrArray *pt_catalog_search(const struct pt_machine *machine, const char *pattern)
{
    g_autoptr(pt_machine) own = machine ? NULL : pt_machine_create("/sys");
    g_autofree char *lower = g_strstrip(g_ascii_strdown(pattern ?: "", -1));
    g_autofree char *anywhere = g_strconcat("*", lower, "*", NULL);
    g_autoptr(GPatternSpec) compiled = g_pattern_spec_new(anywhere);
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    struct catalog_search search = {{add_row}, machine ?: own, compiled, rows, NULL};

    pt_visit_names(search.machine, &search.visitor);
    return gather_kinds(rows);
}
