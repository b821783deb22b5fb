#include "src/os/kernel_version.h"
#include "tests/support/check.h"

TEST(a_kernels_version_is_found_where_distributions_hide_it)
{
    CHECK_EQUAL(pt_kernel_version_parse("6.3.10-arch1-1", "#1 SMP"), PT_LINUX(6, 3, 10));
    CHECK_EQUAL(pt_kernel_version_parse("6.4", NULL), PT_LINUX(6, 4, 0));
    CHECK_EQUAL(pt_kernel_version_parse("6.1.0-9-amd64",
                                        "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"),
                PT_LINUX(6, 1, 27));
    CHECK_EQUAL(pt_kernel_version_parse("unknown", NULL), 0);
}
