/* Vocabulary shared by sources, the process model and the profile. Recordings store these
 * numbers: add at the end, and never renumber. */
#pragma once

enum pt_module_kind {
    PT_MODULE_MARKER,    /* holds [truncated] and its like */
    PT_MODULE_FILE,      /* an executable or a library */
    PT_MODULE_VDSO,      /* the kernel's library in every process */
    PT_MODULE_KERNEL,    /* the kernel and its modules */
    PT_MODULE_ANONYMOUS, /* memory with no file behind it: generated code, heap, stack */
    PT_MODULE_LOGICAL,   /* an agent's frames, which have no address */
};

enum pt_unit {
    PT_UNIT_COUNT,
    PT_UNIT_NANOSECONDS,
    PT_UNIT_RATIO,   /* derived, shown as a number */
    PT_UNIT_PERCENT, /* derived, a fraction shown as a percentage */
};

enum pt_thread_state {
    PT_THREAD_UNKNOWN,
    PT_THREAD_RUNNING,  /* on a CPU, or ready for one */
    PT_THREAD_SLEEPING, /* blocked, and not known to be either of the next two */
    PT_THREAD_IN_IO,
    PT_THREAD_WAITING, /* for another thread */
    PT_THREAD_STOPPED,
    PT_THREAD_EXITED,
    PT_THREAD_SPINNING, /* on a CPU, but only to wait for another thread */
    PT_THREAD_RENAMED,  /* of a thread's row under a name that it no longer has */
    PT_THREAD_STATES
};

enum pt_note_level {
    PT_NOTE_INFO,    /* more could be had, or a choice was made */
    PT_NOTE_WARNING, /* the figures miss something */
};
