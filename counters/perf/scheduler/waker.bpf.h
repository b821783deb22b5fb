/* On whose behalf a thread is woken. */
#pragma once

#include "src/bpf/kernel.bpf.h"

/* NULL for a timer or a device. */
static __always_inline struct task_struct *current_waker(void)
{
    return bpf_get_current_task_btf();
}
