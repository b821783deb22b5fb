/* V8's scripts: their files, and where their lines start. */
#pragma once

#include "agents/node/records.h"

struct pt_v8_script {
    struct pt_v8_record record;
    uint64_t id;
    char *file; /* NULL for code from eval() */
    char *module;
    int32_t first_line; /* from 0 */
    uint32_t length;
    GArray *line_starts; /* NULL if the source cannot be read */
};

/* NULL if @object is no script. */
struct pt_v8_script *pt_v8_script_get(struct pt_v8 *v8, uint64_t object);

/* The line of the character at @offset, or 0. @column may be NULL. */
uint32_t pt_v8_script_line(const struct pt_v8_script *script, int32_t offset, uint32_t *column);
