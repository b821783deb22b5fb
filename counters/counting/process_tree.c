#include "counters/counting/process_tree.h"

#include <math.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "src/os/sysfs.h"

#define KEY(id) GUINT_TO_POINTER(id)

struct tree_member {
    struct pt_thread_id id; /* its tid is 0 for a whole process */
    uint32_t parent_pid;
    struct pt_cpu_split ticks;
};

struct pt_process_tree {
    enum pt_target_kind target;
    const char *cgroup;
    GHashTable *members;   /* by pid, or for PT_TARGET_THREADS by tid */
    GHashTable *unrelated; /* pids that are known to be no descendants */
    struct pt_cpu_split ticks;
};

static void add_member(struct pt_process_tree *tree, uint32_t pid, uint32_t tid)
{
    struct tree_member member = {.id = {pid, tid}};

    g_hash_table_insert(tree->members, KEY(tid ?: pid), g_memdup2(&member, sizeof member));
}

struct pt_process_tree *pt_process_tree_create(enum pt_target_kind target, const uint32_t *ids,
                                               size_t id_count, const char *cgroup)
{
    struct pt_process_tree *tree = g_new0(struct pt_process_tree, 1);
    struct pt_task_status status;

    tree->target = target;
    tree->cgroup = cgroup;
    tree->members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tree->unrelated = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < id_count; i++)
        if (pt_procfs_status(ids[i], 0, &status))
            add_member(tree, status.pid, target == PT_TARGET_THREADS ? ids[i] : 0);
    return tree;
}

void pt_process_tree_destroy(struct pt_process_tree *tree)
{
    g_hash_table_unref(tree->members);
    g_hash_table_unref(tree->unrelated);
    g_free(tree);
}

static gboolean adopt_if_child(void *pid, void *parent_pid, void *data)
{
    struct pt_process_tree *tree = data;

    if (!g_hash_table_contains(tree->members, parent_pid))
        return false;
    add_member(tree, GPOINTER_TO_UINT(pid), 0);
    return true;
}

static void find_descendants(struct pt_process_tree *tree)
{
    g_autoptr(GArray) pids = pt_procfs_processes();
    g_autoptr(GHashTable) known = tree->unrelated;
    uint32_t own_pid = getpid();

    tree->unrelated = g_hash_table_new(NULL, NULL); /* each with its parent, if it is new */
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        struct pt_task_stat stat = {0};

        if (g_hash_table_contains(tree->members, KEY(pid)))
            continue;
        if (pid != own_pid && !g_hash_table_contains(known, KEY(pid)))
            pt_procfs_stat(pid, pid, &stat);
        g_hash_table_insert(tree->unrelated, KEY(pid), KEY(stat.parent_pid));
    }
    while (g_hash_table_foreach_remove(tree->unrelated, adopt_if_child, tree))
        continue;
}

/* The ticks of one that has gone pass to its parent, and must not be counted again there. */
static gboolean take_ticks(void *key, void *value, void *data)
{
    struct pt_process_tree *tree = data;
    struct tree_member *member = value;
    struct pt_task_stat stat = {0};
    bool is_whole = !member->id.tid;
    bool lives = pt_procfs_stat(member->id.pid, member->id.tid, &stat);

    if (!lives && !(is_whole && g_hash_table_contains(tree->members, KEY(member->parent_pid))))
        return true;

    uint64_t children_system_time = stat.children_time - stat.children_user_time;
    struct pt_cpu_split ticks = {
        (double)(stat.user_time + (is_whole ? stat.children_user_time : 0)),
        (double)(stat.system_time + (is_whole ? children_system_time : 0)),
    };
    tree->ticks.user += ticks.user - member->ticks.user;
    tree->ticks.system += ticks.system - member->ticks.system;
    member->ticks = ticks;
    member->parent_pid = stat.parent_pid;
    return !lives;
}

static struct pt_cpu_split read_machine_ticks(void)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IO_WAIT,
        INTERRUPTS,
        SOFT_INTERRUPTS,
        FIELDS
    };
    g_autofree char *text = NULL;
    double tick = (double)PT_SECOND / (double)sysconf(_SC_CLK_TCK), field[FIELDS];

    g_file_get_contents("/proc/stat", &text, NULL, NULL);
    char *at = text && strchr(text, ' ') ? strchr(text, ' ') : "";
    for (int i = 0; i < FIELDS; i++)
        field[i] = tick * (double)strtoull(at, &at, 10);
    return (struct pt_cpu_split){field[USER] + field[NICE],
                                 field[SYSTEM] + field[INTERRUPTS] + field[SOFT_INTERRUPTS]};
}

/* Those of the first version of control groups have no such file, nor has one that was removed. */
static void read_cgroup_ticks(struct pt_process_tree *tree)
{
    g_autofree char *text = pt_sysfs_read(tree->cgroup, "cpu.stat");
    const char *user = text ? strstr(text, "user_usec ") : NULL;
    const char *system = text ? strstr(text, "system_usec ") : NULL;

    tree->ticks = (struct pt_cpu_split){NAN, NAN};
    if (user && system)
        tree->ticks = (struct pt_cpu_split){strtod(strchr(user, ' '), NULL) * PT_MICROSECOND,
                                            strtod(strchr(system, ' '), NULL) * PT_MICROSECOND};
}

void pt_process_tree_update(struct pt_process_tree *tree)
{
    if (tree->target == PT_TARGET_MACHINE)
        tree->ticks = read_machine_ticks();
    else if (tree->cgroup)
        read_cgroup_ticks(tree);
    else if (tree->target != PT_TARGET_THREADS)
        find_descendants(tree);
    g_hash_table_foreach_remove(tree->members, take_ticks, tree);
}

GArray *pt_process_tree_threads(const struct pt_process_tree *tree)
{
    g_autoptr(GList) members = g_hash_table_get_values(tree->members);
    GArray *threads = g_array_new(false, false, sizeof(struct pt_thread_id));

    for (const GList *link = members; link; link = link->next) {
        struct pt_thread_id id = ((const struct tree_member *)link->data)->id;
        g_autoptr(GArray) tids = id.tid ? NULL : pt_procfs_threads(id.pid);

        if (!tids)
            g_array_append_val(threads, id);
        for (guint i = 0; tids && i < tids->len; i++) {
            id.tid = g_array_index(tids, uint32_t, i);
            g_array_append_val(threads, id);
        }
    }
    return threads;
}

struct pt_cpu_split pt_process_tree_ticks(const struct pt_process_tree *tree)
{
    return tree->ticks;
}
