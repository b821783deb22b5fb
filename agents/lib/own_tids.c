#include "agents/lib/own_tids.h"

#include "src/base/clock.h"
#include "src/os/procfs.h"

#define LIFETIME (10 * PT_SECOND) /* ids are used again */

void pt_own_tids_clear(struct pt_own_tids *tids)
{
    g_clear_pointer(&tids->known, g_hash_table_unref);
}

static uint32_t own_tid_of(const struct pt_own_tids *tids, uint32_t tid)
{
    struct pt_task_status status;

    return pt_procfs_status(tids->pid, tid, &status) ? status.own_tid : 0;
}

static void remember(struct pt_own_tids *tids, uint32_t own_tid, uint32_t tid)
{
    g_hash_table_insert(tids->known, GUINT_TO_POINTER(own_tid), GUINT_TO_POINTER(tid));
}

static void search(struct pt_own_tids *tids, uint32_t own_tid)
{
    bool is_ours = own_tid_of(tids, own_tid) == own_tid;

    remember(tids, own_tid, is_ours ? own_tid : 0);
    if (is_ours)
        return;

    /* The newest come last, and are the likeliest to be unknown. */
    g_autoptr(GArray) threads = pt_procfs_threads(tids->pid);
    for (uint32_t i = threads->len, found = 0; found != own_tid && i-- > 0;) {
        uint32_t tid = g_array_index(threads, uint32_t, i);

        found = own_tid_of(tids, tid);
        remember(tids, found, tid);
    }
}

uint32_t pt_own_tids_find(struct pt_own_tids *tids, uint32_t own_tid, uint64_t now)
{
    if (!own_tid)
        return 0;
    if (!tids->known || now > tids->known_since + LIFETIME) {
        pt_own_tids_clear(tids);
        tids->known = g_hash_table_new(NULL, NULL);
        tids->known_since = now;
    }
    if (!g_hash_table_contains(tids->known, GUINT_TO_POINTER(own_tid)))
        search(tids, own_tid);
    return GPOINTER_TO_UINT(g_hash_table_lookup(tids->known, GUINT_TO_POINTER(own_tid)));
}
