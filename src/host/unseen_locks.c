#include "src/host/unseen_locks.h"

#include "src/profile/locks.h"

/* A note cannot be taken back, and an agent may have to wait for its runtime to start. */
#define GRACE (3 * PT_SECOND)

struct runtime_locks {
    const struct pt_task_process *process;
    const char *runtime; /* interned by GLib */
    uint64_t since;
    bool followed;
};

struct pt_unseen_locks {
    struct pt_profile *profile;
    GArray *present;  /* of struct runtime_locks */
    GPtrArray *noted; /* the runtimes that stay unseen, whatever comes */
    bool changed;
};

struct pt_unseen_locks *pt_unseen_locks_create(struct pt_profile *profile)
{
    struct pt_unseen_locks *unseen = g_new(struct pt_unseen_locks, 1);

    *unseen =
        (struct pt_unseen_locks){profile, g_array_new(false, false, sizeof(struct runtime_locks)),
                                 .noted = g_ptr_array_new()};
    return unseen;
}

void pt_unseen_locks_destroy(struct pt_unseen_locks *unseen)
{
    g_array_unref(unseen->present);
    g_ptr_array_unref(unseen->noted);
    g_free(unseen);
}

static struct runtime_locks *entry_at(const struct pt_unseen_locks *unseen, uint32_t index)
{
    return &g_array_index(unseen->present, struct runtime_locks, index);
}

static void follow_locks(struct pt_agent_host *services, const struct pt_agent_process *process,
                         const char *runtime, bool followed)
{
    struct pt_host *host = pt_hosted_of(services)->host;
    struct pt_unseen_locks *unseen = host->unseen_locks;
    struct runtime_locks fresh = {pt_process_of(process), g_intern_string(runtime ?: "a runtime"),
                                  host->time, followed};

    for (uint32_t i = 0; i < unseen->present->len; i++) {
        struct runtime_locks *entry = entry_at(unseen, i);

        if (entry->process == fresh.process && entry->runtime == fresh.runtime) {
            unseen->changed |= followed > entry->followed;
            entry->followed |= followed;
            return;
        }
    }
    g_array_append_val(unseen->present, fresh);
    unseen->changed |= !followed;
}

void pt_offer_unseen_lock_services(struct pt_agent_host *services)
{
    services->follow_locks = follow_locks;
}

static bool is_listed(GPtrArray *runtimes, const struct runtime_locks *entry)
{
    return entry->followed || g_ptr_array_find(runtimes, entry->runtime, NULL);
}

static void note(struct pt_unseen_locks *unseen, const struct runtime_locks *entry)
{
    if (is_listed(unseen->noted, entry))
        return;

    g_autofree char *text = g_strdup_printf(
        "the locks of %s cannot be seen, and are missing from lock-wait", entry->runtime);
    g_ptr_array_add(unseen->noted, (void *)entry->runtime);
    pt_profile_tell(unseen->profile, &(struct pt_note){PT_NOTE_INFO, text, NULL});
}

static void update_fact(struct pt_unseen_locks *unseen)
{
    if (!unseen->changed)
        return;

    g_autoptr(GPtrArray) runtimes = g_ptr_array_copy(unseen->noted, NULL, NULL);
    for (uint32_t i = 0; i < unseen->present->len; i++) {
        if (!is_listed(runtimes, entry_at(unseen, i)))
            g_ptr_array_add(runtimes, (void *)entry_at(unseen, i)->runtime);
    }
    g_ptr_array_add(runtimes, NULL);

    g_autofree char *list = g_strjoinv(", ", (char **)runtimes->pdata);
    pt_profile_lock(unseen->profile);
    if (strcmp(list, pt_profile_find_fact(unseen->profile, PT_UNSEEN_LOCKS_FACT)) != 0)
        pt_profile_put_fact(unseen->profile, PT_UNSEEN_LOCKS_FACT, list);
    pt_profile_unlock(unseen->profile);
    unseen->changed = false;
}

void pt_unseen_locks_after_batch(struct pt_unseen_locks *unseen, uint64_t time)
{
    for (uint32_t i = 0; i < unseen->present->len; i++) {
        struct runtime_locks *entry = entry_at(unseen, i);

        entry->since = entry->since ?: time;
        if (entry->since + GRACE < time)
            note(unseen, entry);
    }
    update_fact(unseen);
}

void pt_unseen_locks_end_program(struct pt_unseen_locks *unseen,
                                 const struct pt_task_process *process)
{
    for (uint32_t i = unseen->present->len; i--;) {
        if (entry_at(unseen, i)->process == process) {
            note(unseen, entry_at(unseen, i));
            g_array_remove_index(unseen->present, i);
        }
    }
    update_fact(unseen);
}
