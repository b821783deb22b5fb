#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

TEST(our_own_status_agrees_with_the_system_calls)
{
    struct pt_task_status status;
    struct pt_task_stat stat;

    REQUIRE(pt_procfs_status(getpid(), 0, &status) && pt_procfs_stat(getpid(), 0, &stat));
    CHECK_EQUAL(status.pid, getpid());
    CHECK_EQUAL(status.own_tid, getpid());
    CHECK_EQUAL(status.parent_pid, getppid());
    CHECK_EQUAL(status.real_user, getuid());
    CHECK_EQUAL(status.effective_user, geteuid());
    CHECK(status.library_kib > 0 && status.library_kib < status.mapped_kib);
    CHECK(stat.start_time > 0 && stat.start_time <= pt_clock_read(CLOCK_BOOTTIME));
    CHECK(!stat.is_kernel_thread);
    CHECK(!pt_procfs_status(UINT32_MAX, 0, &status));
}
