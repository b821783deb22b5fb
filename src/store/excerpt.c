#include "src/store/excerpt.h"

#include "src/store/destination.h"
#include "src/store/exporter.h"
#include "src/store/framing.h"

static void queue_chunk(void *chunks, struct pt_chunk *chunk)
{
    g_queue_push_tail(chunks, chunk);
}

struct pt_error *pt_excerpt_save(struct pt_profile *profile, uint64_t from, uint64_t to,
                                 const char *path, struct pt_recorder_status *written)
{
    g_autoptr(pt_destination) destination = NULL;
    struct pt_error *error = pt_destination_create(path, &destination);
    if (error)
        return error;

    GQueue chunks = G_QUEUE_INIT;
    struct pt_exporter *exporter =
        pt_exporter_create(profile, pt_exporter_clock_origin(), queue_chunk, &chunks);
    pt_profile_lock(profile);
    pt_exporter_put_range(exporter, from, to);
    pt_profile_unlock(profile);
    *written = (struct pt_recorder_status){.samples = pt_exporter_samples(exporter)};
    pt_exporter_destroy(exporter);

    struct pt_frame_writer writer;
    pt_frame_writer_init(&writer, destination->fd, path);
    while (chunks.length) {
        g_autoptr(pt_chunk) chunk = g_queue_pop_head(&chunks);

        error = error ?: pt_frame_writer_put_chunk(&writer, chunk);
    }
    written->bytes = writer.bytes;
    pt_frame_writer_deinit(&writer);
    return error ?: pt_destination_complete(destination);
}
