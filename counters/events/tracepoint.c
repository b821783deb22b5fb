/* SYSTEM:NAME, as tracefs lists them. */
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "counters/events/family.h"
#include "src/os/sysfs.h"

#define FORM "SYSTEM:NAME" /* listed in their place when tracefs cannot be read */

/* NULL when none can be read; *denied then tells whether privileges would help. */
static char *find_events_folder(const struct pt_machine *machine, bool *denied)
{
    static const char *const places[] = {"kernel/tracing/events", "kernel/debug/tracing/events"};

    *denied = false;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *folder = g_build_filename(machine->sysfs, places[i], NULL);

        if (!access(folder, R_OK | X_OK))
            return g_steal_pointer(&folder);
        *denied |= errno == EACCES;
    }
    return NULL;
}

static struct pt_error *unreadable(const char *name, bool denied)
{
    if (denied)
        return pt_error_advise(
            pt_error_create("cannot look up tracepoint %s: tracefs is closed to this user", name),
            "run as root");
    return pt_error_advise(
        pt_error_create("cannot look up tracepoint %s: tracefs is not mounted", name),
        "as root: mount -t tracefs tracefs /sys/kernel/tracing");
}

static bool looks_like_tracepoint(const char *name)
{
    return g_regex_match_simple("^[\\w*?-]+:[\\w*?]+$", name, G_REGEX_RAW, 0);
}

static struct pt_error *encode(const struct pt_machine *machine, struct pt_spelling *spelling,
                               struct pt_counter *counter)
{
    bool denied;
    g_autofree char *events = find_events_folder(machine, &denied);

    if (!events || !looks_like_tracepoint(spelling->base))
        return NULL;

    g_auto(GStrv) parts = g_strsplit(spelling->base, ":", 2);
    g_autofree char *system = pt_sysfs_find(events, parts[0]);
    g_autofree char *folder = system ? pt_sysfs_find(system, parts[1]) : NULL;
    if (!folder || !g_file_test(folder, G_FILE_TEST_IS_DIR))
        return NULL;

    g_autofree char *id_text = pt_sysfs_read(folder, "id");
    uint64_t id;
    if (!id_text || !pt_parse_number(id_text, &id))
        return unreadable(spelling->base, true);
    pt_counter_add_encoding(
        counter, &(struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = id}, NULL);
    return NULL;
}

struct pt_error *pt_tracepoint_explain(const struct pt_machine *machine,
                                       const struct pt_spelling *spelling)
{
    bool denied;
    g_autofree char *events = find_events_folder(machine, &denied);

    /* Capitals after a colon are far more likely to be a native event's mask. */
    bool likely = looks_like_tracepoint(spelling->base) && g_ascii_islower(spelling->base[0]);
    return !events && likely ? unreadable(spelling->base, denied) : NULL;
}

static void list_system(const char *events, const char *system, struct pt_name_visitor *visitor)
{
    g_autofree char *folder = g_build_filename(events, system, NULL);
    g_autoptr(GPtrArray) names = pt_sysfs_list(folder);

    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *id = g_build_filename(folder, names->pdata[i], "id", NULL);
        g_autofree char *name = g_strconcat(system, ":", names->pdata[i], NULL);

        if (!access(id, F_OK))
            visitor->visit(visitor, name, "tracepoint", "");
    }
}

static void list(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    bool denied;
    g_autofree char *events = find_events_folder(machine, &denied);

    if (!events) {
        visitor->visit(visitor, FORM, "tracepoint",
                       "A kernel tracepoint, such as sched:sched_switch");
        return;
    }

    g_autoptr(GPtrArray) systems = pt_sysfs_list(events);
    for (size_t i = 0; i < systems->len; i++)
        list_system(events, systems->pdata[i], visitor);
}

struct expansion {
    struct pt_name_visitor visitor;
    const char *pattern;
    GPtrArray *names;
};

static void keep_match(struct pt_name_visitor *visitor, const char *name, const char *kind,
                       const char *description)
{
    struct expansion *expansion = (struct expansion *)visitor;

    if (!fnmatch(expansion->pattern, name, FNM_CASEFOLD) && !g_str_equal(name, FORM))
        g_ptr_array_add(expansion->names, g_strdup(name));
}

GPtrArray *pt_tracepoint_expand(const struct pt_machine *machine, const char *pattern)
{
    struct expansion expansion = {{keep_match}, pattern, g_ptr_array_new_with_free_func(g_free)};

    if (strpbrk(pattern, "*?") && looks_like_tracepoint(pattern))
        list(machine, &expansion.visitor);
    return expansion.names;
}

const struct pt_family pt_tracepoint_family = {encode, list};
