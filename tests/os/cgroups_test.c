/* Finding control groups, in a tree of ordinary folders. */
#include "src/os/cgroups.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static const char *make_group(const char *path, const char *processes)
{
    const char *folder = text("%s%s", scratch("groups"), path);

    REQUIRE(!g_mkdir_with_parents(folder, 0755));
    REQUIRE(g_file_set_contents(text("%s/cgroup.procs", folder), processes, -1, NULL));
    return folder;
}

/* The folder, or else the error's cause. */
static const char *find(const char *name)
{
    char *folder = NULL;
    g_autoptr(pt_error) error = pt_cgroup_find_in(scratch("groups"), name, &folder);

    return error ? text("%s", error->cause) : check_defer(g_free, folder);
}

TEST(a_group_is_found_by_folder_by_path_and_by_unit)
{
    const char *web = make_group("/system.slice/web.service", "");

    make_group("/system.slice/my-web.service", "");
    CHECK_TEXT(find(web), web);
    CHECK_TEXT(find("/system.slice/web.service/"), web);
    CHECK_TEXT(find("system.slice/web.service"), web);
    CHECK_TEXT(find("web.service"), web);
    CHECK_TEXT(find("web"), web);
    CHECK_CONTAINS(find("eb"), "no control group or running unit 'eb'");
    CHECK_CONTAINS(find("/etc"), "no control group");
}

TEST(a_name_that_two_groups_have_is_refused)
{
    make_group("/system.slice/dbus.service", "");
    make_group("/user.slice/dbus.service", "");
    CHECK_CONTAINS(find("dbus"), "several control groups are called 'dbus.service'");
}

TEST(the_groups_below_add_their_processes)
{
    const char *top = make_group("/top", "11\n0\n");

    make_group("/top/a/b", "200\n3000\n");
    make_group("/other", "7\n");

    g_autoptr(GArray) pids = pt_cgroup_processes(top);
    REQUIRE(pids->len == 3);

    const uint32_t *pid = (const uint32_t *)pids->data;
    CHECK_EQUAL(pid[0] + pid[1] + pid[2], 3211);
}

TEST(the_hierarchy_is_the_one_with_the_controller_of_perf_events)
{
    const char *unified = "cgroup /sys/fs/cgroup/cpu cgroup rw,cpu 0 0\n"
                          "cgroup2 /sys/fs/cgroup/a\\040b cgroup2 rw 0 0\n";
    const char *both = text("%scgroup /sys/fs/cgroup/perf cgroup rw,perf_event 0 0\n", unified);

    CHECK_TEXT(check_defer(g_free, pt_cgroup_hierarchy(unified)), "/sys/fs/cgroup/a b");
    CHECK_TEXT(check_defer(g_free, pt_cgroup_hierarchy(both)), "/sys/fs/cgroup/perf");
    CHECK(!pt_cgroup_hierarchy("proc /proc proc rw 0 0\n"));
}
