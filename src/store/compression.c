/* Columns are unlike each other, so each long one gets a zstd block, and with it a code, of its
 * own. That saves as much as the slowest levels would, at no cost. */
#include "src/store/compression.h"

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#include "src/base/bytes.h"

#define LEVEL 6
#define LONG_COLUMN 384
#define BLOCK_OVERHEAD 8

ZSTD_CCtx *pt_compressor_create(void)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();

    if (!compressor)
        g_error("out of memory");
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    return compressor;
}

size_t pt_compressed_bound(size_t size)
{
    return ZSTD_compressBound(size) + size / LONG_COLUMN * 2 * BLOCK_OVERHEAD;
}

struct compression_job {
    ZSTD_CCtx *compressor;
    const uint8_t *content;
    size_t done;
    ZSTD_outBuffer frame;
    size_t status;
};

static void end_block(struct compression_job *job, size_t end, ZSTD_EndDirective how)
{
    ZSTD_inBuffer input = {job->content, end, job->done};

    if (!ZSTD_isError(job->status))
        job->status = ZSTD_compressStream2(job->compressor, &job->frame, &input, how);
    job->done = end;
}

struct protobuf_field {
    uint64_t key;
    size_t payload;
    size_t end;
};

/* The schema has only varints, whose payload counts as empty, and fields with a length. */
static struct protobuf_field field_at(const uint8_t *content, size_t at, size_t end)
{
    struct pt_bytes rest = {content + at, .size = end - at};
    uint64_t key = pt_bytes_take_leb128(&rest);
    uint64_t length = pt_bytes_take_leb128(&rest);
    size_t payload = end - rest.size;

    if ((key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        pt_bytes_take(&rest, length);
    return (struct protobuf_field){key, payload, end - rest.size};
}

/* A column of strings is a run of fields with one key. */
static void compress_table(struct compression_job *job, size_t at, size_t end)
{
    while (at < end) {
        size_t start = at;
        struct protobuf_field first = field_at(job->content, at, end);

        for (struct protobuf_field next = first; at < end && next.key == first.key;) {
            at = next.end;
            next = field_at(job->content, at, end);
        }
        if (at - start < LONG_COLUMN)
            continue;
        if (start - job->done >= LONG_COLUMN / 4)
            end_block(job, start, ZSTD_e_flush);
        end_block(job, at, ZSTD_e_flush);
    }
}

size_t pt_compress(ZSTD_CCtx *compressor, const uint8_t *content, size_t size, void *frame)
{
    struct compression_job job = {compressor, content, .frame = {frame, pt_compressed_bound(size)}};

    job.status = ZSTD_CCtx_setPledgedSrcSize(compressor, size);
    for (size_t at = field_at(content, 0, size).payload; at < size;) {
        struct protobuf_field table = field_at(content, at, size);

        compress_table(&job, table.payload, table.end);
        at = table.end;
    }
    end_block(&job, size, ZSTD_e_end);
    return ZSTD_isError(job.status) ? job.status : job.frame.pos;
}
