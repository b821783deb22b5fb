#include <math.h>

#include "src/os/cpus.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static void put(const char *name, const char *contents)
{
    g_autofree char *folder = g_path_get_dirname(scratch(name));

    g_mkdir_with_parents(folder, 0700);
    REQUIRE(g_file_set_contents(scratch(name), contents, -1, NULL));
}

TEST(the_tightest_quota_above_a_cgroup_counts)
{
    const char *root = scratch("groups");

    put("groups/pod/cpu.max", "250000 100000\n");
    put("groups/pod/app/cpu.max", "max 100000\n");
    put("groups/pod/job/cpu.max", "50000 100000\n");
    put("groups/pod/app/big/cpu.max", "400000 100000\n");
    put("groups/cpu/cpu.cfs_quota_us", "-1\n");
    put("groups/cpu/old/cpu.cfs_quota_us", "300000\n");
    put("groups/cpu/old/cpu.cfs_period_us", "100000\n");
    CHECK_NEAR(pt_cgroup_quota(root, "0::/pod/app\n"), 2.5, 1e-9);
    CHECK_NEAR(pt_cgroup_quota(root, "0::/pod/job\n"), 0.5, 1e-9);
    CHECK_NEAR(pt_cgroup_quota(root, "5:cpuset:/pod\n4:cpu,cpuacct:/old\n0::/\n"), 3, 1e-9);
    CHECK_NEAR(pt_cgroup_quota(root, "0::/pod/app/big\n"), 2.5, 1e-9);
    CHECK(isinf(pt_cgroup_quota(root, "2:cpu,cpuacct:/\n0::/\n")));
    CHECK(isinf(pt_cgroup_quota(root, "3:cpuset:/old\n0::/\n")));
    CHECK(isinf(pt_cgroup_quota(root, "0::/../groups/pod\nnonsense\n::")));
}
