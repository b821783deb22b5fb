/* Parses perf maps: a line "START SIZE NAME" for each piece of code, with numbers in hexadecimal.
 */
#pragma once

#include "agents/jit/sink.h"

struct pt_perf_map {
    struct pt_jit_sink sink;
    bool java;      /* names are "TYPE NAME(PARAMETERS)" */
    uint32_t flags; /* for every declaration */

    /* A line has no time, so the caller says what it knows. */
    uint64_t time;           /* the earliest */
    uint64_t last_line_time; /* likewise */
    uint64_t latest;         /* PT_TIME_END if the lines may not apply at all */
    uint64_t file_size;

    uint64_t offset; /* of what comes next */
    uint64_t last_line_offset;
    uint64_t line_count;
    bool skipping;             /* the rest of an overlong line */
    bool provisional;          /* the next line was used before it was finished */
    uint64_t provisional_time; /* which it keeps, so that the whole line corrects it */
};

/* Takes the whole lines, and returns their length. @user is the struct above. */
size_t pt_perf_map_take(void *user, const uint8_t *bytes, size_t size);

/* Uses what there is of the line that comes next. With @final, no more of it will come. */
void pt_perf_map_try_unfinished(struct pt_perf_map *map, const uint8_t *bytes, size_t size,
                                bool final);
