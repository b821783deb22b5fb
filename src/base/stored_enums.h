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
    /* Where the source tells no more, these two are all that is ready, and the rest of the blocked.
     */
    PT_THREAD_RUNNING,
    PT_THREAD_SLEEPING,
    PT_THREAD_IN_IO,   /* of an unknown kind */
    PT_THREAD_WAITING, /* for another thread, in an unknown way */
    PT_THREAD_STOPPED,
    PT_THREAD_EXITED,
    PT_THREAD_SPINNING,  /* on a CPU, but only to wait for another thread */
    PT_THREAD_RENAMED,   /* of a thread's row under a name that it no longer has */
    PT_THREAD_RUNNABLE,  /* waits for a CPU */
    PT_THREAD_THROTTLED, /* likewise, because its cgroup has used up its quota */
    PT_THREAD_BLOCKED,   /* for an unknown reason */
    PT_THREAD_ON_LOCK,
    PT_THREAD_ON_CONDITION, /* or a barrier or a semaphore */
    PT_THREAD_ON_PIPE,
    PT_THREAD_ON_SOCKET,
    PT_THREAD_ON_FILE,
    PT_THREAD_ON_POLL,  /* for any of several descriptors */
    PT_THREAD_ON_CHILD, /* for the end of a process or a thread */
    PT_THREAD_STATES
};

enum pt_note_level {
    PT_NOTE_INFO,    /* more could be had, or a choice was made */
    PT_NOTE_WARNING, /* the figures miss something */
};
