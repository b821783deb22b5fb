/* Which data the samples touched: variables and mappings with their fields, and cache lines with
 * the threads that share them. A snapshot, whose names are the profile's or its own. */
#pragma once

#include "src/profile/query.h"

/* A load is served by a level, under its PERF_MEM_LVLNUM_ number, or else by one of these. */
enum {
    PT_SERVED_BY_OTHER_CORE = 16,
    PT_SERVED_BY_OTHER_NODE,
    PT_DATA_SOURCES
};

struct pt_data_use {
    struct pt_cell *cells;
    uint64_t samples; /* of all events together. The other counts are of these samples */
    uint64_t estimated;
    uint64_t reads;
    uint64_t writes;
    uint64_t timed;   /* those that have a latency */
    uint64_t latency; /* of all of them together, in cycles */
    uint64_t served[PT_DATA_SOURCES];
    uint32_t location; /* of the instruction with most of them */
    uint64_t at_location;
};

/* A variable, mapping or lock, or a field of one. */
struct pt_data_row {
    struct pt_data_use use;
    uint32_t datum;
    const char *name;
    /* Of struct pt_data_row, and NULL in a field. What fell on no field of the datum is one more,
     * under the datum's own name. */
    GPtrArray *fields;
};

/* What one thread did to some bytes of a cache line. */
struct pt_touch {
    struct pt_data_use use;
    uint32_t datum;
    char *name; /* with the index of an element: "slots[3].count" */
    uint32_t thread;
    uint64_t who; /* is equal for the rows of one thread; 0 if it stands for several */
    uint64_t first_time;
    uint64_t last_time;
    uint8_t offset;
    uint8_t size; /* 0 if unknown */
    bool write;
    uint8_t name_quality;
};

enum pt_sharing {
    PT_SHARING_NONE,
    PT_SHARING_FALSE, /* threads touch different bytes, and one of them writes */
    PT_SHARING_TRUE,  /* the same bytes */
};

struct pt_cache_line {
    struct pt_data_use use;
    uint64_t key;     /* for pt_filter.line */
    uint64_t address; /* or its offset, in shared memory */
    bool in_shared_memory;
    uint32_t datum; /* of its most sampled touch */
    enum pt_sharing sharing;
    GPtrArray *touches; /* of struct pt_touch, by offset and thread */
};

/* Each list is ranked, the costliest first. */
typedef struct pt_data {
    struct pt_data_use use; /* of all of it */
    GPtrArray *rows;        /* of struct pt_data_row */
    GPtrArray *lines;       /* of struct pt_cache_line: those with more than one sample */
} pt_data;

/* Ranks by @metric. Unless NULL, @functions says by id whose instructions count. */
struct pt_data *pt_data_create(const struct pt_profile *profile, const struct pt_filter *filter,
                               uint32_t metric, const bool *functions);
void pt_data_destroy(struct pt_data *data); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_data, pt_data_destroy)

/* Ranks any list of the structs above that begin with a use. */
void pt_data_rank(GPtrArray *list, const struct pt_profile *profile, uint32_t metric);

/* Whether listing the fields of @row would only repeat it. */
static inline bool pt_data_row_is_whole(const struct pt_data_row *row)
{
    return row->fields->len == 1 &&
           ((const struct pt_data_row *)row->fields->pdata[0])->name == row->name;
}

/* What to list @field as, below @row. */
static inline const char *pt_data_field_label(const struct pt_data_row *row,
                                              const struct pt_data_row *field)
{
    return field->name == row->name ? "[no field]" : field->name;
}

/* "L2", "RAM", "other core"; NULL for a number that means nothing. */
const char *pt_data_source_name(unsigned source);

/* The caller frees these texts, which are "" where nothing is known. */
char *pt_data_use_latency(const struct pt_data_use *use); /* the mean, in cycles */
char *pt_data_use_source(const struct pt_data_use *use);  /* the commonest: "RAM 62%" */
char *pt_data_use_code(const struct pt_profile *profile, const struct pt_data_use *use);
char *pt_cache_line_fields(const struct pt_cache_line *line); /* "stats.hits, stats.misses" */
char *pt_cache_line_place(const struct pt_profile *profile, const struct pt_cache_line *line);

/* The innermost frame at its location that is not the standard library's. */
const struct pt_frame *pt_data_use_frame(const struct pt_profile *profile,
                                         const struct pt_data_use *use);

const char *pt_sharing_name(enum pt_sharing sharing);         /* "false", "true", "" */
const char *pt_data_use_basis(const struct pt_data_use *use); /* for a title: ", estimated", "" */
const char *pt_data_use_direction(const struct pt_data_use *use); /* "read", "write", "both", "" */

/* Whether threads contend for the line that has these @touches. */
enum pt_sharing pt_sharing_of(const GPtrArray *touches);
