#include "tests/counters/events/made_up.h"

#include <errno.h>

void sysfs_write(const char *path, const char *contents)
{
    const char *file = scratch(text("sys/%s", path));
    g_autofree char *folder = g_path_get_dirname(file);

    REQUIRE(!g_mkdir_with_parents(folder, 0755));
    REQUIRE(g_file_set_contents_full(file, text("%s\n", contents), -1, G_FILE_SET_CONTENTS_NONE,
                                     0644, NULL));
}

void sysfs_add_core(const char *name, int type, const char *cpus)
{
    sysfs_write(text(DEVICES "%s/type", name), text("%d", type));
    sysfs_write(text(DEVICES "%s/format/event", name), "config:0-7");
    sysfs_write(text(DEVICES "%s/format/umask", name), "config:8-15");
    sysfs_write(text(DEVICES "%s/format/inv", name), "config:23");
    sysfs_write(text(DEVICES "%s/format/cmask", name), "config:24-31");
    sysfs_write(text(DEVICES "%s/format/ldlat", name), "config1:0-15");
    if (cpus)
        sysfs_write(text(DEVICES "%s/cpus", name), cpus);
}

static int everything_opens(const struct pt_encoding *encoding)
{
    return 0;
}

static int no_hardware_opens(const struct pt_encoding *encoding)
{
    uint32_t type = encoding->attr.type;

    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW
               ? ENOENT
               : 0;
}

struct pt_machine *made_up_machine(void)
{
    struct pt_machine *machine = pt_machine_create(scratch("sys"));

    machine->try_open = machine->cores->len ? everything_opens : no_hardware_opens;
    machine->try_overflow = machine->try_open;
    return check_defer((GDestroyNotify)pt_machine_destroy, machine);
}

struct pt_machine *one_core_machine(void)
{
    sysfs_add_core("cpu", PERF_TYPE_RAW, NULL);
    return made_up_machine();
}

struct pt_plan *plan_of(const struct pt_machine *machine, const char *events)
{
    struct pt_plan *plan = NULL;

    REQUIRE_OK(pt_plan_create_for(machine, events, &plan));
    return check_defer((GDestroyNotify)pt_plan_destroy, plan);
}

const struct pt_counter *counter_of(const struct pt_machine *machine, const char *event)
{
    return plan_of(machine, event)->counters->pdata[0];
}

const struct perf_event_attr *attr_of(const struct pt_machine *machine, const char *event)
{
    return &g_array_index(counter_of(machine, event)->encodings, struct pt_encoding, 0).attr;
}

static const char *joined(const char *so_far, const char *separator, const char *more)
{
    return text("%s%s%s", so_far, *so_far ? separator : "", more);
}

const char *names_of(const struct pt_machine *machine, const char *events)
{
    const GPtrArray *counters = plan_of(machine, events)->counters;
    const char *names = "";

    for (size_t i = 0; i < counters->len; i++) {
        const struct pt_counter *counter = counters->pdata[i];

        names = joined(names, " ", text("%s%s", counter->follows_leader ? "+" : "", counter->name));
    }
    return names;
}

static const char *encoding_text(const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;
    const GArray *cpus = encoding->cpus;

    return text("%u:%llx%s%s", attr->type, attr->config,
                attr->config1 ? text("/%llx", attr->config1) : "",
                cpus ? text("@%u-%u", g_array_index(cpus, uint32_t, 0),
                            g_array_index(cpus, uint32_t, cpus->len - 1))
                     : "");
}

const char *encodings_of(const struct pt_machine *machine, const char *events)
{
    const GPtrArray *counters = plan_of(machine, events)->counters;
    const char *all = "";

    for (size_t i = 0; i < counters->len; i++) {
        const GArray *encodings = ((struct pt_counter *)counters->pdata[i])->encodings;

        for (size_t k = 0; k < encodings->len; k++)
            all = joined(all, " ", encoding_text(&g_array_index(encodings, struct pt_encoding, k)));
    }
    return all;
}

const char *formulas_text(const GPtrArray *formulas)
{
    const char *all = "";

    for (size_t i = 0; i < formulas->len; i++) {
        const struct pt_planned_formula *formula = formulas->pdata[i];

        all = joined(all, "\n", text("%s = %s", formula->name, formula->formula));
    }
    return all;
}

const char *notes_of(const struct pt_machine *machine, const char *events)
{
    const GPtrArray *notes = plan_of(machine, events)->notes;
    const char *all = "";

    for (size_t i = 0; i < notes->len; i++)
        all = joined(all, "\n", notes->pdata[i]);
    return all;
}

const char *refusal_of(const struct pt_machine *machine, const char *events)
{
    g_autoptr(pt_plan) plan = NULL;
    g_autoptr(pt_error) error = pt_plan_create_for(machine, events, &plan);

    return error ? text("%s: %s; %s", error->usage ? "usage" : "failure", error->cause,
                        error->remedy ?: "")
                 : "accepted";
}
