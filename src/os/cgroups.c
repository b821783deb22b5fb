#include "src/os/cgroups.h"

#include <fts.h>

#include "src/os/sysfs.h"

char *pt_cgroup_hierarchy(const char *mounts)
{
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);
    g_autofree char *unified = NULL;

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        if (g_strv_length(fields) < 4)
            continue;

        g_auto(GStrv) options = g_strsplit(fields[3], ",", -1);
        if (g_str_equal(fields[2], "cgroup") &&
            g_strv_contains((const char *const *)options, "perf_event"))
            return g_strcompress(fields[1]);
        if (g_str_equal(fields[2], "cgroup2") && !unified)
            unified = g_strcompress(fields[1]);
    }
    return g_steal_pointer(&unified);
}

/* @top and all groups below it. */
static GPtrArray *list_groups(const char *top)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(g_free);
    FTS *walk = fts_open((char *[]){(char *)top, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            g_ptr_array_add(groups, g_strdup(entry->fts_path));
    if (walk)
        fts_close(walk);
    return groups;
}

static bool is_group(const char *folder)
{
    g_autofree char *list = g_build_filename(folder, "cgroup.procs", NULL);

    return g_file_test(list, G_FILE_TEST_EXISTS);
}

static struct pt_error *explain_absence(const char *hierarchy, const char *name)
{
    return pt_error_advise(
        pt_error_create("no control group or running unit '%s' in %s", name, hierarchy),
        "list them with systemd-cgls; a process's own is in /proc/PID/cgroup");
}

static struct pt_error *find_unit(const char *hierarchy, const char *name, char **folder)
{
    static const char *const suffixes[] = {"", ".service", ".scope", ".slice"};
    g_autoptr(GPtrArray) groups = list_groups(hierarchy);
    const char *found = NULL;

    for (size_t i = 0; !found && i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *ending = g_strconcat("/", name, suffixes[i], NULL);

        for (guint k = 1; k < groups->len; k++) {
            const char *group = groups->pdata[k];

            if (!g_str_has_suffix(group, ending))
                continue;
            if (found)
                return pt_error_advise(
                    pt_error_create("several control groups are called '%s'", ending + 1),
                    "give the path, such as %s or %s", found, group);
            found = group;
        }
    }
    *folder = g_strdup(found);
    return found ? NULL : explain_absence(hierarchy, name);
}

static struct pt_error *check_whole_processes(const char *folder)
{
    g_autofree char *type = pt_sysfs_read(folder, "cgroup.type");

    if (g_strcmp0(type, "threaded") != 0)
        return NULL;
    return pt_error_advise(pt_error_create("%s holds single threads, not processes", folder),
                           "name the group above it, or the threads with -t");
}

struct pt_error *pt_cgroup_find_in(const char *hierarchy, const char *name, char **folder)
{
    g_autofree char *whole = g_canonicalize_filename(name, NULL);
    g_autofree char *joined = g_build_filename(hierarchy, name, NULL);
    g_autofree char *found = NULL;
    struct pt_error *error = NULL;
    size_t length = strlen(hierarchy);

    if (g_str_has_prefix(whole, hierarchy) && (!whole[length] || whole[length] == '/') &&
        is_group(whole))
        found = g_steal_pointer(&whole);
    else if (is_group(joined))
        found = g_canonicalize_filename(joined, NULL);
    else
        error = find_unit(hierarchy, name, &found);
    error = error ?: check_whole_processes(found);
    if (!error)
        *folder = g_steal_pointer(&found);
    return error;
}

struct pt_error *pt_cgroup_find(const char *name, char **folder)
{
    g_autofree char *mounts = pt_sysfs_read("/proc/self", "mounts");
    g_autofree char *hierarchy = pt_cgroup_hierarchy(mounts ?: "");

    if (hierarchy)
        return pt_cgroup_find_in(hierarchy, name, folder);
    return pt_error_advise(pt_error_create("no control groups are mounted here"),
                           "mount them: sudo mount -t cgroup2 none /sys/fs/cgroup");
}

GArray *pt_cgroup_processes(const char *folder)
{
    g_autoptr(GPtrArray) groups = list_groups(folder);
    GArray *pids = g_array_new(false, false, sizeof(uint32_t));

    for (guint i = 0; i < groups->len; i++) {
        g_autofree char *text = pt_sysfs_read(groups->pdata[i], "cgroup.procs");

        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            uint32_t pid = strtoul(line, NULL, 10);

            if (pid) /* which stands for those outside our PID namespace */
                g_array_append_val(pids, pid);
        }
    }
    return pids;
}
