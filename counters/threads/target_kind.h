/* What a live source was asked to sample. */
#pragma once

enum pt_target_kind {
    PT_TARGET_PROCESSES, /* with their threads and descendants, present and future */
    PT_TARGET_THREADS,   /* these alone */
    PT_TARGET_LAUNCH,    /* one child of ours that has yet to exec; sampling starts at the exec */
    PT_TARGET_MACHINE,
    PT_TARGET_CGROUP, /* whatever is in a control group or below it, at each moment */
};
