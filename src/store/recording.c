#include "src/store/recording.h"

#include <errno.h>
#include <inttypes.h>

#include "src/store/destination.h"
#include "src/store/exporter.h"
#include "src/store/framing.h"
#include "src/store/importer.h"
#include "src/store/validator.h"

struct loading {
    struct pt_frame_reader reader;
    struct pt_column_codec *codec;
    struct pt_validator *validator;
    struct pt_importer *importer;
    uint64_t chunks;         /* that were added */
    uint64_t good_bytes;     /* that they took */
    struct pt_error *damage; /* what came after them, unless that was the proper end */
};

static struct pt_error *next_valid_chunk(struct loading *loading, struct pt_chunk **chunk)
{
    struct pt_error *damage = pt_frame_reader_next(&loading->reader, chunk);

    if (damage)
        return damage;
    if (!*chunk)
        return pt_error_create("the end mark is missing, so it is truncated or still being "
                               "written");
    return pt_column_codec_decode(loading->codec, *chunk)
               ?: pt_validator_check(loading->validator, (*chunk)->message);
}

static struct pt_error *add_chunks(struct loading *loading)
{
    for (bool last = false; !last; loading->chunks++) {
        g_autoptr(pt_chunk) chunk = NULL;

        loading->damage = next_valid_chunk(loading, &chunk);
        if (loading->damage || !chunk)
            return NULL;

        struct pt_error *error = pt_importer_add(loading->importer, chunk->message);

        if (error)
            return error;
        loading->good_bytes = loading->reader.offset;
        last = chunk->message->last;
    }
    if (pt_frame_reader_has_more(&loading->reader))
        loading->damage = pt_error_create("more data follows the end mark");
    return NULL;
}

static struct pt_error *tell_damage(struct pt_profile *profile, const struct loading *loading,
                                    const char *name)
{
    static const char remedy[] = "if it was copied, copy it again; a recorder that is killed or "
                                 "runs out of room leaves such a file too";

    if (loading->chunks == 0)
        return pt_error_advise(
            pt_error_create("%s is damaged from its start: %s", name, loading->damage->cause), "%s",
            remedy);

    g_autofree char *text =
        g_strdup_printf("%s is incomplete, and only its first %" PRIu64 " bytes are shown: %s",
                        name, loading->good_bytes, loading->damage->cause);

    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, text, remedy});
    return NULL;
}

struct pt_error *pt_recording_read(struct pt_profile *profile, FILE *stream, const void *head,
                                   size_t head_size, const char *name)
{
    struct loading loading = {.reader = {.stream = stream, .head = head, .head_size = head_size}};
    struct pt_error *error = pt_frame_reader_begin(&loading.reader, name);

    if (error)
        return error;
    loading.codec = pt_column_codec_create();
    loading.validator = pt_validator_create();
    loading.importer = pt_importer_create(profile, name);
    error = add_chunks(&loading);
    pt_importer_finish(loading.importer);
    pt_validator_destroy(loading.validator);
    pt_column_codec_destroy(loading.codec);
    if (loading.damage)
        error = tell_damage(profile, &loading, name);
    pt_error_destroy(loading.damage);
    return error;
}

static struct pt_error *explain_unopened(const char *path, int failure)
{
    struct pt_error *error = pt_error_from_errno(failure, "cannot open %s", path);

    if (failure == EACCES)
        pt_error_advise(error, "a recording is private to who made it: sudo chown $USER %s", path);
    return error;
}

struct pt_error *pt_recording_load(struct pt_profile *profile, const char *path)
{
    FILE *stream = fopen(path, "rbe");

    if (!stream)
        return explain_unopened(path, errno);

    struct pt_error *error = pt_recording_read(profile, stream, NULL, 0, path);

    fclose(stream);
    return error;
}

/* Takes a whole profile's chunks one at a time, so that it is never in memory twice. */
struct transfer {
    struct pt_importer *importer;
    struct pt_frame_writer *writer;
    struct pt_error *error;
};

static void transfer_chunk(void *user, struct pt_chunk *chunk)
{
    struct transfer *transfer = user;

    if (!transfer->error)
        transfer->error = transfer->writer ? pt_frame_writer_put_chunk(transfer->writer, chunk)
                                           : pt_importer_add(transfer->importer, chunk->message);
    pt_chunk_destroy(chunk);
}

static struct pt_error *transfer_all(const struct pt_profile *profile, struct transfer transfer)
{
    struct pt_exporter *exporter = pt_exporter_create(profile, 0, transfer_chunk, &transfer);

    pt_exporter_catch_up(exporter, true);
    pt_exporter_destroy(exporter);
    return transfer.error;
}

struct pt_error *pt_recording_merge(struct pt_profile *profile, struct pt_profile *other,
                                    const char *name)
{
    struct pt_importer *importer = pt_importer_create(profile, name);
    struct pt_error *error = transfer_all(other, (struct transfer){.importer = importer});

    pt_importer_finish(importer);
    return error;
}

struct pt_error *pt_recording_save(struct pt_profile *profile, const char *path)
{
    g_autoptr(pt_destination) destination = NULL;
    struct pt_error *error = pt_destination_create(path, &destination);
    struct pt_frame_writer writer;

    if (error)
        return error;
    pt_frame_writer_init(&writer, destination->fd, path);
    error = transfer_all(profile, (struct transfer){.writer = &writer});
    pt_frame_writer_deinit(&writer);
    return error ?: pt_destination_complete(destination);
}
