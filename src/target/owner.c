#include "src/target/owner.h"

#include <sys/stat.h>

void pt_note_owner(struct pt_profile *profile, uint32_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u", pid);
    struct stat status;

    if (stat(folder, &status) != 0)
        return;

    g_autofree char *user = g_strdup_printf("%u", status.st_uid);
    pt_profile_lock(profile);
    const char *known = pt_profile_find_fact(profile, "user");
    if (!*known || g_str_equal(known, "0"))
        pt_profile_put_fact(profile, "user", user);
    else if (status.st_uid != 0 && !g_str_equal(known, user))
        pt_profile_put_fact(profile, "user", "several");
    pt_profile_unlock(profile);
}
