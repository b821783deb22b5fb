/* Rewrites the costliest columns in terms of what earlier rows said, which zstd cannot see.
 * recording.proto defines each code. Both directions accept any values: the validator judges. */
#pragma once

#include "src/store/chunk.h"

/* Follows one file, in one direction, through each of its chunks in order. */
struct pt_shorthand;

struct pt_shorthand *pt_shorthand_create(void);
void pt_shorthand_destroy(struct pt_shorthand *shorthand); /* NULL is fine */

void pt_shorthand_shorten(struct pt_shorthand *shorthand, struct pt_chunk *chunk);
struct pt_error *pt_shorthand_expand(struct pt_shorthand *shorthand, struct pt_chunk *chunk);
