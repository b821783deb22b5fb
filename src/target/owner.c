#include "src/target/owner.h"

#include "src/os/procfs.h"

void pt_note_owner(struct pt_profile *profile, uint32_t pid)
{
    uid_t owner;

    if (!pt_procfs_owner(pid, &owner))
        return;

    g_autofree char *user = g_strdup_printf("%u", owner);
    pt_profile_lock(profile);
    const char *known = pt_profile_find_fact(profile, "user");
    if (!*known || g_str_equal(known, "0"))
        pt_profile_put_fact(profile, "user", user);
    else if (owner != 0 && !g_str_equal(known, user))
        pt_profile_put_fact(profile, "user", "several");
    pt_profile_unlock(profile);
}
