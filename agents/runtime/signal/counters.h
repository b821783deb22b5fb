/* What makes one thread get the sample signal: perf events, or else a CPU timer. They hold no file
 * descriptor, and neither a fork nor an exec passes them on. All of it is async-signal-safe. */
#pragma once

#include "agents/runtime/signal/engine.h"

struct pt_thread_counters {
    struct pt_thread_event {
        struct perf_event_mmap_page *ring; /* NULL unless it is open */
        size_t mapped_size;
        uint64_t head;  /* up to which the ring is to be read */
        uint64_t count; /* these three as of its latest overflow */
        uint64_t enabled;
        uint64_t running;
    } events[PT_SIGNAL_MAX_EVENTS];

    bool has_timer;
    int timer;
    uint64_t cpu_time;  /* up to which the timer's samples have accounted */
    uint64_t user_time; /* then */
};

/* A sample's figures, ready to be sent. */
union pt_signal_sample_room {
    struct pt_signal_sample sample;
    char room[sizeof(struct pt_signal_sample) +
              PT_SIGNAL_MAX_EVENTS * sizeof(struct pt_counter_value)];
};

/* With a @signal_number of 0 none is started. */
void pt_counters_start(struct pt_thread_counters *counters, int signal_number);
void pt_counters_stop(struct pt_thread_counters *counters);

/* Whether a counter sent this signal, as opposed to the program or the kernel on its behalf. */
bool pt_counters_sent(const siginfo_t *info);

/* Takes an overflow that has not been taken yet, and belongs to the interrupted frame, which is at
 * @sp; with 0, to any. *next starts as 0. False if none is left. */
bool pt_counters_take(struct pt_thread_counters *counters, uint64_t sp, unsigned *next,
                      union pt_signal_sample_room *overflow);

/* Forgets what was counted since the overflows were taken: that was the engine's own work. */
void pt_counters_skip(struct pt_thread_counters *counters);
