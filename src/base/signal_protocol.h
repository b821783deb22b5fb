/* What prof-top and the signal engine in its target tell each other. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "src/base/event.h"
#include "src/base/stack_page.h"

#define PT_SIGNAL_CHANNEL_VARIABLE "PROF_TOP_SIGNAL_CHANNEL"
#define PT_SIGNAL_SETTINGS_VARIABLE "PROF_TOP_SIGNAL_SETTINGS"

#define PT_SIGNAL_MAX_EVENTS 16
#define PT_SIGNAL_PAGES_PER_RECORD 32

/* One event for each thread to open. The members of a group follow their leader. */
struct pt_signal_event {
    struct perf_event_attr attr; /* what selects it, and its rate unless it is read */
    uint32_t counter;
    uint8_t follows;
    uint8_t reads_group; /* its samples read its followers, which take none */
    uint8_t keeps_time;  /* its samples stand for the thread's run time */
    uint8_t is_hardware;
    uint8_t scales; /* any time for which it did not run was lost to multiplexing */
    uint8_t gives_data_address;
};

/* They travel in the environment, in hexadecimal, without the events that are not used. */
struct pt_signal_settings {
    uint64_t pid_namespace; /* its inode: ids from any other would mean nothing to prof-top */
    uint64_t timer_period;  /* of the CPU timer that stands in for counter 0; 0 if none can */
    uint64_t data_mappings; /* they are wanted even if no event gives data addresses */
    uint64_t event_count;
    struct pt_signal_event events[PT_SIGNAL_MAX_EVENTS];
};

/* Every record begins with one of these, in 32 bits. */
enum pt_signal_kind {
    PT_SIGNAL_FORK, /* these four are a struct pt_signal_task */
    PT_SIGNAL_EXEC,
    PT_SIGNAL_NAME,
    PT_SIGNAL_EXIT,
    PT_SIGNAL_MAPPING,
    PT_SIGNAL_PAGES,
    PT_SIGNAL_SAMPLE,
    PT_SIGNAL_RETURN,
    PT_SIGNAL_TROUBLE,
    PT_SIGNAL_UNSAFE, /* a sample was dropped, since it landed in the engine; nothing follows */
};

struct pt_signal_task {
    uint32_t kind;
    uint32_t parent_pid;
    uint32_t parent_tid;
    char name[16];
};

struct pt_signal_mapping {
    uint32_t kind;
    uint64_t head_hash; /* of the file, see src/base/file_head.h; or 0 */
    char line[];        /* of /proc/self/maps, up to the record's end */
};

struct pt_signal_pages {
    uint32_t kind;
    struct pt_stack_page pages[];
};

/* The registers are the channel record's own. */
struct pt_signal_sample {
    uint32_t kind;
    uint32_t value_count;
    uint64_t ip;
    uint64_t data_address;
    uint64_t run_time;
    uint64_t enabled; /* these two since the event's previous sample */
    uint64_t running;

    /* The thread's own stack has come as pages. With a top of 0, a copy follows the values. */
    uint64_t top;
    uint64_t digest;
    struct pt_trampoline_mark mark;

    struct pt_counter_value values[];
};

struct pt_signal_return {
    uint32_t kind;
    struct pt_return_event event;
};

enum pt_signal_problem {
    PT_SIGNAL_NO_COUNTER,
    PT_SIGNAL_TIMER_INSTEAD,
    PT_SIGNAL_NO_SIGNAL,
    PT_SIGNAL_NO_MAPS,
    PT_SIGNAL_PID_NAMESPACE,
    PT_SIGNAL_SHADOW_STACK,
    PT_SIGNAL_GO,
    PT_SIGNAL_OCAML,
    PT_SIGNAL_SIGNED_FRAMES,
    PT_SIGNAL_FOREIGN_STACK,
    PT_SIGNAL_NO_STUBS,
    PT_SIGNAL_UNSEEN_JUMPS,
    PT_SIGNAL_PROBLEMS
};

struct pt_signal_trouble {
    uint32_t kind;
    uint32_t problem;
    int32_t os_errno; /* or 0 */
};
