#include "counters/perf_data/stream.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>

#include "counters/perf_data/file_view.h"
#include "counters/perf_data/format.h"

#define WINDOW_SIZE ((size_t)256 * 1024) /* several times the largest record */
#define PIPE_WAIT_MILLISECONDS 100

struct stream_window {
    size_t start;
    size_t end;
    uint8_t *bytes; /* its room, or the whole of a view */
    uint64_t room[WINDOW_SIZE / sizeof(uint64_t)];
    uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* the latest record */
};

struct pt_stream {
    int fd;
    uint64_t unread; /* or PT_STREAM_UNBOUNDED */
    uint64_t read_offset;
    uint64_t record_offset;
    uint64_t payload; /* bytes that follow the latest record without being part of it */
    struct stream_window file;
    struct pt_file_view view;

    /* All compressed records are one zstd stream, and a record inside may span two of them. */
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed; /* points into the file's window */
    bool more_unpacked;
    struct stream_window unpacked;

    struct pt_bytes body; /* of the latest record */
};

struct pt_stream *pt_stream_create(int fd, uint64_t offset, uint64_t size)
{
    struct pt_stream *stream = g_new0(struct pt_stream, 1);

    stream->fd = fd;
    stream->unread = size;
    stream->read_offset = offset;
    stream->zstd = ZSTD_createDStream();
    stream->unpacked.bytes = (uint8_t *)stream->unpacked.room;
    stream->file.bytes = (uint8_t *)stream->file.room;
    if (size < PT_STREAM_UNBOUNDED - offset &&
        pt_file_view_init(&stream->view, fd, offset + size)) {
        stream->file.bytes = stream->view.bytes;
        stream->file.start = offset;
        stream->file.end = offset + size;
        stream->read_offset += size;
        stream->unread = 0;
    }
    return stream;
}

void pt_stream_destroy(struct pt_stream *stream)
{
    if (!stream)
        return;
    ZSTD_freeDStream(stream->zstd);
    pt_file_view_deinit(&stream->view);
    g_free(stream);
}

const uint8_t *pt_stream_lasting_bytes(const struct pt_stream *stream, size_t *size)
{
    *size = stream->view.size;
    return stream->view.bytes;
}

struct pt_bytes pt_stream_body(const struct pt_stream *stream)
{
    return stream->body;
}

uint64_t pt_stream_offset(const struct pt_stream *stream)
{
    return stream->record_offset;
}

static size_t held(const struct stream_window *window)
{
    return window->end - window->start;
}

static void make_room(struct stream_window *window)
{
    memmove(window->bytes, window->bytes + window->start, held(window));
    window->end = held(window);
    window->start = 0;
}

static bool is_plausible(const struct perf_event_header *header)
{
    if (!header->type || header->type >= PT_PERF_RECORD_LIMIT || header->size < sizeof(*header))
        return false;
    return header->type >= PT_PERF_FIRST_OWN_RECORD || header->size % sizeof(uint64_t) == 0;
}

/* PT_STREAM_CUT if the window holds no whole record. */
static enum pt_stream_status take_record(struct pt_stream *stream, struct stream_window *window,
                                         const struct perf_event_header **record)
{
    const uint8_t *start = window->bytes + window->start;
    struct perf_event_header header;

    if (held(window) < sizeof(header))
        return PT_STREAM_CUT;
    memcpy(&header, start, sizeof(header));
    if (!is_plausible(&header))
        return PT_STREAM_DAMAGED;
    if (held(window) < header.size)
        return PT_STREAM_CUT;

    /* Only a sample's body, whose fields are each read once, is safe where it may change. */
    const uint8_t *body = start + sizeof(header);
    stream->body = (struct pt_bytes){.at = body, .size = header.size - sizeof(header)};
    if (header.type != PERF_RECORD_SAMPLE || (uintptr_t)start % sizeof(uint64_t))
        stream->body.at = memcpy(window->aligned + 1, body, stream->body.size);
    *record = memcpy(window->aligned, &header, sizeof(header));
    window->start += header.size;
    return PT_STREAM_RECORD;
}

static bool unpack(struct pt_stream *stream)
{
    make_room(&stream->unpacked);

    ZSTD_outBuffer output = {stream->unpacked.bytes, WINDOW_SIZE, stream->unpacked.end};
    if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &output, &stream->packed)))
        return false;
    stream->unpacked.end = output.pos;
    stream->more_unpacked = output.pos == output.size || stream->packed.pos < stream->packed.size;
    return true;
}

static enum pt_stream_status next_unpacked(struct pt_stream *stream,
                                           const struct perf_event_header **record)
{
    for (;;) {
        enum pt_stream_status status = take_record(stream, &stream->unpacked, record);

        if (status != PT_STREAM_CUT || !stream->more_unpacked)
            return status;
        if (!unpack(stream))
            return PT_STREAM_DAMAGED;
    }
}

static enum pt_stream_status status_at_end(const struct pt_stream *stream)
{
    bool is_short = stream->unread && stream->unread != PT_STREAM_UNBOUNDED;

    return is_short || held(&stream->file) || held(&stream->unpacked) || stream->payload
               ? PT_STREAM_CUT
               : PT_STREAM_END;
}

/* PT_STREAM_RECORD if more bytes came. */
static enum pt_stream_status refill(struct pt_stream *stream)
{
    struct stream_window *window = &stream->file;
    struct pollfd readable = {.fd = stream->fd, .events = POLLIN};

    if (stream->view.bytes)
        return status_at_end(stream);
    if (poll(&readable, 1, PIPE_WAIT_MILLISECONDS) <= 0)
        return PT_STREAM_IDLE;
    make_room(window);

    ssize_t size = read(stream->fd, window->bytes + window->end,
                        MIN(WINDOW_SIZE - window->end, stream->unread));
    if (size < 0)
        return errno == EINTR || errno == EAGAIN ? PT_STREAM_IDLE : PT_STREAM_FAILED;
    if (size == 0)
        return status_at_end(stream);
    window->end += size;
    stream->read_offset += size;
    if (stream->unread != PT_STREAM_UNBOUNDED)
        stream->unread -= size;
    return PT_STREAM_RECORD;
}

static enum pt_stream_status next_in_file(struct pt_stream *stream,
                                          const struct perf_event_header **record)
{
    for (;;) {
        uint64_t skipped = MIN(stream->payload, held(&stream->file));

        stream->file.start += skipped;
        stream->payload -= skipped;
        stream->record_offset = stream->read_offset - held(&stream->file);

        enum pt_stream_status status = take_record(stream, &stream->file, record);
        if (stream->view.damaged)
            return PT_STREAM_CUT;
        if (stream->view.bytes)
            pt_file_view_advance(&stream->view, stream->file.start);
        if (status != PT_STREAM_CUT)
            return status;
        status = refill(stream);
        if (status != PT_STREAM_RECORD)
            return status;
    }
}

static bool start_unpacking(struct pt_stream *stream, uint32_t type, struct pt_bytes *body)
{
    uint64_t size = type == PT_PERF_COMPRESSED2 ? pt_bytes_u64(body) : body->size;

    stream->packed = (ZSTD_inBuffer){.src = pt_bytes_array(body, size, 1), .size = size};
    stream->more_unpacked = true;
    return !body->overrun;
}

enum pt_stream_status pt_stream_next(struct pt_stream *stream,
                                     const struct perf_event_header **record)
{
    for (;;) {
        enum pt_stream_status status = next_unpacked(stream, record);

        if (status != PT_STREAM_CUT)
            return status;
        status = next_in_file(stream, record);
        if (status != PT_STREAM_RECORD)
            return status;

        uint32_t type = (*record)->type;
        struct pt_bytes body = pt_record_body(*record);
        if (type == PT_PERF_TRACING_DATA)
            stream->payload = pt_bytes_u32(&body);
        if (type == PT_PERF_AUXTRACE)
            stream->payload = pt_bytes_u64(&body);
        if (type != PT_PERF_COMPRESSED && type != PT_PERF_COMPRESSED2)
            return PT_STREAM_RECORD;
        if (!start_unpacking(stream, type, &body))
            return PT_STREAM_DAMAGED;
    }
}
