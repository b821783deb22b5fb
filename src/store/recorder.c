#include "src/store/recorder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/profile/bounds.h"
#include "src/store/destination.h"
#include "src/store/exporter.h"
#include "src/store/framing.h"
#include "src/store/rescue.h"

/* Samples take a while to reach the profile, and both delays must fit in a second. */
#define CHUNK_INTERVAL (500 * PT_MILLISECOND)

struct pt_recorder {
    struct pt_destination *destination;
    struct pt_profile *profile;
    pthread_t thread;
    bool running;

    /* Under the profile's lock, since a compaction uses them too. */
    struct pt_exporter *exporter;
    GQueue chunks;
    bool compacted;

    /* The thread's own. */
    struct pt_frame_writer writer;
    struct pt_recorder_status taken; /* how far the chunks go that it has taken */
    uint64_t clock_origin;
    struct stat first_status; /* of the file, before we wrote to it */

    pthread_mutex_t lock; /* guards the rest, and is never held together with I/O */
    pthread_cond_t wake;
    bool finishing;
    pt_hurry_fn *is_hurried;
    struct pt_recorder_status status;
    struct pt_error *error;
};

struct pt_error *pt_recorder_create(const char *path, struct pt_recorder **ret)
{
    struct pt_destination *destination = NULL;
    struct pt_error *error = pt_destination_create(path, &destination);

    if (error)
        return error;

    struct pt_recorder *recorder = g_new0(struct pt_recorder, 1);

    recorder->destination = destination;
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_cond_init(&recorder->wake, NULL);
    *ret = recorder;
    return NULL;
}

static void queue_chunk(void *user, struct pt_chunk *chunk)
{
    struct pt_recorder *recorder = user;

    g_queue_push_tail(&recorder->chunks, chunk);
}

static bool gives_up(void *user)
{
    struct pt_recorder *recorder = user;

    pthread_mutex_lock(&recorder->lock);
    pt_hurry_fn *is_hurried = recorder->is_hurried;
    pthread_mutex_unlock(&recorder->lock);
    return is_hurried && is_hurried();
}

/* Not while the disk is behind: chunks take more memory than a compaction would free. */
static bool catch_up(void *user)
{
    struct pt_recorder *recorder = user;

    if (recorder->chunks.length)
        return false;
    pt_exporter_catch_up(recorder->exporter, false);
    return true;
}

static void follow_compaction(void *user, uint32_t renumbered)
{
    struct pt_recorder *recorder = user;

    pt_exporter_follow_compaction(recorder->exporter, renumbered);
    recorder->compacted = true;
}

static void stop_following(struct pt_recorder *recorder)
{
    pt_profile_lock(recorder->profile);
    pt_profile_set_follower(recorder->profile, NULL);
    pt_profile_unlock(recorder->profile);
    g_queue_clear_full(&recorder->chunks, (GDestroyNotify)pt_chunk_destroy);
}

static void begin_stream(struct pt_recorder *recorder)
{
    int fd = recorder->destination->fd;

    fstat(fd, &recorder->first_status);
    if (!S_ISREG(recorder->first_status.st_mode))
        fcntl(fd, F_SETFL, O_NONBLOCK);
    pt_frame_writer_init(&recorder->writer, fd, recorder->destination->path);
    recorder->writer.gives_up = gives_up;
    recorder->writer.user = recorder;
    recorder->exporter =
        pt_exporter_create(recorder->profile, recorder->clock_origin, queue_chunk, recorder);
    pt_profile_lock(recorder->profile);
    pt_profile_set_follower(recorder->profile,
                            &(struct pt_follower){catch_up, follow_compaction, recorder});
    pt_profile_unlock(recorder->profile);
}

static void end_stream(struct pt_recorder *recorder)
{
    if (recorder->exporter)
        pt_frame_writer_deinit(&recorder->writer);
    g_clear_pointer(&recorder->exporter, pt_exporter_destroy);
}

static void tell(struct pt_recorder *recorder, char *text)
{
    if (text)
        pt_profile_tell(recorder->profile, &(struct pt_note){PT_NOTE_INFO, text, NULL});
    g_free(text);
}

static void tell_of_change(struct pt_recorder *recorder)
{
    tell(recorder, g_strdup_printf("%s was cut short or changed during the recording, which is "
                                   "therefore saved at its end",
                                   recorder->destination->path));
}

/* False if there was no room for one. */
static bool go_on_in_copy(struct pt_recorder *recorder)
{
    struct pt_frame_writer *writer = &recorder->writer;

    if (writer->copy_fd < 0)
        return false;
    tell_of_change(recorder);
    close(recorder->destination->fd);
    recorder->destination->fd = writer->fd = writer->copy_fd;
    writer->copy_fd = -1;
    recorder->first_status.st_nlink = 0;
    return true;
}

/* The profile still has every sample, though it may have merged old ones. */
static struct pt_error *start_over(struct pt_recorder *recorder)
{
    struct pt_error *error = pt_rescue_start_over(recorder->destination);

    if (error)
        return error;
    tell_of_change(recorder);
    stop_following(recorder);
    if (recorder->compacted) {
        pt_profile_tell(
            recorder->profile,
            &(struct pt_note){PT_NOTE_WARNING,
                              "the start of the recording was written again from memory: "
                              "rare stacks may be [folded], and threads [ended threads]",
                              "record to a file that nothing else writes to"});
    }
    end_stream(recorder);
    begin_stream(recorder);
    return NULL;
}

/* Before each write, which must not go into what somebody else has put there. */
static struct pt_error *check_file(struct pt_recorder *recorder)
{
    const struct pt_destination *destination = recorder->destination;
    const struct stat *first = &recorder->first_status;
    struct stat now;

    if (!S_ISREG(first->st_mode) || fstat(destination->fd, &now))
        return NULL;

    bool changed = (uint64_t)now.st_size != first->st_size + recorder->writer.bytes;
    bool deleted = first->st_nlink && !now.st_nlink;
    if (!destination->folder && (changed || deleted))
        return pt_error_advise(
            pt_error_create("the file behind %s was deleted or changed during the recording",
                            destination->path),
            "give -o the name of a file that nothing else writes to");
    if (changed)
        return go_on_in_copy(recorder) ? NULL : start_over(recorder);
    if (deleted)
        tell(recorder, g_strdup_printf("%s was deleted or replaced during the recording, which is "
                                       "therefore saved at its end",
                                       destination->path));
    return NULL;
}

static struct pt_error *write_news(struct pt_recorder *recorder, bool last)
{
    struct pt_error *error = NULL;

    pt_profile_lock(recorder->profile);
    pt_exporter_catch_up(recorder->exporter, last);
    if (last)
        pt_profile_set_follower(recorder->profile, NULL);
    recorder->taken.samples = pt_exporter_samples(recorder->exporter);
    for (enum pt_log log = 0; log < PT_LOGS; log++)
        recorder->taken.positions[log] = pt_exporter_position(recorder->exporter, log);

    GQueue chunks = recorder->chunks;
    g_queue_init(&recorder->chunks);
    pt_profile_unlock(recorder->profile);

    for (GList *link = chunks.head; link && !error; link = link->next)
        error = pt_frame_writer_put_chunk(&recorder->writer, link->data);
    g_queue_clear_full(&chunks, (GDestroyNotify)pt_chunk_destroy);
    return error;
}

static struct pt_error *close_file(struct pt_recorder *recorder)
{
    struct pt_destination *destination = recorder->destination;
    struct pt_error *error = NULL;
    char *account = NULL;

    if (!destination->folder)
        return check_file(recorder) ?: pt_destination_close(destination);
    if (!pt_rescue_is_intact(destination, recorder->writer.bytes, recorder->writer.file_checksum) &&
        !go_on_in_copy(recorder))
        error = start_over(recorder) ?: write_news(recorder, true);
    error = error ?: pt_rescue_settle(destination, &account);
    tell(recorder, account);
    return error ?: pt_destination_close(destination);
}

static void update_status(struct pt_recorder *recorder, struct pt_error *error, bool over)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->status.error = recorder->error = error;
    recorder->status.bytes = recorder->writer.bytes;
    if (!error)
        recorder->status.samples = recorder->taken.samples;
    for (enum pt_log log = 0; log < PT_LOGS; log++)
        recorder->status.positions[log] = over ? UINT64_MAX : recorder->taken.positions[log];
    pthread_mutex_unlock(&recorder->lock);
}

/* Returns whether it is time to finish. */
static bool wait_until(struct pt_recorder *recorder, uint64_t time)
{
    struct timespec deadline = {time / PT_SECOND, time % PT_SECOND};

    pthread_mutex_lock(&recorder->lock);
    while (!recorder->finishing &&
           !pthread_cond_clockwait(&recorder->wake, &recorder->lock, CLOCK_MONOTONIC, &deadline))
        continue;

    bool finishing = recorder->finishing;

    pthread_mutex_unlock(&recorder->lock);
    return finishing;
}

static void *record(void *user)
{
    struct pt_recorder *recorder = user;

    for (bool last = false;;) {
        uint64_t next = pt_now() + CHUNK_INTERVAL;
        struct pt_error *error = check_file(recorder) ?: write_news(recorder, last);

        if (last && !error)
            error = close_file(recorder);
        if (error)
            stop_following(recorder);
        update_status(recorder, error, error || last);
        if (error || last)
            return NULL;
        last = wait_until(recorder, next);
    }
}

struct pt_error *pt_recorder_start(struct pt_recorder *recorder, struct pt_profile *profile)
{
    struct pt_error *error = pt_destination_publish(recorder->destination);

    if (error)
        return error;
    recorder->profile = profile;
    recorder->clock_origin = pt_exporter_clock_origin();
    begin_stream(recorder);
    if (recorder->destination->folder)
        recorder->writer.copy_fd = pt_rescue_open_copy(recorder->destination);
    recorder->thread = pt_thread_start("pt-record", record, recorder);
    recorder->running = true;
    return NULL;
}

struct pt_recorder_status pt_recorder_status(struct pt_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    struct pt_recorder_status status = recorder->status;
    pthread_mutex_unlock(&recorder->lock);
    return status;
}

static void stop(struct pt_recorder *recorder, pt_hurry_fn *is_hurried)
{
    if (!recorder->running)
        return;
    pthread_mutex_lock(&recorder->lock);
    recorder->finishing = true;
    recorder->is_hurried = is_hurried;
    pthread_cond_signal(&recorder->wake);
    pthread_mutex_unlock(&recorder->lock);
    pthread_join(recorder->thread, NULL);
    recorder->running = false;
}

struct pt_error *pt_recorder_finish(struct pt_recorder *recorder, pt_hurry_fn *is_hurried)
{
    stop(recorder, is_hurried);
    if (!recorder->error)
        return NULL;

    struct pt_error *copy = pt_error_create("%s", recorder->error->cause);

    copy->remedy = g_strdup(recorder->error->remedy);
    return copy;
}

const char *pt_recorder_final_path(const struct pt_recorder *recorder)
{
    return recorder->destination->path;
}

void pt_recorder_destroy(struct pt_recorder *recorder)
{
    if (!recorder)
        return;
    stop(recorder, NULL);
    end_stream(recorder);
    pt_destination_destroy(recorder->destination);
    pt_error_destroy(recorder->error);
    pthread_cond_destroy(&recorder->wake);
    pthread_mutex_destroy(&recorder->lock);
    g_free(recorder);
}
