/* A profile's timed logs: samples, readings of how well they cover the target, waits and branches.
 */
#pragma once

#include "src/profile/profile.h"

/* One metric's value at one moment. A group's members are a row each. */
struct pt_sample {
    uint64_t time;   /* kept to the microsecond, rounded down; for a wait, its end */
    uint64_t value;  /* in the metric's unit */
    uint64_t length; /* how far back a wait, a reading or a folded row reaches; or 0 */
    uint32_t count;  /* samples that the row stands for: 1, or more once folded */
    uint32_t metric;
    uint32_t thread;
    uint32_t context;
    /* The optional columns. 0 means none, and takes no room in a log or a recording. */
    uint32_t datum;
    uint32_t cpu;           /* plus 1 */
    uint32_t latency;       /* in cycles, of all the row's samples together */
    uint32_t access;        /* a row of PT_TABLE_ACCESSES, plus 1 */
    uint32_t other_thread;  /* the waker or the holder, plus 1 */
    uint32_t other_context; /* that thread's stack, or a branch's target */
    uint32_t unjudged;      /* 1 for branches of which the CPU gives no mispredictions */
};

/* All code that stores, merges or checks rows goes by this table. A new column is a field above, a
 * line at the end here, and a field at the end of Log in recording.proto. */
static const struct pt_optional_column {
    const char *what; /* for messages */
    size_t offset;
    enum pt_table table; /* whose ids it holds; or PT_TABLES */
    uint32_t bias;       /* what is added to an id */
    bool summed;         /* folding adds it up, and so may merge rows that differ in it */
} pt_optional_columns[] = {
    {"a datum", offsetof(struct pt_sample, datum), .table = PT_TABLE_DATA},
    {"a CPU", offsetof(struct pt_sample, cpu), .table = PT_TABLES},
    {"a latency", offsetof(struct pt_sample, latency), PT_TABLES, .summed = true},
    {"an access", offsetof(struct pt_sample, access), PT_TABLE_ACCESSES, .bias = 1},
    {"another thread", offsetof(struct pt_sample, other_thread), PT_TABLE_THREADS, .bias = 1},
    {"another context", offsetof(struct pt_sample, other_context), .table = PT_TABLE_CONTEXTS},
    {"a branch's flag", offsetof(struct pt_sample, unjudged), .table = PT_TABLES},
};

#define PT_OPTIONAL_COLUMNS G_N_ELEMENTS(pt_optional_columns)
#define PT_OPTIONAL_CELL(row, column)                                                              \
    G_STRUCT_MEMBER(uint32_t, row, pt_optional_columns[column].offset)

/* Whether @row has anything in an optional column. Most rows do not. */
static inline bool pt_sample_has_optional(const struct pt_sample *row)
{
    uint32_t any = 0;

#pragma GCC unroll 16
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++)
        any |= PT_OPTIONAL_CELL(row, column);
    return any;
}

/* In each log but that of readings, a row's metric, thread and context are ids that exist. */
enum pt_log {
    PT_LOG_SAMPLES,
    /* .metric is an enum pt_reading, .context is its subject or 0, and .thread is PT_NONE when it
     * concerns no one thread. It has no .other_context. */
    PT_LOG_READINGS,
    PT_LOG_WAITS, /* who woke whom, for the critical path: see wait_rows.h */
    /* From .context to .other_context, taken .count times and mispredicted .value times. The
     * parent of .context is the start of its block, or the root. .latency has the cycles. */
    PT_LOG_BRANCHES,
    /* A row for each wait in a deadlock, repeated while that lasts: for .datum, or without one for
     * the end of .other_thread. A .value other than 0 says that it was no deadlock after all. */
    PT_LOG_DEADLOCKS,
    PT_LOGS
};

/* Each value is an increment. Recordings store these numbers. */
enum pt_reading {
    PT_READING_CPU_TIME,  /* that the thread really used */
    PT_READING_SEEN_TIME, /* that its samples of the first event stand for */
    PT_READING_LOST,      /* records */
    PT_READING_OWN_TIME,  /* CPU time that prof-top used */
    PT_READING_ENABLED,   /* time for which the subject, a metric, was wanted */
    PT_READING_RUNNING,   /* time for which it really counted */
    PT_READING_THROTTLED, /* times that the kernel held it back */
    PT_READING_STATE,     /* time that the thread spent in the subject, an enum pt_thread_state */
    PT_READING_COUNTED,   /* events that the counter of the subject, a metric, saw in all threads */
    PT_READING_COVERED,   /* events that its samples stood for meanwhile */
    PT_READING_MISSED,    /* CPU time that the target used out of that counter's reach */
    PT_READINGS
};

/* Rows come roughly in time order, but need not. */
void pt_profile_append(struct pt_profile *profile, enum pt_log log, const struct pt_sample *row);

/* Rows ever appended to @log. */
uint64_t pt_profile_log_position(const struct pt_profile *profile, enum pt_log log);

/* Receives rows a batch at a time. The batch lasts for the call, which must not change the log. */
typedef void pt_rows_fn(void *user, const struct pt_sample *rows, size_t count);

/* Until the second call, scans by time also visit a row for this thread and metric that reaches
 * from
 * @since to the profile's end, with that length as its value. No recording gets it. */
void pt_profile_begin_ongoing(struct pt_profile *profile, enum pt_log log, uint32_t thread,
                              uint32_t metric, uint32_t context, uint64_t since);
void pt_profile_end_ongoing(struct pt_profile *profile, enum pt_log log, uint32_t thread,
                            uint32_t metric);

/* Visits the rows with @from <= time < @to. Of a reading of a state, or a sample of a metric that
 * is spread, it visits the part that lies in that range. */
void pt_profile_scan(const struct pt_profile *profile, enum pt_log log, uint64_t from, uint64_t to,
                     pt_rows_fn *visit, void *user);

struct pt_thread_choice {
    const bool *takes; /* by thread id */
    uint32_t lowest;   /* of the ids that it takes */
    uint32_t highest;
};

/* The same for the rows of @threads and those without a thread. The others are never decoded. */
void pt_profile_scan_threads(const struct pt_profile *profile, enum pt_log log, uint64_t from,
                             uint64_t to, const struct pt_thread_choice *threads, pt_rows_fn *visit,
                             void *user);

/* Visits the rows appended since @position, in order. Position 0 includes the folded ones. */
void pt_profile_scan_since(const struct pt_profile *profile, enum pt_log log, uint64_t position,
                           pt_rows_fn *visit, void *user);

/* Bounds a long run's memory: once @log has many rows, merges old ones that differ only in time.
 * Totals stay exact. Rows from @keep_time or @keep_position on are left alone, and no merged row
 * spans @boundary. Of branches, only about the last million rows heed @keep_time. */
void pt_profile_fold(struct pt_profile *profile, enum pt_log log, uint64_t keep_time,
                     uint64_t keep_position, uint64_t boundary);
