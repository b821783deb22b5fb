#include "src/store/framing.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "src/store/compression.h"
#include "src/store/format.h"
#include "src/store/recording.h"

#define SIGNATURE_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 0xb)
#define SEAL_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 0xc)
#define PADDING_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 0xd)

#define LONGEST_STALL_MS 2000

/* The numbers in these three are little-endian. */
struct skippable {
    uint32_t magic;
    uint32_t size;
};

struct signature {
    struct skippable header;
    char product[8];
    uint32_t version;
    uint32_t checksum; /* of the bytes before it */
};

struct seal {
    struct skippable header;
    uint32_t length;   /* of the body: the zstd frame and any padding */
    uint32_t checksum; /* of the bytes before it and the body */
};

static struct skippable skippable_of(uint32_t magic, size_t whole_size)
{
    return (struct skippable){GUINT32_TO_LE(magic),
                              GUINT32_TO_LE(whole_size - sizeof(struct skippable))};
}

static struct signature signature_of(uint32_t version)
{
    struct signature signature = {
        .header = skippable_of(SIGNATURE_MAGIC, sizeof(signature)),
        .product = {'p', 'r', 'o', 'f', '-', 't', 'o', 'p'},
        .version = GUINT32_TO_LE(version),
    };

    signature.checksum =
        GUINT32_TO_LE(crc32(0, (const Bytef *)&signature, offsetof(struct signature, checksum)));
    return signature;
}

static struct seal seal_of(const uint8_t *body, uint32_t length, uint32_t *checksum)
{
    struct seal seal = {
        .header = skippable_of(SEAL_MAGIC, sizeof(seal)),
        .length = GUINT32_TO_LE(length),
    };

    *checksum = crc32(*checksum, (const Bytef *)&seal, offsetof(struct seal, checksum));
    *checksum = crc32(*checksum, body, length);
    seal.checksum = GUINT32_TO_LE(*checksum);
    return seal;
}

bool pt_recording_recognise(const void *head, size_t size)
{
    struct signature signature = signature_of(PT_FORMAT_VERSION);

    return size > 0 && !memcmp(head, &signature, MIN(size, offsetof(struct signature, version)));
}

void pt_frame_writer_init(struct pt_frame_writer *writer, int fd, const char *name)
{
    *writer = (struct pt_frame_writer){.fd = fd,
                                       .copy_fd = -1,
                                       .name = name,
                                       .compressor = pt_compressor_create(),
                                       .codec = pt_column_codec_create()};
}

static void give_up_copy(struct pt_frame_writer *writer)
{
    if (writer->copy_fd >= 0)
        close(writer->copy_fd);
    writer->copy_fd = -1;
}

void pt_frame_writer_deinit(struct pt_frame_writer *writer)
{
    give_up_copy(writer);
    ZSTD_freeCCtx(writer->compressor);
    pt_column_codec_destroy(writer->codec);
}

static struct pt_error *await_room(const struct pt_frame_writer *writer)
{
    while (!poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, LONGEST_STALL_MS)) {
        if (writer->gives_up && writer->gives_up(writer->user))
            return pt_error_advise(
                pt_error_create("the recording is incomplete: %s takes no more", writer->name),
                "give -o a file, or a pipe that is read");
    }
    return NULL;
}

static struct pt_error *write_all(struct pt_frame_writer *writer, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(writer->fd, (const uint8_t *)data + done, size - done);

        if (written < 0 && (errno == EINTR || errno == EAGAIN)) {
            struct pt_error *error = await_room(writer);

            if (error)
                return error;
            continue;
        }
        if (written < 0 && (errno == ENOSPC || errno == EDQUOT) && writer->copy_fd >= 0) {
            give_up_copy(writer);
            continue;
        }
        if (written < 0)
            return pt_error_advise(pt_error_from_errno(errno, "cannot write %s", writer->name),
                                   "make room there, or write elsewhere with -o");
        if (writer->copy_fd >= 0 &&
            write(writer->copy_fd, (const uint8_t *)data + done, written) != written)
            give_up_copy(writer);
        writer->file_checksum = crc32(writer->file_checksum, (const Bytef *)data + done, written);
        done += written;
        writer->bytes += written;
    }
    return NULL;
}

struct pt_error *pt_frame_writer_put(struct pt_frame_writer *writer, GBytes *content, uint64_t rows)
{
    size_t size = g_bytes_get_size(content);
    size_t least = pt_least_stored_bytes(size, rows);
    size_t room = MAX(pt_compressed_bound(size), least) + sizeof(struct skippable);
    g_autofree uint8_t *buffer = g_malloc0(sizeof(struct seal) + room);
    uint8_t *body = buffer + sizeof(struct seal);
    size_t length = pt_compress(writer->compressor, g_bytes_get_data(content, NULL), size, body);

    if (ZSTD_isError(length))
        return pt_error_create("cannot compress %s: %s", writer->name, ZSTD_getErrorName(length));
    if (length < least) {
        /* Content so regular that a reader would take it for a decompression bomb. */
        size_t padding = MAX(least - length, sizeof(struct skippable));
        struct skippable header = skippable_of(PADDING_MAGIC, padding);

        memset(body + length, 0, padding);
        memcpy(body + length, &header, sizeof(header));
        length += padding;
    }

    struct signature signature = signature_of(PT_FORMAT_VERSION);
    struct seal seal = seal_of(body, length, &writer->checksum);
    struct pt_error *error = write_all(writer, &signature, writer->bytes ? 0 : sizeof(signature));

    memcpy(buffer, &seal, sizeof(seal));
    return error ? error : write_all(writer, buffer, sizeof(seal) + length);
}

struct pt_error *pt_frame_writer_put_chunk(struct pt_frame_writer *writer, struct pt_chunk *chunk)
{
    pt_column_codec_encode(writer->codec, chunk);

    g_autoptr(GBytes) content = pt_chunk_pack(chunk);
    return pt_frame_writer_put(writer, content, chunk->rows);
}

static size_t take(struct pt_frame_reader *reader, void *buffer, size_t size)
{
    size_t done = MIN(size, reader->head_size);

    if (done) {
        memcpy(buffer, reader->head, done);
        reader->head += done;
        reader->head_size -= done;
    }
    done += fread((uint8_t *)buffer + done, 1, size - done, reader->stream);
    reader->offset += done;
    return done;
}

struct pt_error *pt_frame_reader_begin(struct pt_frame_reader *reader, const char *name)
{
    struct signature found = {0};
    size_t size = take(reader, &found, sizeof(found));
    uint32_t version = GUINT32_FROM_LE(found.version);
    struct signature expected = signature_of(version);

    if (ferror(reader->stream))
        return pt_error_from_errno(errno, "cannot read %s", name);
    if (size == 0)
        return pt_error_create("%s is empty", name);
    if (!pt_recording_recognise(&found, size))
        return pt_error_advise(pt_error_create("%s is not a prof-top recording", name),
                               "make one with: prof-top record -o FILE -- COMMAND");
    if (size < sizeof(found) || found.checksum != expected.checksum || version == 0)
        return pt_error_advise(pt_error_create("%s is damaged or cut short in its signature", name),
                               "copy or record it again");
    if (version > PT_FORMAT_VERSION)
        return pt_error_advise(
            pt_error_create("%s has format version %u, which is newer than prof-top %s reads "
                            "(version %d)",
                            name, version, PT_VERSION, PT_FORMAT_VERSION),
            "open it with a newer prof-top");
    return NULL;
}

static struct pt_error *short_read(struct pt_frame_reader *reader)
{
    if (ferror(reader->stream))
        return pt_error_from_errno(errno, "reading failed");
    return pt_error_create("the file is truncated in the middle of a chunk");
}

static struct pt_error *expand(const uint8_t *body, size_t length, struct pt_chunk **ret)
{
    unsigned long long size = ZSTD_getFrameContentSize(body, length);

    if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN)
        return pt_error_create("a chunk is not a zstd frame of a stated size");
    if (size > PT_MAX_CHUNK_BYTES || length < pt_least_stored_bytes(size, 0))
        return pt_error_create("a chunk of %zu bytes expands to %llu, past the limit", length,
                               size);

    g_autofree uint8_t *content = g_malloc(size + 1);
    size_t expanded = ZSTD_decompress(content, size, body, length);

    if (ZSTD_isError(expanded))
        return pt_error_create("a chunk does not decompress: %s", ZSTD_getErrorName(expanded));
    return pt_chunk_unpack(content, expanded, length, ret);
}

struct pt_error *pt_frame_reader_next(struct pt_frame_reader *reader, struct pt_chunk **ret)
{
    struct seal found = {0};
    size_t size = take(reader, &found, sizeof(found));
    uint32_t length = GUINT32_FROM_LE(found.length);

    *ret = NULL;
    if (size == 0 && !ferror(reader->stream))
        return NULL;
    if (size < sizeof(found))
        return short_read(reader);
    if (GUINT32_FROM_LE(found.header.magic) != SEAL_MAGIC || length == 0)
        return pt_error_create("no chunk starts where one should");
    if (length > PT_MAX_CHUNK_BYTES)
        return pt_error_create("a chunk's length is past the limit of %d bytes",
                               PT_MAX_CHUNK_BYTES);

    g_autofree uint8_t *body = g_malloc(length);

    if (take(reader, body, length) < length)
        return short_read(reader);

    struct seal expected = seal_of(body, length, &reader->checksum);

    if (memcmp(&found, &expected, sizeof(found)) != 0)
        return pt_error_create("a chunk fails its checksum, so it is changed or out of place");
    return expand(body, length, ret);
}

bool pt_frame_reader_has_more(struct pt_frame_reader *reader)
{
    uint8_t byte = 0;

    return take(reader, &byte, 1) == 1;
}
