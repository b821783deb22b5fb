/* The timed events that every source emits and the pipeline consumes. An event borrows what it
 * points to, for the length of the call that passes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/base/stored_enums.h"

enum pt_event_kind {
    PT_EVENT_SAMPLE,
    PT_EVENT_MAPPING,
    PT_EVENT_FORK, /* a new thread, or a new process when pid differs from the parent's */
    PT_EVENT_EXEC, /* empties the address space; carries .name */
    PT_EVENT_NAME, /* a thread is first heard of, or renamed */
    PT_EVENT_EXIT,
    PT_EVENT_SWITCH,
    PT_EVENT_CPU_TIME,
    PT_EVENT_LOST,
    PT_EVENT_THROTTLE, /* the kernel held a counter back; carries .counter_time.counter */
    PT_EVENT_COUNTER,
    PT_EVENT_COUNTER_TIME,
    PT_EVENT_NOTE,
    PT_EVENT_FACT,
    PT_EVENT_MESSAGE,     /* for one agent */
    PT_EVENT_STACK_PAGES, /* of a deep stack: those that changed since the thread's last ones */
    PT_EVENT_RETURN,      /* through the trampoline */
    PT_EVENT_COUNT,       /* a counter's own value, which owes nothing to samples */
    PT_EVENT_SCHEDULING,  /* from now on, every switch is told */
    PT_EVENT_WAKE,        /* a blocked thread is made ready */
};

/* User registers, indexed by the kernel's numbering in <asm/perf_regs.h>. */
#define PT_MAX_REGISTERS 33
struct pt_registers {
    uint64_t valid; /* a bit per index */
    uint64_t value[PT_MAX_REGISTERS];
    bool is_32_bit; /* the thread was running 32-bit code */
};

struct pt_counter_value {
    uint32_t counter; /* the source's own number for it, from PT_EVENT_COUNTER */
    uint64_t value;   /* events since the previous sample, scaled if multiplexed */
};

/* Names a whole stack, whose pages came in this thread's PT_EVENT_STACK_PAGES so far. */
struct pt_deep_stack {
    uint64_t sp;
    uint64_t top;    /* 0 if there is none */
    uint64_t digest; /* the sum of its pages' fingerprints */
    uint64_t epoch;  /* see struct pt_overflow_handler */
};

/* Where the return trampoline is: the frame that waits at @pc with @sp, and all above it, were in
 * the thread's previous sample too. The stack's pages from there up may be out of date. */
struct pt_trampoline_mark {
    uint64_t pc;
    uint64_t sp;     /* 0 if the whole stack is new */
    uint64_t serial; /* counts the thread's samples; 0 where no trampoline is at work */
};

/* A function has returned to @pc, with @sp. */
struct pt_return_event {
    uint64_t pc;
    uint64_t sp;
    uint64_t entry; /* where that function begins, or 0 */
};

/* What the hardware says of the load or store at a sample's data address. */
struct pt_access {
    uint32_t latency; /* in cycles. This and the next two are 0 if unknown */
    uint8_t size;
    uint8_t level; /* that served it: a PERF_MEM_LVLNUM_ number */
    bool write;
    bool estimated;          /* from the instruction and the registers, not measured */
    bool modified_elsewhere; /* the line came from a core that had written to it */
    bool remote;             /* it came from another node */
};

struct pt_branch {
    uint64_t from;
    uint64_t to; /* this or the first is 0 where the CPU withholds it */
    bool mispredicted;
    bool unjudged;        /* the CPU does not say whether it was */
    uint16_t cycles;      /* since the previous record; 0 if unknown */
    uint64_t block_start; /* from where the code ran straight up to this branch; or 0 */
};

struct pt_sample_event {
    const struct pt_counter_value *values; /* the one that overflowed, then those that it read */
    uint32_t value_count;
    bool in_kernel; /* where ip lies */
    bool has_cpu;   /* the event's .cpu is known */
    uint64_t ip;
    uint64_t run_time;     /* CPU time that it stands for, in one counter's samples; or 0 */
    uint64_t data_address; /* 0 if the event gives none */
    const struct pt_access *access;   /* or NULL */
    const struct pt_branch *branches; /* the latest that were taken; or NULL */
    uint32_t branch_count;

    /* A precise sample's interrupt comes later than its event. The registers and chains are the
     * event's, or else the interrupt's. It found the user's code at this pc, which is 0 if unknown.
     */
    bool starts_at_interrupt;
    uint64_t interrupt_pc;

    /* Chains that were walked before they reached us: leaf first, without context markers. */
    const uint64_t *kernel_chain;
    const uint64_t *user_chain;
    uint32_t kernel_depth;
    uint32_t user_depth;

    const struct pt_registers *registers; /* NULL for a kernel thread, or when not asked for */
    const uint8_t *stack;                 /* the bytes from the stack pointer upwards */
    uint32_t stack_size;
    bool stack_is_lent;     /* it stays until the sink is told to settle */
    bool stack_reaches_top; /* known to hold all that the thread's stack did */

    /* From the programs that ran in the overflow: an agent's, and our own. */
    uint16_t overflow_slot; /* the agent's: see struct pt_overflow_handler */
    uint32_t overflow_size;
    const void *overflow_bytes;
    struct pt_deep_stack deep;

    struct pt_trampoline_mark mark;
};

#define PT_MAX_BUILD_ID 20
#define PT_KERNEL_PID UINT32_MAX /* owns the kernel's mappings */

/* What a mapping says of its range, at a time for which records may be missing. */
enum pt_mapping_doubt {
    PT_DOUBT_NONE,
    PT_DOUBT_IF_CHANGED, /* it was found later: if other code had the range, either may have run */
    PT_DOUBT_ALL,        /* nothing is known of the range */
};

/* Replaces whatever was mapped in its range. */
struct pt_mapping_event {
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    const char *path; /* as the target sees it, or "[vdso]", "[heap]", "//anon" and the like */
    bool executable;
    bool shared; /* other processes may see what is written to it */
    enum pt_mapping_doubt doubt;

    /* Which file it is: a build id, a device and inode, both, or (all zero) neither. */
    uint8_t build_id_size;
    uint8_t build_id[PT_MAX_BUILD_ID];
    uint32_t device_major;
    uint32_t device_minor;
    uint64_t inode;
    bool is_hearsay;    /* the target's own word, not the kernel's */
    uint64_t head_hash; /* with which it backs that word, see file_head.h; or 0 */

    /* For a mapping that is read from a file. */
    uint64_t recorded_at;  /* when that was last written, in nanoseconds since 1970; or 0 */
    bool build_id_by_path; /* it is that of whatever had the path then, on this machine */
};

/* Announces a counter before its first sample. Announcing a name again updates that metric. */
struct pt_counter_event {
    uint32_t counter;
    const char *name;    /* the metric's name */
    const char *formula; /* set for a metric computed from others, which has no samples */
    enum pt_unit unit;
    uint64_t frequency; /* samples a second, or 0 */
    uint64_t period;    /* events a sample, or 0; both are 0 for one read with its leader */
    bool precise;       /* samples land on the instruction that caused them */
    bool dropped;       /* no longer sampled; its past samples stay */
    bool silent;        /* a hardware counter that has run, and stayed at zero */
    bool counted;       /* PT_EVENT_COUNT will tell its value */
    uint64_t since;     /* when it joined counters that were running; else 0 */
};

struct pt_event {
    enum pt_event_kind kind;
    uint32_t cpu;
    uint32_t pid;
    uint32_t tid;
    uint64_t time; /* events of one source with equal times keep their order */
    union {
        struct pt_sample_event sample;
        struct pt_mapping_event mapping;
        struct pt_counter_event counter;
        struct pt_return_event returned;
        const char *name;
        struct {
            uint32_t parent_pid;
            uint32_t parent_tid;
        } fork;
        struct {
            bool out;
            bool preempted; /* switched out while it could still run */
        } context_switch;
        /* CPU time used since the previous report. With tid 0 it is what no live thread
         * accounts for; with pid 0 too, what no live process does. */
        struct {
            uint64_t used;
            enum pt_thread_state state;
            uint64_t span; /* the time in which it was used; 0 if that is unknown */
        } cpu_time;
        struct {
            const struct pt_stack_page *pages;
            uint32_t count;
        } stack_pages;
        uint64_t lost; /* records */
        /* Time since the previous report for which the counter was wanted, and really ran. */
        struct {
            uint32_t counter;
            uint64_t enabled;
            uint64_t running;
        } counter_time;
        /* Since the previous report, in all threads. */
        struct {
            uint32_t counter;
            uint64_t value;       /* scaled if multiplexed */
            uint64_t missed_time; /* CPU time that the target used out of the counter's reach */
            uint64_t span;
        } count;
        struct {
            enum pt_note_level level;
            const char *text;
            const char *remedy; /* may be NULL */
        } note;
        /* About the run: "command", "host", "cpu", "cpus", "kernel", "architecture". */
        struct {
            const char *key;
            const char *value;
        } fact;
        struct {
            const char *agent; /* its name */
            const void *bytes;
            uint32_t size;
            bool from_target;             /* so its pid and tid may be made up */
            struct pt_sample_event stack; /* registers and stack, or chains, or all zero */
        } message;
        struct {
            uint32_t waker_pid; /* 0 for a timer or a device */
            uint32_t waker_tid;
        } wake;
    };
};

/* Bytes that pt_event_copy needs for @event, a multiple of 8. */
size_t pt_event_size(const struct pt_event *event);

/* Copies @event and all that it points to into @memory, which is 8-byte aligned. */
struct pt_event *pt_event_copy(const struct pt_event *event, void *memory);
