/* Compresses a packed chunk. */
#pragma once

#include <stdint.h>
#include <zstd.h>

ZSTD_CCtx *pt_compressor_create(void); /* free it with ZSTD_freeCCtx */

/* Room that is enough for @size bytes of content. */
size_t pt_compressed_bound(size_t size);

/* Writes @content to @frame as one zstd frame. Returns its length, or a zstd error code. */
size_t pt_compress(ZSTD_CCtx *compressor, const uint8_t *content, size_t size, void *frame);
