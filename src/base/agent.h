/*
 * The interface between prof-top and its agents. An agent teaches the profiler about one runtime.
 * It is a shared object that defines `const struct pt_agent pt_agent`, and links nothing of
 * prof-top's: every service comes through struct pt_agent_host. See prof-top-agent(3).
 *
 * Threads. The host calls an agent from one thread at a time, in the order of the events' times,
 * and its services may be used only within those calls. The exceptions are listen() and glance(),
 * and the walks that it allows with share_walks().
 *
 * Time. Every time is nanoseconds on CLOCK_MONOTONIC. Calls run up to some tenths of a second
 * behind the target, so its memory may have changed since the moment that a call is about.
 *
 * Ownership. What either side passes is borrowed for the call, unless it says otherwise.
 *
 * Growth. A built agent keeps working with later versions. They add members at the end of struct
 * pt_agent and of the structs marked "The host's", which an agent never allocates. No other struct
 * changes. They also add values to enums, so ignore those that you do not know. Set to zero every
 * member that you have no use for.
 */
#ifndef PROF_TOP_AGENT_H
#define PROF_TOP_AGENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PT_AGENT_VERSION 2

/* --- The target --- */

/* The host's, like a thread. Each lasts until the agent has heard of its end. */
struct pt_agent_process {
    uint32_t pid;
    void *data; /* the agent's to set; starts as NULL */
    /* Within process_start(): the process that has just forked this one, or else NULL. */
    const struct pt_agent_process *parent;
};

struct pt_agent_thread {
    uint32_t tid;
    struct pt_agent_process *process;
    void *data; /* likewise */
};

/* An executable mapping, which replaces whatever was in its range. A copy of this struct, with its
 * strings, is good until finish(). */
struct pt_agent_module {
    const char *name;     /* "libc.so.6", or "[anon]" */
    const char *path;     /* as the target sees it */
    const char *build_id; /* hex, or "" */
    bool anonymous;       /* has no file, as with generated code */
    uint64_t start;
    uint64_t end;
    uint64_t bias; /* runtime address minus ELF address */
    void *handle;  /* for the host */
};

enum pt_agent_thread_event {
    PT_AGENT_SWITCHED_IN, /* these three only after follow_switches() */
    PT_AGENT_PREEMPTED,
    PT_AGENT_BLOCKED,
    PT_AGENT_EXITED,
    PT_AGENT_WOKEN, /* after follow_switches(), and only with privileges; it may still be running */
};

/* --- Frames and contexts --- */

/* Ids from the host, good until finish(). */
typedef uint32_t pt_agent_frame_id;   /* 0 is none */
typedef uint64_t pt_agent_context_id; /* a stack of frames; 0 is the empty one */
typedef uint32_t pt_agent_datum_id;   /* a variable or a lock; 0 is none */
typedef uint32_t pt_agent_metric_id;

/* A logical frame. Any string but the name may be NULL. */
struct pt_agent_frame {
    const char *name;
    const char *signature; /* tells overloads apart */
    const char *module;    /* NULL for a marker, such as "[nothing running]" */
    const char *file;
    uint32_t line;
    bool glue; /* the runtime's own machinery, which the user can hide */
};

/* A physical frame, as the symbol tables have it. Both strings last until finish(). */
struct pt_agent_native_frame {
    const char *module; /* its name, or "" */
    const char *symbol; /* still mangled; NULL if there is none */
};

enum pt_agent_frame_kind {
    PT_AGENT_FRAME_OTHER,     /* in a file or the kernel, or a marker */
    PT_AGENT_FRAME_ANONYMOUS, /* in generated code that has no name */
    PT_AGENT_FRAME_DECLARED,  /* in generated code that declare_code() has named */
    PT_AGENT_FRAME_LOGICAL,   /* from intern_frame() */
};

/* --- Walking a stack --- */

/* The host's: one physical frame of a stack that is being unwound, from the innermost outwards. */
struct pt_agent_walk {
    struct pt_agent_thread *thread;
    uint64_t time;
    uint64_t pc;
    uint64_t sp;
    uint64_t frame_pointer; /* 0 where it is unknown */
    bool after_call;        /* pc is a return address, so the frame's code is at pc - 1 */
    bool innermost;         /* of the physical frames in user code */
    uint32_t depth;         /* how many frames have been pushed, by anyone */

    /* Since version 2. */
    bool of_sample;  /* a counter's, not a wait's or a message's */
    bool ahead;      /* of its turn, and beside others: see share_walks() */
    uint32_t worker; /* no two walks at a time have the same; 0 unless it is ahead */
};

#define PT_AGENT_MAX_WORKERS 16

/* Which walks an agent can take at the same time. */
enum pt_agent_sharing {
    PT_AGENT_ONE_AT_A_TIME,
    PT_AGENT_ONE_PER_PROCESS,
    PT_AGENT_ONE_PER_THREAD,
};

enum pt_agent_step {
    PT_AGENT_DECLINED, /* not the agent's frame after all: what it pushed or moved is undone */
    PT_AGENT_CALLER,   /* the walk has been moved to the caller */
    PT_AGENT_ROOT,     /* this frame is provably the thread's first */
    PT_AGENT_STUCK,    /* the caller is unknown, so the stack is marked [truncated] */
    PT_AGENT_IN_TURN, /* only for a walk that is ahead: it ends here, and is repeated in its turn */
};

/* --- Generated code --- */

/* The source line of generated code, from this offset up to the next entry's. */
struct pt_agent_line {
    uint32_t offset;
    uint32_t line;    /* or 0 */
    const char *file; /* NULL for that of the code's frame */
};

enum pt_agent_code_flag {
    PT_AGENT_CODE_INDIVISIBLE = 1, /* all of it ends when other code covers a part */
    PT_AGENT_CODE_OVER_FILES = 2,  /* it counts even where a mapped file has symbols */
    PT_AGENT_CODE_WEAK = 4,        /* it counts only where no code has ever been */
    PT_AGENT_CODE_TRAMPOLINE = 8,  /* it makes a frame of two words, calls, and returns */
    /* It may or may not have come yet. If other code has been in its range, that range has no name
     * until the code is declared again without this flag. */
    PT_AGENT_CODE_UNSURE = 16,
};

/* A range of generated code. The first three members and the frame's name must be set. */
struct pt_agent_code {
    uint64_t start;
    uint64_t size;
    uint64_t time;       /* from when it is there; 0 if nothing can tell */
    uint64_t key;        /* the agent's own for the method, whose ranges share it; or 0 */
    uint64_t parent_key; /* if it is inlined: that of the method, or of other inlined code */
    uint32_t flags;      /* of enum pt_agent_code_flag */
    struct pt_agent_frame frame; /* without line and glue. The default module is "[jit]" */

    const struct pt_agent_line *lines;
    uint32_t line_count;
    const void *bytes;    /* else they are read from a live target, once they are sampled */
    const void *eh_frame; /* written as if it followed the code, aligned to 8 bytes */
    uint32_t eh_frame_size;
};

/* --- Metrics --- */

enum pt_agent_unit {
    PT_AGENT_COUNT,
    PT_AGENT_NANOSECONDS,
};

enum pt_agent_thread_state {
    PT_AGENT_RUNNING, /* on a CPU, or ready for one */
    PT_AGENT_SLEEPING,
    PT_AGENT_IN_IO,
    PT_AGENT_WAITING,  /* for another thread */
    PT_AGENT_SPINNING, /* likewise, but on a CPU */
    PT_AGENT_RUNNABLE,
    PT_AGENT_UNCLASSIFIED, /* blocked, as are all that follow */
    PT_AGENT_STOPPED,
    PT_AGENT_ON_LOCK,
    PT_AGENT_ON_CONDITION,
    PT_AGENT_ON_PIPE,
    PT_AGENT_ON_SOCKET,
    PT_AGENT_ON_FILE,
    PT_AGENT_ON_POLL,
    PT_AGENT_ON_CHILD,
};

/* Why and where a thread is blocked. A member that is 0 says nothing. */
struct pt_agent_wait {
    enum pt_agent_thread_state state;
    pt_agent_context_id context;
    pt_agent_frame_id label; /* ends the stack in place of "[lock]" and its like */
    bool lasting;            /* holds for later blocks too, until the next explanation */
    bool from_runtime;       /* overrides what system calls and the C library suggest */
};

/* The host's: a sample of a counter, once its stack is known. */
struct pt_agent_sample {
    uint64_t time;
    uint64_t ip;
    bool in_kernel;
    bool of_first_event; /* among the counters that are being sampled */
    uint64_t run_time;   /* CPU time that it stands for; 0 if that is unknown */
    /* The agent may change these two. */
    pt_agent_context_id context;
    double weight; /* multiplies the counter's value; starts as 1, and 0 drops the sample */

    /* Since version 2. */
    int32_t cpu;      /* -1 if that is unknown */
    bool was_stepped; /* this agent's step() was called for it */
};

/* A sample of the agent's own. */
struct pt_agent_value {
    pt_agent_metric_id metric;
    pt_agent_context_id context;
    pt_agent_datum_id datum;
    uint64_t time;   /* for a wait, its end */
    uint64_t length; /* of the wait, or 0. A range counts its share of a time that has one */
    uint64_t value;
};

/* --- Locks --- */

enum pt_agent_lock_flag {
    /* It was seen only at its time, and stands for its length as a sample does. */
    PT_AGENT_LOCK_POLLED = 1,
    /* It can end though the holder never runs again, as by a time limit. So it is no deadlock. */
    PT_AGENT_LOCK_MAY_END = 2,
    /* A waiter that holds the lock waits for itself. Otherwise it has only just got it. */
    PT_AGENT_LOCK_NOT_REENTRANT = 4,
    /* No thread is left that could end it, so it is a deadlock even if the holder is unknown. */
    PT_AGENT_LOCK_ENDLESS = 8,
};

/* A waiter or a holder. */
struct pt_agent_lock_party {
    struct pt_agent_thread *thread; /* NULL for an unknown holder */
    /* The agent's own, for one that is on no thread, as a goroutine may be. The thread is then the
     * stand-in for its process. Otherwise 0. */
    uint64_t key;
    pt_agent_context_id context; /* with 0, the host finds where the thread was */
};

struct pt_agent_lock_wait {
    uint64_t time;
    uint64_t length;        /* of the waiting up to then that is to be counted; may be 0 */
    pt_agent_datum_id lock; /* 0 if the waiter waits for the holder to end, which is not counted */
    uint32_t flags;         /* of enum pt_agent_lock_flag */
    struct pt_agent_lock_party waiter;
    struct pt_agent_lock_party holder;
};

/* --- Messages --- */

/* Bytes of the agent's own choosing, which reach message() in time order with all other events. */
struct pt_agent_message {
    uint64_t time;
    uint32_t pid;
    uint32_t tid; /* 0 if it concerns the process */
    const void *bytes;
    uint32_t size;

    /* Optionally a user stack of that thread, for message_context() to unwind. */
    uint64_t register_mask;    /* bit i says that registers[i] is set */
    const uint64_t *registers; /* indexed as in <asm/perf_regs.h> */
    const void *stack;         /* from the stack pointer upwards */
    uint32_t stack_size;
};

/* The host's: where listen() and glance() post. */
struct pt_agent_outbox {
    void (*post)(struct pt_agent_outbox *outbox, const struct pt_agent_message *message);
    /* Says that @count messages never made it. They show among the lost records. */
    void (*lost)(struct pt_agent_outbox *outbox, uint64_t time, uint64_t count);
};

/* The host's: a sample that has only just been taken. */
struct pt_agent_glance {
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint64_t sp;

    uint64_t register_mask; /* since version 2; these two are as in a message */
    const uint64_t *registers;
};

/* A static probe (USDT), and what to read each time that it is hit. */
struct pt_agent_probe {
    const char *provider;
    const char *name;
    uint32_t tag;        /* the agent's own, which comes back in each hit */
    uint32_t text_count; /* so many of its first arguments, at most 3, are C strings */
    /* Optionally the address of a pointer, and the offsets of words in what that points to. */
    uint64_t pointer;
    uint32_t fields[4];
};

/* The bytes of a hit's message: this, and then three strings of up to 135 bytes, each with its 0.
 * What could not be read is 0 or empty. */
struct pt_agent_hit {
    uint32_t tag;
    uint64_t sp;
    uint64_t arguments[4];
    uint64_t object; /* the pointer's value */
    uint64_t fields[4];
};

/* --- The host's services --- */

/* The host's. Every service takes the one that start() was given. */
struct pt_agent_host {
    uint32_t version;
    bool live;        /* the target runs now, on this machine; false for a perf.data file */
    bool launching;   /* prof-top is about to launch it */
    bool requested;   /* the user named this agent with --agent */
    bool count_calls; /* --count-calls: add the metric "calls", even if that slows the target */
    bool only_named;  /* -t: the threads that the named ones start are not profiled */

    /* --- The run --- */

    /* Tells the user something, once however often it is said. @remedy may be NULL. */
    void (*note)(struct pt_agent_host *host, bool warning, const char *text, const char *remedy);
    /* Switches the agent off: after the current call it hears only of ends, and then finish(). */
    void (*fail)(struct pt_agent_host *host, const char *cause, const char *remedy);
    /* About the run, such as "cpus". The value lasts until finish(), and is "" if unknown. */
    const char *(*fact)(struct pt_agent_host *host, const char *key);
    void (*set_fact)(struct pt_agent_host *host, const char *key, const char *value);
    /* Within start(): adds to a launched program's environment. With a @separator, @value goes in
     * front of what the variable holds, and without one in its place. */
    void (*set_environment)(struct pt_agent_host *host, const char *name, const char *value,
                            const char *separator);
    /* Within start(): has thread_event() told of context switches. */
    void (*follow_switches)(struct pt_agent_host *host);

    /* --- The target --- */

    /* False unless all @size bytes could be had. */
    bool (*read_memory)(struct pt_agent_host *host, const struct pt_agent_process *process,
                        uint64_t address, void *bytes, size_t size);
    /* Likewise, but reads the mapped file, which needs no right to the process. */
    bool (*read_module)(struct pt_agent_host *host, const struct pt_agent_module *module,
                        uint64_t address, void *bytes, size_t size);
    bool (*find_module)(struct pt_agent_host *host, const struct pt_agent_process *process,
                        uint64_t address, struct pt_agent_module *module);
    /* The runtime address of a function or variable, or 0. @size may be NULL. */
    uint64_t (*find_symbol)(struct pt_agent_host *host, const struct pt_agent_module *module,
                            const char *name, uint64_t *size);
    /* NULL for an unknown thread. With @tid 0, a stand-in for the process as a whole. */
    struct pt_agent_thread *(*find_thread)(struct pt_agent_host *host,
                                           struct pt_agent_process *process, uint32_t tid);

    /* --- Frames and contexts --- */

    /* Equal arguments give equal ids, except that a live view that has run for long may give a
     * context a further id, or fold a rare one into "[folded]". */
    pt_agent_frame_id (*intern_frame)(struct pt_agent_host *host,
                                      const struct pt_agent_frame *frame);
    pt_agent_context_id (*extend_context)(struct pt_agent_host *host, pt_agent_context_id caller,
                                          pt_agent_frame_id frame);
    /* The variable at @address, or else "@kind 0xADDRESS". */
    pt_agent_datum_id (*intern_datum)(struct pt_agent_host *host,
                                      const struct pt_agent_process *process, uint64_t address,
                                      const char *kind);
    /* A new frame whose name is not known yet, and the way to give it one, once. */
    pt_agent_frame_id (*reserve_frame)(struct pt_agent_host *host, const char *module);
    void (*name_frame)(struct pt_agent_host *host, pt_agent_frame_id reserved,
                       const struct pt_agent_frame *frame);
    /* The native frame that made a call, from its registers at that moment. *callers_sp becomes the
     * stack pointer of the frame above it, or 0 if that is unknown. */
    pt_agent_frame_id (*call_frame)(struct pt_agent_host *host,
                                    const struct pt_agent_process *process, uint64_t return_address,
                                    uint64_t sp, uint64_t frame_pointer, uint64_t *callers_sp);
    /* Gives the caller of @context, and describes its innermost physical or logical frame. The name
     * lasts until finish(), and is "MODULE+?" while it is still being looked up. */
    pt_agent_context_id (*inspect_context)(struct pt_agent_host *host, pt_agent_context_id context,
                                           const char **name, enum pt_agent_frame_kind *kind);

    /* --- Walking a stack. All but claim() work only within step() and walk_end() --- */

    /* Has step() called for frames in this range, until the process execs or a file is mapped over
     * it. Where claims overlap, the agents are asked in the order in which they were started. */
    void (*claim)(struct pt_agent_host *host, struct pt_agent_process *process, uint64_t start,
                  uint64_t end);
    /* Reads the copy of the stack that was taken with the sample. */
    bool (*read_stack)(struct pt_agent_host *host, uint64_t address, uint64_t *word);
    /* A register of the current frame, indexed as in <asm/perf_regs.h>. False if it is unknown. */
    bool (*read_register)(struct pt_agent_host *host, unsigned index, uint64_t *value);
    /* Frames are pushed from the innermost outwards. */
    void (*push_frame)(struct pt_agent_host *host, pt_agent_frame_id frame);
    /* Pushes the physical frame itself, under the name that the host has for its address. */
    void (*push_native)(struct pt_agent_host *host, bool glue);
    /* Within walk_end(): puts @count frames, innermost first, just inside the one that step() saw
     * at @depth. That moves the outer ones, so work inwards. */
    void (*insert_frames)(struct pt_agent_host *host, uint32_t depth,
                          const pt_agent_frame_id *frames, uint32_t count);
    /* These two move the walk to the caller, and update the struct that step() was given. */
    enum pt_agent_step (*step_native)(struct pt_agent_host *host);
    void (*move_walk)(struct pt_agent_host *host, uint64_t return_address, uint64_t sp,
                      uint64_t frame_pointer);

    /* --- Generated code, which the host names, unwinds and annotates without step() --- */

    /* It replaces what was in its range. Tell of changes in the order of their times, which may lie
     * ahead of the samples or behind them: samples that were already taken get the name too. Those
     * from before the first code at their address get its name after "[maybe] ". */
    void (*declare_code)(struct pt_agent_host *host, struct pt_agent_process *process,
                         const struct pt_agent_code *code);
    void (*retire_code)(struct pt_agent_host *host, struct pt_agent_process *process, uint64_t key,
                        uint64_t time);
    void (*move_code)(struct pt_agent_host *host, struct pt_agent_process *process, uint64_t from,
                      uint64_t to, uint64_t time);
    void (*patch_code)(struct pt_agent_host *host, struct pt_agent_process *process, uint64_t start,
                       const void *bytes, uint64_t size, uint64_t time);
    /* Says that news of reused addresses may lag far behind, so keep samples apart by time. */
    void (*expect_late_code)(struct pt_agent_host *host, struct pt_agent_process *process);

    /* --- Metrics --- */

    /* Agents that give one name share the metric. */
    pt_agent_metric_id (*add_metric)(struct pt_agent_host *host, const char *name,
                                     enum pt_agent_unit unit);
    void (*emit)(struct pt_agent_host *host, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value);
    /* The thread spent @length in @state, up to @time. Sum short spells before telling. The host
     * books the states that the kernel knows, so to refine those use explain_wait(). */
    void (*book_state)(struct pt_agent_host *host, struct pt_agent_thread *thread,
                       enum pt_agent_thread_state state, uint64_t time, uint64_t length);

    /* --- Messages: four ways to get them, and their stacks --- */

    /* Has listen() called from now on. */
    void (*start_listening)(struct pt_agent_host *host);
    /* After start(): has glance() called. Each sample then wakes prof-top, which costs the target
     * some microseconds. */
    void (*start_glancing)(struct pt_agent_host *host);
    /* Within start(), once, when launching: opens the in-target channel, for records of up to
     * @largest bytes, and names it in the environment @variable. What the target's threads write
     * reaches message(), and may be anything at all. If false, the user has been told why. */
    bool (*open_channel)(struct pt_agent_host *host, const char *variable, size_t largest);
    /* After start(): until the process ends or execs, each hit of a probe in @module reaches
     * message(). If false, the user has been told why. */
    bool (*attach_probe)(struct pt_agent_host *host, const struct pt_agent_process *process,
                         const struct pt_agent_module *module, const struct pt_agent_probe *probe);
    /* Within message(): the stack that came with it; 0 if none did. */
    pt_agent_context_id (*message_context)(struct pt_agent_host *host);
    /* Right after that: the frame at @depth from the innermost. False past the outermost. */
    bool (*message_frame)(struct pt_agent_host *host, uint32_t depth,
                          struct pt_agent_native_frame *frame);

    /* --- A BPF program in every counter overflow, for up to four agents --- */

    /* After start(): the map for the program to write to, which stays the host's; or -1 if this run
     * has none left. */
    int (*overflow_output)(struct pt_agent_host *host);
    /* After start(), for one agent: runs a program of the perf_event type, for any thread whose
     * process has none from run_at_overflow_for(). It must return 1, and may write once, at most
     * 32 KiB, with bpf_perf_event_output() and BPF_F_CURRENT_CPU. */
    bool (*run_at_overflow)(struct pt_agent_host *host, int program_fd);
    /* Within step(), walk_end() and sample(): what this agent's program wrote for this very sample,
     * or NULL. The bytes are 8-byte aligned, and *size includes up to 7 of padding. */
    const void *(*overflow_bytes)(struct pt_agent_host *host, uint32_t *size);

    /* --- Stacks that were not taken --- */

    /* A context for what happened in one of two: the outer and the inner frames that they share,
     * with "[unknown callers]" in place of the rest. If one is 0, it is the other. */
    pt_agent_context_id (*either_context)(struct pt_agent_host *host, pt_agent_context_id first,
                                          pt_agent_context_id second);

    /* --- A BPF program in the overflows of one process --- */

    /* Like run_at_overflow(), for @process alone, until it ends or execs. False if it has a program
     * already. An agent has one program: the latest that it gave serves all its processes. */
    bool (*run_at_overflow_for)(struct pt_agent_host *host, const struct pt_agent_process *process,
                                int program_fd);

    /* --- Stacks of blocked threads --- */

    /* The stack of a thread that is blocked at this very moment, or 0. It needs no root, but the
     * right to trace. message_frame() then describes this stack. */
    pt_agent_context_id (*blocked_context)(struct pt_agent_host *host,
                                           struct pt_agent_thread *thread);
    /* Like message_frame(): the integer argument @index of the function at @depth. False unless
     * the frames up to there are native, and its code shows where it keeps that value. */
    bool (*frame_argument)(struct pt_agent_host *host, uint32_t depth, uint32_t index,
                           uint64_t *value);

    /* --- Locks --- */

    /* The name of the variable that covers @address, which lasts until the next call; or NULL. */
    const char *(*find_variable)(struct pt_agent_host *host, const struct pt_agent_process *process,
                                 uint64_t address);
    /* A lock under the name that its users know, such as a class. @place may be NULL. */
    pt_agent_datum_id (*name_lock)(struct pt_agent_host *host, const char *name, const char *place);
    /* Adds to `lock-wait` and `lock-blame`, and finds deadlocks. Call it at each poll, or else when
     * a wait ends or its holder changes, and at least four times a second while it lasts. Call it
     * once the events have reached the wait's time, as within message(). */
    void (*add_lock_wait)(struct pt_agent_host *host, const struct pt_agent_lock_wait *wait);
    /* Says that @process has the locks of a @runtime, such as "Java", and whether this agent
     * reports them. Unless one does, the user is told that they are missing. */
    void (*follow_locks)(struct pt_agent_host *host, const struct pt_agent_process *process,
                         const char *runtime, bool followed);

    /* --- Threads' states, for `wall`, `run-queue` and `off-cpu` --- */

    /* Holds for the block that @thread is in, back to its start or for at least half a second; or
     * if it is not blocked, for its next one. The thread_event() that ends a block is not too late.
     */
    void (*explain_wait)(struct pt_agent_host *host, struct pt_agent_thread *thread,
                         const struct pt_agent_wait *wait);
    /* What no switch has told: from @time on the thread is blocked; or RUNNABLE, which may be
     * running; or whenever it has a CPU it is SPINNING, or again RUNNING. */
    void (*correct_state)(struct pt_agent_host *host, struct pt_agent_thread *thread,
                          enum pt_agent_thread_state state, uint64_t time);

    /* --- Threads' names --- */

    /* The name that the runtime has for @thread, which may be longer than the kernel's. The first
     * also goes to what the thread has done under its kernel name, and a different one later
     * renames it from then on, as a new kernel name does. Giving the same one again costs next to
     * nothing. */
    void (*name_thread)(struct pt_agent_host *host, struct pt_agent_thread *thread,
                        const char *name);
    /* Says that its process's first thread is only a launcher, which waits for @thread to end. The
     * critical path then continues there, as it does if prof-top has seen it start. */
    void (*set_main_thread)(struct pt_agent_host *host, struct pt_agent_thread *thread);
    /* Says that the thread with this kernel @name stops the others now and then, and wakes them
     * again. The critical path then visits it only for the length of each pause. */
    void (*set_pausing_thread)(struct pt_agent_host *host, struct pt_agent_process *process,
                               const char *name);

    /* --- Large machines --- */

    /* From now until an exec, the stacks of samples of @process may be walked on several threads,
     * some hundredths of a second ahead of all other calls. No other call but listen() and glance()
     * runs meanwhile. A sample that follows a message of its thread and time waits for its turn.
     * A walk that is ahead may use the services of step(), those that only read the target or make
     * frames, and note(), fail(), fact(), overflow_bytes(), name_thread() and start_glancing(). */
    void (*share_walks)(struct pt_agent_host *host, struct pt_agent_process *process,
                        enum pt_agent_sharing sharing);

    /* --- Runtimes that switch stacks. Both work only within step() --- */

    /* The walk goes on in this copy of another stack, which must last until walk_end(); or with
     * NULL, in the sample's own again. The caller that this step moves to may then lie anywhere. */
    void (*use_stack)(struct pt_agent_host *host, uint64_t start, const void *bytes, size_t size);
    /* Like move_walk(), to a frame that was interrupted at @pc and made no call. @link is the value
     * of its link register, if the CPU has one. */
    void (*resume_walk)(struct pt_agent_host *host, uint64_t pc, uint64_t sp, uint64_t link);

    /* --- Symbols by address --- */

    /* The function that covers @address, still mangled; or NULL. It lasts until finish(). */
    const char *(*symbol_at)(struct pt_agent_host *host, const struct pt_agent_module *module,
                             uint64_t address);
};

/* --- The agent --- */

/* Any function but start() may be NULL. @self is what start() returned. */
struct pt_agent {
    uint32_t version; /* PT_AGENT_VERSION */
    const char *name;

    /* Returns NULL if it does not apply to this run, or has called fail(). @host lasts until
     * finish(). It must not start threads. */
    void *(*start)(struct pt_agent_host *host);
    /* After the end of every thread and process. */
    void (*finish)(void *self);

    /* Each start comes before anything else about that process or thread. The ends come a little
     * after the exit, or when profiling stops; a process ends after its threads. */
    void (*process_start)(void *self, struct pt_agent_process *process, uint64_t time);
    void (*process_exec)(void *self, struct pt_agent_process *process, uint64_t time);
    void (*process_end)(void *self, struct pt_agent_process *process);
    void (*thread_start)(void *self, struct pt_agent_thread *thread, uint64_t time);
    void (*thread_event)(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time);
    void (*thread_end)(void *self, struct pt_agent_thread *thread);

    /* Also for those that were there before, and again after records were lost. */
    void (*module)(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *module, uint64_t time);
    /* Records were lost, so what the agent believes of threads may be out of date. */
    void (*lost)(void *self, uint64_t time);

    /* Events come in batches, several a second. The first call is before a batch, and is the place
     * to read what the runtime has written; the second says that all up to @time has come. */
    void (*before_batch)(void *self);
    void (*after_batch)(void *self, uint64_t time);

    /* Turns the claimed frame into none, one or many frames, and moves to its caller. */
    enum pt_agent_step (*step)(void *self, const struct pt_agent_walk *walk);
    /* After a walk in which step() was called. It may still push frames, which go outermost. */
    void (*walk_end)(void *self, const struct pt_agent_walk *walk, bool whole);
    void (*sample)(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *sample);

    /* After start_listening(), this is called over and over on a thread of its own, and may use no
     * service. It posts what has happened, waiting at most a twentieth of a second, and returns a
     * time that no later message will precede. All other events wait for that time. */
    uint64_t (*listen)(void *self, struct pt_agent_outbox *outbox);
    void (*message)(void *self, struct pt_agent_thread *thread,
                    const struct pt_agent_message *message);
    /* After start_glancing(): called for each sample as soon as can be, on another thread, and may
     * use no service. What it posts with the sample's time arrives just ahead of the sample. */
    void (*glance)(void *self, const struct pt_agent_glance *sample,
                   struct pt_agent_outbox *outbox);
};

/* What an agent defines. This gives it C linkage in C++, and exports it whatever the default. */
extern const struct pt_agent pt_agent __attribute__((visibility("default")));

#ifdef __cplusplus
}
#endif

#endif
