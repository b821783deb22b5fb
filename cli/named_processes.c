#include "cli/named_processes.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/script_name.h"
#include "counters/perf/open_errors.h"
#include "src/base/edit_distance.h"
#include "src/os/procfs.h"

#define IDS_TOLD 8
#define NEAR_NAMES 5
#define LONGEST_NAME 255
#define SHORTEST_PART 3

struct candidate {
    uint32_t pid;
    uint32_t parent_pid;
    uint64_t start_time;
    GPtrArray *names; /* the kernel's, and those of its program and its script */
    GPtrArray *paths; /* of those two */
};

static void clear_candidate(void *element)
{
    struct candidate *candidate = element;

    g_ptr_array_unref(candidate->names);
    g_ptr_array_unref(candidate->paths);
}

/* A relative @path is the process's own. */
static void add_path(struct candidate *candidate, const char *path)
{
    if (!path || !*path)
        return;

    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    g_ptr_array_add(candidate->names, g_strndup(name, LONGEST_NAME));
    g_ptr_array_add(candidate->paths,
                    *path == '/' ? g_strdup(path)
                                 : g_strdup_printf("/proc/%u/cwd/%s", candidate->pid, path));
}

static void add_program_file(struct candidate *candidate)
{
    static const char deleted[] = " (deleted)";
    g_autofree char *link = g_strdup_printf("/proc/%u/exe", candidate->pid);
    g_autofree char *path = g_file_read_link(link, NULL);

    if (path && g_str_has_suffix(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
    add_path(candidate, path);
}

static void add_arguments(struct candidate *candidate)
{
    size_t length = 0;
    g_autofree char *line = pt_procfs_read_all(candidate->pid, 0, "cmdline", &length);
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(1, NULL, true);

    if (!line || !length)
        return;
    for (char *word = line; word < line + length; word += strlen(word) + 1)
        g_ptr_array_add(words, word);
    add_path(candidate, pt_script_name((char **)words->pdata));

    /* A title that the process gave itself, such as "nginx: worker", starts with its name. */
    if (words->len == 1 || !*(char *)words->pdata[1])
        line[strcspn(line, " :")] = '\0';
    add_path(candidate, line);
}

static int oldest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (a->start_time != b->start_time)
        return a->start_time < b->start_time ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static GArray *list_candidates(void)
{
    GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
    g_autoptr(GArray) pids = pt_procfs_processes();

    g_array_set_clear_func(candidates, clear_candidate);
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        struct pt_task_stat stat;

        if (pid == (uint32_t)getpid() || !pt_procfs_stat(pid, 0, &stat) ||
            (stat.exiting && stat.thread_count <= 1))
            continue;

        struct candidate candidate = {pid, stat.parent_pid, stat.start_time,
                                      g_ptr_array_new_with_free_func(g_free),
                                      g_ptr_array_new_with_free_func(g_free)};
        g_ptr_array_add(candidate.names, g_strdup(stat.name));
        add_program_file(&candidate);
        add_arguments(&candidate);
        g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, oldest_first);
    return candidates;
}

/* A name with a slash also stands for the file of that path, by whatever links. */
static bool goes_by(const struct candidate *candidate, const char *name)
{
    if (g_ptr_array_find_with_equal_func(candidate->names, name, g_str_equal, NULL) ||
        g_ptr_array_find_with_equal_func(candidate->paths, name, g_str_equal, NULL))
        return true;

    g_autofree char *wanted = strchr(name, '/') ? realpath(name, NULL) : NULL;
    for (guint i = 0; wanted && i < candidate->paths->len; i++) {
        g_autofree char *path = realpath(candidate->paths->pdata[i], NULL);

        if (g_strcmp0(path, wanted) == 0)
            return true;
    }
    return false;
}

/* --- No match --- */

struct near_name {
    const char *name;
    size_t distance;
};

static int nearest_first(const void *left, const void *right)
{
    const struct near_name *a = left, *b = right;

    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return strcmp(a->name, b->name);
}

static GArray *find_near_names(const GArray *candidates, const char *typed)
{
    GArray *near = g_array_new(false, false, sizeof(struct near_name));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < candidates->len; i++) {
        const GPtrArray *names = g_array_index(candidates, struct candidate, i).names;

        for (guint j = 0; j < names->len; j++) {
            const char *name = names->pdata[j];
            if (!*name || !g_hash_table_add(seen, (char *)name))
                continue;

            size_t distance = pt_edit_distance(typed, name);
            if (distance <= strlen(typed) / 4 + (strlen(typed) > 2) ||
                (strlen(typed) >= SHORTEST_PART && strcasestr(name, typed)))
                g_array_append_vals(near, &(struct near_name){name, distance}, 1);
        }
    }
    g_array_sort(near, nearest_first);
    return near;
}

static struct pt_error *refuse(const GArray *candidates, const char *name)
{
    g_autofree char *typed = g_path_get_basename(name);
    g_autoptr(GArray) near = find_near_names(candidates, typed);
    g_autoptr(GString) list = g_string_new(NULL);
    struct pt_error *error = pt_error_create("no running process is named '%s'", name);

    for (guint i = 0; i < MIN(near->len, NEAR_NAMES); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               g_array_index(near, struct near_name, i).name);
    if (list->len)
        return pt_error_advise(error, "did you mean %s?", list->str);
    return pt_error_advise(error, "run prof-top alone to choose from a list");
}

/* --- Matches --- */

static void tell_matches(const char *name, const GArray *taken, guint refused)
{
    g_autoptr(GString) ids = g_string_new(NULL);

    for (guint i = 0; i < MIN(taken->len, IDS_TOLD); i++)
        g_string_append_printf(ids, "%s%u", i ? ", " : "", g_array_index(taken, uint32_t, i));
    if (taken->len > IDS_TOLD)
        g_string_append_printf(ids, " and %u more", taken->len - IDS_TOLD);
    if (taken->len == 1)
        pt_say("%s is process %s", name, ids->str);
    else
        pt_say("%s is %u processes: %s", name, taken->len, ids->str);
    if (refused)
        pt_say("left out %u more of that name, which only root may profile", refused);
}

static struct pt_error *add_matches(const GArray *candidates, const char *name, GArray *pids)
{
    g_autoptr(GArray) taken = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) is_taken = g_hash_table_new(NULL, NULL);
    g_autoptr(pt_error) obstacle = NULL;
    guint refused = 0;

    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (!goes_by(candidate, name))
            continue;

        struct pt_error *error = pt_explain_target(candidate->pid);
        if (error) {
            refused += pt_procfs_owner(candidate->pid, &(uid_t){0}) && geteuid() != 0;
            obstacle = pt_error_first(obstacle, error);
            continue;
        }
        g_array_append_val(taken, candidate->pid);
        g_hash_table_add(is_taken, GUINT_TO_POINTER(candidate->pid));
        /* A child comes with its parent, and may then end at any moment without harm. */
        if (!g_hash_table_contains(is_taken, GUINT_TO_POINTER(candidate->parent_pid)))
            g_array_append_val(pids, candidate->pid);
    }
    if (!taken->len)
        return obstacle ? g_steal_pointer(&obstacle) : refuse(candidates, name);
    tell_matches(name, taken, refused);
    return NULL;
}

struct pt_error *pt_find_named_processes(struct pt_options *options)
{
    g_autoptr(GArray) candidates = options->process_names->len ? list_candidates() : NULL;
    struct pt_error *error = NULL;

    for (guint i = 0; !error && i < options->process_names->len; i++)
        error = add_matches(candidates, options->process_names->pdata[i], options->pids);
    return error;
}
