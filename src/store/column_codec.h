/* Rewrites the costliest columns in terms of what earlier rows said, which zstd cannot see.
 * recording.proto defines each code. Both directions accept any values: the validator judges. */
#pragma once

#include "src/store/chunk.h"

/* Follows one file, in one direction, through each of its chunks in order. */
struct pt_column_codec;

struct pt_column_codec *pt_column_codec_create(void);
void pt_column_codec_destroy(struct pt_column_codec *codec); /* NULL is fine */

void pt_column_codec_encode(struct pt_column_codec *codec, struct pt_chunk *chunk);
struct pt_error *pt_column_codec_decode(struct pt_column_codec *codec, struct pt_chunk *chunk);
