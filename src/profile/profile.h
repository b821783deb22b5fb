/*
 * The one profile that live sampling, recordings and perf.data all fill, and that every view and
 * report reads. An id is an index into one of its tables, counted from 0. The tables only grow,
 * unless it is given bounds (bounds.h).
 *
 * It copies every string, makes it printable, and without bounds keeps it until it is destroyed. A
 * pointer to a table's row lasts only until that table next grows. Where threads share a profile,
 * each holds the lock across its calls, and never across I/O.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/fingerprint.h"
#include "src/base/stored_enums.h"

#define PT_NONE UINT32_MAX /* no id, or any */
#define PT_MAX_METRICS 64

enum pt_table {
    PT_TABLE_METRICS,
    PT_TABLE_PROCESSES,
    PT_TABLE_THREADS,
    PT_TABLE_IMAGES,
    PT_TABLE_FUNCTIONS,
    PT_TABLE_LOCATIONS,
    PT_TABLE_CONTEXTS,
    PT_TABLE_DATA,
    PT_TABLE_NOTES,
    PT_TABLE_FACTS,
    PT_TABLE_CODE,
    PT_TABLE_FIELDS,
    PT_TABLE_ACCESSES,
    PT_TABLES
};

/* Rows that every profile starts with. */
enum {
    PT_IMAGE_MARKERS = 0, /* the image, named "", of [truncated] and its like */
    PT_FUNCTION_ROOT = 0, /* "[all]", above every stack */
    PT_LOCATION_ROOT = 0,
    PT_CONTEXT_ROOT = 0, /* the empty stack */
    PT_DATUM_NONE = 0,
};
enum {
    PT_FUNCTION_TRUNCATED = 1,
    PT_LOCATION_TRUNCATED = 1,
    PT_CONTEXT_TRUNCATED = 1, /* stands in for the root of each stack that misses its own */
};

/* How the root function is shown where it has a self value: that of samples with no frames. */
#define PT_NO_STACK "[no stack]"

#define PT_UNITS (PT_UNIT_PERCENT + 1)

/* Recordings store these numbers. */
enum pt_metric_kind {
    PT_METRIC_EVENT,   /* a counter. Metric 0 is the first event, and the default */
    PT_METRIC_SAMPLES, /* "samples": counts those of metric 0, and has none of its own */
    PT_METRIC_AGENT,   /* off-cpu, idleness, calls and their like */
    PT_METRIC_DERIVED, /* a formula over the others; has no samples */
    PT_METRIC_KINDS
};

struct pt_metric {
    const char *name;
    const char *formula; /* "" unless derived */
    enum pt_metric_kind kind;
    enum pt_unit unit;
    uint64_t frequency; /* these four as in struct pt_counter_event */
    uint64_t period;
    bool precise;
    bool dropped;
    /* When an event was last added to a run, and dropped from it; 0 for the run's start or end. */
    uint64_t since;
    uint64_t until;
    bool counted; /* there are readings of the counter itself, in each of the merged runs */
    bool silent;  /* a hardware counter that ran and stayed at zero, in any of them */
    bool spread;  /* each row's value lies evenly over its length, and a range takes its share */
};

#define PT_SAMPLES_METRIC ((struct pt_metric){.name = "samples", .kind = PT_METRIC_SAMPLES})

/* Of a run that counts calls: their number, and the time in each without its callees. */
#define PT_CALLS_METRIC "calls"
#define PT_ELAPSED_METRIC "elapsed"

struct pt_process {
    uint32_t pid;
    uint32_t rank; /* under an MPI launcher or Slurm; or PT_NONE */
    const char *name;
    const char *host;
    const char *command; /* its arguments as they would be typed; "" if they were not seen */
};

/* A thread has a row for each name under which it worked. All but one are PT_THREAD_RENAMED. */
struct pt_thread {
    uint32_t process;
    uint32_t tid; /* 0 gathers what belongs to the process, but to no known thread */
    const char *name;
    enum pt_thread_state state; /* the latest */
};

static inline bool pt_thread_is_alive(const struct pt_thread *thread)
{
    return thread->tid && thread->state != PT_THREAD_EXITED && thread->state != PT_THREAD_RENAMED;
}

/* A module as the profile remembers it. */
struct pt_image {
    enum pt_module_kind kind;
    const char *name;
    const char *path;
    const char *build_id; /* hex, or "" */
    struct pt_fingerprint fingerprint;
};

static inline bool pt_images_are_one_build(const struct pt_image *a, const struct pt_image *b)
{
    return *a->build_id && strcmp(a->build_id, b->build_id) == 0 &&
           !pt_fingerprints_conflict(a->fingerprint, b->fingerprint);
}

/* Recordings store these bits. */
enum pt_function_flag {
    PT_FUNCTION_UNNAMED = 1, /* "module+0xSTART" */
    PT_FUNCTION_GLUE = 2,    /* an interpreter's own frame, which a filter can hide */
};

struct pt_function {
    uint32_t image;
    uint32_t flags;
    const char *name;
    const char *signature; /* or "" */
    uint64_t twin;         /* tells unrelated functions of one name apart; or 0 */
};

struct pt_frame {
    uint32_t function;
    uint32_t line;    /* or 0 */
    const char *file; /* or "" */
};

struct pt_location {
    uint32_t image;
    uint32_t era;                  /* tells successive owners of one address apart; usually 0 */
    uint64_t address;              /* the module's own; for a caller, inside the call instruction */
    const struct pt_frame *frames; /* the physical function, then those inlined into it */
    uint32_t frame_count;          /* 0 until its name arrives; see pt_profile_frames */
};

struct pt_context {
    uint32_t parent; /* a smaller id, except for the root */
    uint32_t location;
};

#define PT_MAX_CODE_PIECE 16384 /* bytes */

/* Instructions that no file holds. A method's pieces follow one another, each with one line. */
struct pt_code {
    uint32_t location; /* of its first byte */
    uint32_t machine;  /* an ELF EM_ number */
    uint64_t entry;    /* the address of its method */
    const char *bytes; /* in hexadecimal */
    bool read_later;   /* from the running process, some time after it was sampled */
};

/* What a sample touched: a variable, a mapping or a lock. */
struct pt_datum {
    const char *name;
    const char *place; /* the module or mapping that holds it */
};

/* A part of a datum, as debug information names it. Several rows may have one name. */
struct pt_field {
    const char *name; /* "slots[].count"; "" until it arrives, or if there is none */
    /* For one in an array, its name with the stride of each index, "slots[/64].count"; or "". */
    const char *element;
    uint64_t offset; /* where it lies in its object when all those indices are 0 */
};

/* A load or store. The fields from .size on are as in the event. */
struct pt_cache_access {
    /* The address of its cache line, or that line's offset in shared memory. Where both of these
     * are 0, the line is unknown or was not kept. */
    uint64_t line;
    uint64_t shared;   /* tells that memory from others; 0 for the process's own */
    uint64_t position; /* its offset in the variable or object, plus 1; 0 if unknown */
    uint32_t field;    /* plus 1 */
    uint8_t offset;    /* in the line */
    uint8_t size;
    uint8_t level;
    bool write;
    bool estimated;
    bool modified_elsewhere;
    bool remote;
};

#define PT_CACHE_LINE 64
#define PT_UNKNOWN_DATA "[unknown data]"

struct pt_note {
    enum pt_note_level level;
    const char *text;
    const char *remedy; /* or "" */
};

struct pt_fact {
    const char *key;
    const char *value;
};

struct pt_profile;
typedef struct pt_profile pt_profile;

struct pt_profile *pt_profile_create(void);
void pt_profile_destroy(struct pt_profile *profile); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_profile, pt_profile_destroy)

void pt_profile_lock(struct pt_profile *profile);
void pt_profile_unlock(struct pt_profile *profile);

/* Adds @note for a caller that does not hold the lock. */
void pt_profile_tell(struct pt_profile *profile, const struct pt_note *note);

/* Reading. */

uint32_t pt_profile_count(const struct pt_profile *profile, enum pt_table table);
const void *pt_profile_row(const struct pt_profile *profile, enum pt_table table, uint32_t id);
const struct pt_metric *pt_profile_metric(const struct pt_profile *profile, uint32_t id);
const struct pt_process *pt_profile_process(const struct pt_profile *profile, uint32_t id);
const struct pt_thread *pt_profile_thread(const struct pt_profile *profile, uint32_t id);
const struct pt_image *pt_profile_image(const struct pt_profile *profile, uint32_t id);
const struct pt_function *pt_profile_function(const struct pt_profile *profile, uint32_t id);
const struct pt_location *pt_profile_location(const struct pt_profile *profile, uint32_t id);
const struct pt_context *pt_profile_context(const struct pt_profile *profile, uint32_t id);
const struct pt_code *pt_profile_code(const struct pt_profile *profile, uint32_t id);
const struct pt_datum *pt_profile_datum(const struct pt_profile *profile, uint32_t id);
const struct pt_field *pt_profile_field(const struct pt_profile *profile, uint32_t id);
const struct pt_cache_access *pt_profile_access(const struct pt_profile *profile, uint32_t id);
const struct pt_note *pt_profile_note(const struct pt_profile *profile, uint32_t id);
const struct pt_fact *pt_profile_fact(const struct pt_profile *profile, uint32_t id);

uint32_t pt_profile_find_metric(const struct pt_profile *profile, const char *name); /* any case */
/* Whether it is an event, and not one that is read at the samples of another. */
bool pt_metric_takes_samples(const struct pt_profile *profile, uint32_t id);
const char *pt_profile_find_fact(const struct pt_profile *profile, const char *key); /* or "" */

/* The metric to rank by unless the user chooses: elapsed where calls were counted, or else 0. */
uint32_t pt_profile_leading_metric(const struct pt_profile *profile);

/* A location's frames, at least one: until its name arrives, the unnamed function "module+?". */
uint32_t pt_profile_frames(const struct pt_profile *profile, uint32_t location,
                           const struct pt_frame **frames);

/* The index of @function's innermost frame among @count, which is not 0; or 0 if it has none. */
static inline uint32_t pt_frames_find(const struct pt_frame *frames, uint32_t count,
                                      uint32_t function)
{
    uint32_t own = count - 1;

    while (own && frames[own].function != function)
        own--;
    return own;
}

/* The stretch of time observed, which may exceed that of the samples. Both 0 while empty. */
uint64_t pt_profile_start(const struct pt_profile *profile);
uint64_t pt_profile_end(const struct pt_profile *profile);

/* Counts the changes to existing rows, and gives the count at which a row last changed, 0 if it
 * never did. Metrics, processes, threads, locations, fields and facts can change. */
uint64_t pt_profile_revision(const struct pt_profile *profile);
uint64_t pt_profile_row_revision(const struct pt_profile *profile, enum pt_table table,
                                 uint32_t id);

/* Writing. An intern function returns the id of an equal row where there is one. A NULL string
 * means "". Ids that are passed in must exist. */

/* Adds a metric, or updates the one of that name. Fails past PT_MAX_METRICS, and on a formula
 * that does not parse or names a metric that is not there yet. @id may be NULL. */
struct pt_error *pt_profile_put_metric(struct pt_profile *profile, const struct pt_metric *metric,
                                       uint32_t *id);

/* These two add a row when @id is PT_NONE, and otherwise replace that row. */
uint32_t pt_profile_put_process(struct pt_profile *profile, uint32_t id,
                                const struct pt_process *process);
uint32_t pt_profile_put_thread(struct pt_profile *profile, uint32_t id,
                               const struct pt_thread *thread);

/* Likewise, but gives PT_NONE for a new one past the bounds. */
uint32_t pt_profile_put_field(struct pt_profile *profile, uint32_t id,
                              const struct pt_field *field);

/* Also interns the image's "module+?" function, when the image is new. */
uint32_t pt_profile_intern_image(struct pt_profile *profile, const struct pt_image *image);
uint32_t pt_profile_intern_function(struct pt_profile *profile, const struct pt_function *function);
uint32_t pt_profile_intern_location(struct pt_profile *profile, uint32_t image, uint64_t address,
                                    uint32_t era);
uint32_t pt_profile_intern_context(struct pt_profile *profile, uint32_t parent, uint32_t location);
uint32_t pt_profile_intern_datum(struct pt_profile *profile, const struct pt_datum *datum);
/* PT_NONE for a new one past the bounds. */
uint32_t pt_profile_intern_access(struct pt_profile *profile, const struct pt_cache_access *access);
uint32_t pt_profile_intern_note(struct pt_profile *profile, const struct pt_note *note);
void pt_profile_add_code(struct pt_profile *profile, const struct pt_code *code);
void pt_profile_put_fact(struct pt_profile *profile, const char *key, const char *value);

/* A location that no other shares, as for generated code. It can be released (bounds.h). */
uint32_t pt_profile_add_location(struct pt_profile *profile, uint32_t image, uint64_t address);

/* Names a location, or names it better. */
void pt_profile_name_location(struct pt_profile *profile, uint32_t location,
                              const struct pt_frame *frames, uint32_t count);

/* The location of a frame that has no address, such as an interpreter's method at one line. */
uint32_t pt_profile_intern_logical(struct pt_profile *profile, const struct pt_frame *frame);

/* The location of a bracketed frame such as "[nothing running]". */
uint32_t pt_profile_intern_marker(struct pt_profile *profile, const char *name);

/* Widens the observed stretch to include @time. Adding a sample does so too. */
void pt_profile_observe(struct pt_profile *profile, uint64_t time);
