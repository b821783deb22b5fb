#include "src/target/tasks.h"

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "src/profile/bounds.h"
#include "src/profile/thread_states.h"

#define KEEP_EXITED (2 * PT_SECOND)
#define MAX_INHERITED_MAPPINGS 8000000
#define MAX_FORMER_ROWS 256
#define LONGEST_COMMAND_PAUSE (60 * PT_SECOND)
#define MIN_CUT_NAME 12 /* the kernel's 15 bytes, less a part of a character */

/* A thread that names itself within these did so as part of its start. */
#define START_RUN_TIME (3 * PT_MILLISECOND)
#define START_TIME PT_SECOND

struct pt_tasks {
    struct pt_profile *profile;
    uint32_t rank;
    struct pt_task_listener listener;
    GHashTable *processes; /* by pid */
    GHashTable *threads;   /* by tid */
    GQueue exited;         /* of tids, oldest first */
    size_t inherited;      /* the sum over all processes */
};

struct pt_tasks *pt_tasks_create(struct pt_profile *profile, uint32_t rank,
                                 struct pt_task_listener listener)
{
    struct pt_tasks *tasks = g_new(struct pt_tasks, 1);

    *tasks = (struct pt_tasks){.profile = profile,
                               .rank = rank,
                               .listener = listener,
                               .processes = g_hash_table_new(NULL, NULL),
                               .threads = g_hash_table_new(NULL, NULL)};
    return tasks;
}

static void release_row(struct pt_tasks *tasks, void (*release)(struct pt_profile *, uint32_t),
                        uint32_t row)
{
    if (row == PT_NONE)
        return;
    pt_profile_lock(tasks->profile);
    release(tasks->profile, row);
    pt_profile_unlock(tasks->profile);
}

static void set_text(char **text, const char *value)
{
    char *copy = g_strdup(value);

    g_free(*text);
    *text = copy;
}

static void clear_former_row(void *former)
{
    g_free(((struct pt_former_row *)former)->name);
}

static void destroy_task(struct pt_tasks *tasks, struct pt_task *task)
{
    tasks->listener.thread_gone(tasks->listener.user, task);
    release_row(tasks, pt_profile_release_thread, task->row);
    for (guint i = 0; task->former_rows && i < task->former_rows->len; i++)
        release_row(tasks, pt_profile_release_thread,
                    g_array_index(task->former_rows, struct pt_former_row, i).row);
    g_clear_pointer(&task->former_rows, g_array_unref);
    g_free(task->name);
    g_free(task->row_name);
    g_free(task);
}

static void inherit_space(struct pt_tasks *tasks, struct pt_task_process *process,
                          const struct pt_task_process *parent)
{
    if (parent && tasks->inherited + parent->space.count > MAX_INHERITED_MAPPINGS) {
        pt_profile_tell(tasks->profile,
                        &(struct pt_note){PT_NOTE_WARNING,
                                          "forked processes have more than 8,000,000 mappings "
                                          "between them: further ones lack names and callers",
                                          "profile fewer processes at a time"});
        parent = NULL;
    }
    if (parent)
        pt_space_init_copy(&process->space, &parent->space);
    else
        pt_space_init(&process->space);
    process->inherited = process->space.count;
    tasks->inherited += process->inherited;
}

static void drop_space(struct pt_tasks *tasks, struct pt_task_process *process)
{
    tasks->inherited -= process->inherited;
    pt_space_deinit(&process->space);
}

static void forget_process(struct pt_tasks *tasks, struct pt_task_process *process)
{
    /* First, since an agent may still ask for the remainder. */
    tasks->listener.process_gone(tasks->listener.user, process);
    if (process->remainder)
        destroy_task(tasks, process->remainder);
    release_row(tasks, pt_profile_release_process, process->row);
    if (pt_tasks_find_process(tasks, process->pid) == process)
        g_hash_table_remove(tasks->processes, GUINT_TO_POINTER(process->pid));
    drop_space(tasks, process);
    g_free(process->command);
    g_free(process);
}

static void forget_thread(struct pt_tasks *tasks, struct pt_task *task)
{
    struct pt_task_process *process = task->process;

    g_hash_table_remove(tasks->threads, GUINT_TO_POINTER(task->tid));
    destroy_task(tasks, task);
    if (--process->threads == 0)
        forget_process(tasks, process);
}

void pt_tasks_destroy(struct pt_tasks *tasks)
{
    g_autoptr(GList) threads = g_hash_table_get_values(tasks->threads);
    for (GList *item = threads; item; item = item->next)
        forget_thread(tasks, item->data);

    g_autoptr(GList) processes = g_hash_table_get_values(tasks->processes);
    for (GList *item = processes; item; item = item->next)
        forget_process(tasks, item->data);

    g_hash_table_unref(tasks->threads);
    g_hash_table_unref(tasks->processes);
    g_queue_clear(&tasks->exited);
    g_free(tasks);
}

struct pt_task_process *pt_tasks_find_process(struct pt_tasks *tasks, uint32_t pid)
{
    return g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
}

static struct pt_task *find_thread(struct pt_tasks *tasks, uint32_t tid)
{
    return g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(tid));
}

/* Takes the pid over from any earlier process, which goes when its last thread does. */
static struct pt_task_process *add_process(struct pt_tasks *tasks, uint32_t pid,
                                           const struct pt_task_process *parent)
{
    struct pt_task_process *earlier = pt_tasks_find_process(tasks, pid);
    struct pt_task_process *process = g_new0(struct pt_task_process, 1);

    process->pid = pid;
    process->row = PT_NONE;
    process->command = parent ? g_strdup(parent->command) : NULL;
    inherit_space(tasks, process, parent);
    g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
    if (earlier && !earlier->threads)
        forget_process(tasks, earlier);
    return process;
}

static struct pt_task *create_task(struct pt_task_process *process, uint32_t tid, const char *name)
{
    struct pt_task *task = g_new0(struct pt_task, 1);

    task->tid = tid;
    task->row = PT_NONE;
    task->process = process;
    g_strlcpy(task->kernel_name, name, sizeof(task->kernel_name));
    task->name = g_strdup(task->kernel_name);
    task->row_name = g_strdup(task->kernel_name);
    return task;
}

static struct pt_task *add_thread(struct pt_tasks *tasks, struct pt_task_process *process,
                                  uint32_t tid, const char *name)
{
    struct pt_task *task = create_task(process, tid, name);
    struct pt_task *earlier = find_thread(tasks, tid);

    process->threads++;
    if (!*process->name)
        g_strlcpy(process->name, name, sizeof(process->name));
    if (earlier)
        forget_thread(tasks, earlier);
    g_hash_table_insert(tasks->threads, GUINT_TO_POINTER(tid), task);
    return task;
}

struct pt_task *pt_tasks_find_in(struct pt_tasks *tasks, struct pt_task_process *process,
                                 uint32_t tid)
{
    if (tid) {
        struct pt_task *task = find_thread(tasks, tid);

        return task && task->process == process ? task : NULL;
    }
    if (!process->remainder)
        process->remainder = create_task(process, 0, process->pid ? "[other]" : "[idle]");
    return process->remainder;
}

struct pt_task *pt_tasks_get(struct pt_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct pt_task *task = find_thread(tasks, tid);
    if (task && task->process->pid == pid)
        return task;

    struct pt_task_process *process =
        pt_tasks_find_process(tasks, pid) ?: add_process(tasks, pid, NULL);
    return tid ? add_thread(tasks, process, tid, process->name)
               : pt_tasks_find_in(tasks, process, 0);
}

/* The kernel's name for it, completed from the command line if the kernel has cut it. */
static char *program_name(const struct pt_task *task)
{
    const struct pt_task_process *process = task->process;
    const char *name = *process->name ? process->name : task->kernel_name;
    bool may_be_cut = process->command && strlen(name) == sizeof(process->name) - 1;

    for (const char *at = process->command; may_be_cut && (at = strstr(at, name)); at++) {
        size_t length = strlen(name) + strcspn(at + strlen(name), " '/:");

        if ((at == process->command || strchr(" '/", at[-1])) && at[length] != '/')
            return g_strndup(at, length);
    }
    return g_strdup(name);
}

static void write_rows(struct pt_tasks *tasks, struct pt_task *task, enum pt_thread_state state)
{
    struct pt_task_process *process = task->process;
    g_autofree char *name = program_name(task);

    pt_profile_lock(tasks->profile);
    struct pt_process process_row = {process->pid, tasks->rank, name,
                                     pt_profile_find_fact(tasks->profile, "host"),
                                     process->command};
    process->row = pt_profile_put_process(tasks->profile, process->row, &process_row);

    struct pt_thread thread_row = {process->row, task->tid, task->row_name, state};
    task->row = pt_profile_put_thread(tasks->profile, task->row, &thread_row);
    pt_profile_unlock(tasks->profile);
}

/* Sets the row aside, and takes up the one that the present name had before, if any. */
static void change_row(struct pt_tasks *tasks, struct pt_task *task)
{
    struct pt_former_row left = {task->row, g_strdup(task->row_name), .seen_time = task->seen_time,
                                 .held_time =
                                     task->named_at - MIN(task->held_since, task->named_at)};
    GArray *rows = task->former_rows ?: g_array_new(false, false, sizeof(left));

    write_rows(tasks, task, PT_THREAD_RENAMED);
    g_array_set_clear_func(rows, clear_former_row);
    task->former_rows = g_array_append_val(rows, left);
    task->row = PT_NONE;
    task->seen_time = 0;
    task->held_since = MAX(task->held_since, task->named_at);
    for (guint i = rows->len; i-- > rows->len - MIN(rows->len, MAX_FORMER_ROWS);) {
        const struct pt_former_row *former = &g_array_index(rows, struct pt_former_row, i);

        if (g_str_equal(former->name, task->name)) {
            task->row = former->row;
            task->seen_time = former->seen_time;
            task->held_since -= MIN(former->held_time, task->held_since);
            g_array_remove_index(rows, i);
            return;
        }
    }
    while (rows->len > MAX_FORMER_ROWS) {
        const struct pt_former_row *oldest = &g_array_index(rows, struct pt_former_row, 0);

        if (oldest->seen_time) /* it awaits the next reading */
            break;
        release_row(tasks, pt_profile_release_thread, oldest->row);
        g_array_remove_index(rows, 0);
    }
}

uint32_t pt_task_row(struct pt_tasks *tasks, struct pt_task *task)
{
    if (task->row != PT_NONE && g_str_equal(task->name, task->row_name))
        return task->row;
    if (task->row != PT_NONE)
        change_row(tasks, task);
    else
        task->held_since = task->named_at;
    set_text(&task->row_name, task->name);
    write_rows(tasks, task, task->state);
    return task->row;
}

static bool had_row_named(const struct pt_task *task, const char *name)
{
    for (guint i = 0; task->former_rows && i < task->former_rows->len; i++) {
        if (g_str_equal(g_array_index(task->former_rows, struct pt_former_row, i).name, name))
            return true;
    }
    return false;
}

void pt_task_set_full_name(struct pt_tasks *tasks, struct pt_task *task, const char *name,
                           uint64_t time)
{
    if (task->name_origin == PT_NAME_FULL) {
        if (!g_str_equal(task->name, name))
            task->named_at = time;
    } else if (g_str_equal(task->name, task->row_name) && !had_row_named(task, name)) {
        set_text(&task->row_name, name);
        if (task->row != PT_NONE)
            write_rows(tasks, task, task->state);
    }
    set_text(&task->name, name);
    task->name_origin = PT_NAME_FULL;
}

void pt_task_set_state(struct pt_tasks *tasks, struct pt_task *task, enum pt_thread_state state)
{
    if (task->state == state || task->state == PT_THREAD_EXITED)
        return;
    task->state = state;
    if (task->row != PT_NONE)
        write_rows(tasks, task, state);
}

void pt_task_follow_state(struct pt_tasks *tasks, struct pt_task *task, enum pt_thread_state state)
{
    task->state_is_followed = true;
    /* A stop may pass for one more block. */
    if (task->state != PT_THREAD_STOPPED || !pt_thread_state_is_blocked(state))
        pt_task_set_state(tasks, task, state);
}

void pt_tasks_admit_outsiders(struct pt_tasks *tasks)
{
    static const char name[] = "[idle/outside]";
    struct pt_task *task = pt_tasks_get(tasks, 0, 0);

    if (g_str_equal(task->name, name))
        return;
    g_strlcpy(task->kernel_name, name, sizeof(task->kernel_name));
    set_text(&task->name, name);
    set_text(&task->row_name, name);
    write_rows(tasks, task, task->state);
}

void pt_tasks_read_command(struct pt_tasks *tasks, uint32_t pid, uint64_t time)
{
    struct pt_task *task = find_thread(tasks, pid);
    struct pt_task_process *process = task ? task->process : NULL;

    if (!process || process->pid != pid || time < process->command_due)
        return;
    process->command_due = time + process->command_pause;
    process->command_pause =
        CLAMP(2 * process->command_pause, PT_SECOND / 8, LONGEST_COMMAND_PAUSE);

    /* The process runs ahead of its events, and may have become another program. */
    g_autofree char *command = pt_procfs_command(pid);
    char name[sizeof(process->name) + 1];
    if (!command || g_strcmp0(command, process->command) == 0 ||
        pt_procfs_read(pid, 0, "comm", name, sizeof(name)) <= 0 ||
        strlen(name) != strlen(process->name) + 1 || !g_str_has_prefix(name, process->name))
        return;
    set_text(&process->command, command);
    if (task->row != PT_NONE)
        write_rows(tasks, task, task->state);
}

static bool awaits_own_name(const struct pt_task *task, uint64_t time)
{
    return task->name_origin == PT_NAME_ASSUMED ||
           (task->name_origin == PT_NAME_INHERITED && task->run_time < START_RUN_TIME &&
            time < task->named_at + START_TIME);
}

/* An agent reads the target's memory ahead of the events, so it may have told of this name. */
static bool is_cut_from_full_name(const struct pt_task *task, const char *name)
{
    return task->name_origin == PT_NAME_FULL &&
           !strncmp(task->name, name, MAX(strlen(name), MIN_CUT_NAME));
}

static void rename_task(struct pt_tasks *tasks, struct pt_task *task, const struct pt_event *event)
{
    struct pt_task_process *process = task->process;
    bool is_exec = event->kind == PT_EVENT_EXEC;
    bool is_same = !strncmp(task->kernel_name, event->name, sizeof(task->kernel_name) - 1);

    if (!task->tid || (is_same && !is_exec && task->name_origin != PT_NAME_ASSUMED))
        return;
    g_strlcpy(task->kernel_name, event->name, sizeof(task->kernel_name));
    if (is_exec || !is_cut_from_full_name(task, task->kernel_name)) {
        if (awaits_own_name(task, event->time) && !task->former_rows &&
            g_str_equal(task->name, task->row_name))
            set_text(&task->row_name, task->kernel_name);
        set_text(&task->name, task->kernel_name);
        task->name_origin = is_exec ? PT_NAME_INHERITED : PT_NAME_CHOSEN;
        task->named_at = event->time;
    }
    if (task->tid == process->pid || !*process->name)
        g_strlcpy(process->name, event->name, sizeof(process->name));
    if (task->row != PT_NONE)
        write_rows(tasks, task, task->state);
}

static void end_task(struct pt_tasks *tasks, struct pt_task *task, uint64_t time)
{
    pt_task_set_state(tasks, task, PT_THREAD_EXITED);
    task->exit_time = time;
    g_queue_push_tail(&tasks->exited, GUINT_TO_POINTER(task->tid));
}

static void apply_fork(struct pt_tasks *tasks, const struct pt_event *event)
{
    const struct pt_task *parent = find_thread(tasks, event->fork.parent_tid);
    const struct pt_task *known = find_thread(tasks, event->tid);
    struct pt_task_process *process = pt_tasks_find_process(tasks, event->pid);

    /* One that is born during an attach is also found in /proc, and perf invents forks. */
    if (!event->tid || (known && known->process == process && known->state != PT_THREAD_EXITED))
        return;

    g_autofree char *name = g_strdup(parent ? parent->kernel_name : "");
    if (event->pid == event->tid && event->pid != event->fork.parent_pid)
        process =
            add_process(tasks, event->pid, pt_tasks_find_process(tasks, event->fork.parent_pid));

    struct pt_task *task =
        add_thread(tasks, process ?: add_process(tasks, event->pid, NULL), event->tid, name);
    task->birth_time = event->time;
    task->name_origin = *name && event->time ? PT_NAME_INHERITED : PT_NAME_ASSUMED;
    task->named_at = event->time;
}

static void apply_exec(struct pt_tasks *tasks, const struct pt_event *event)
{
    struct pt_task *task = pt_tasks_get(tasks, event->pid, event->tid);
    struct pt_task_process *process = task->process;

    /* Another thread that execs takes the leader's id, and its old one never exits. */
    if (task->state == PT_THREAD_EXITED)
        task = add_thread(tasks, process, event->tid, event->name);
    if (process->threads > 1) {
        GHashTableIter others;
        struct pt_task *other;

        g_hash_table_iter_init(&others, tasks->threads);
        while (g_hash_table_iter_next(&others, NULL, (void **)&other)) {
            if (other->process == process && other != task && other->state != PT_THREAD_EXITED)
                end_task(tasks, other, event->time);
        }
    }
    drop_space(tasks, process);
    inherit_space(tasks, process, NULL);
    process->main_tid = 0;
    *process->pausing_name = 0;
    g_clear_pointer(&process->command, g_free);
    process->command_due = process->command_pause = 0;
    task->after_exec = true;
    rename_task(tasks, task, event);
}

void pt_tasks_apply(struct pt_tasks *tasks, const struct pt_event *event)
{
    if (event->kind == PT_EVENT_FORK)
        apply_fork(tasks, event);
    else if (event->kind == PT_EVENT_EXEC)
        apply_exec(tasks, event);
    else if (event->kind == PT_EVENT_NAME)
        rename_task(tasks, pt_tasks_get(tasks, event->pid, event->tid), event);
    else if (event->kind == PT_EVENT_EXIT && find_thread(tasks, event->tid))
        end_task(tasks, find_thread(tasks, event->tid), event->time);
}

void pt_tasks_sweep(struct pt_tasks *tasks, uint64_t time)
{
    while (tasks->exited.length) {
        struct pt_task *task =
            find_thread(tasks, GPOINTER_TO_UINT(g_queue_peek_head(&tasks->exited)));
        bool exited = task && task->state == PT_THREAD_EXITED;

        if (exited && task->exit_time + KEEP_EXITED > time)
            break;
        g_queue_pop_head(&tasks->exited);
        if (exited)
            forget_thread(tasks, task);
    }
}
