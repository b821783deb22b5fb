#include "cli/flight_recorder.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/summary.h"
#include "src/store/excerpt.h"
#include "src/store/output_name.h"

/* How long a save waits for the samples up to the signal, and for their names. */
#define PATIENCE (2 * PT_SECOND)
#define CHECK_INTERVAL_US 10000

static atomic_bool asked;

static void take_signal(int number)
{
    asked = true;
}

void pt_flight_recorder_listen(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = take_signal, .sa_flags = SA_RESTART},
              NULL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

bool pt_flight_recorder_is_asked(void)
{
    return atomic_exchange(&asked, false);
}

static uint64_t profile_end(struct pt_profile *profile)
{
    pt_profile_lock(profile);
    uint64_t end = pt_profile_end(profile);
    pt_profile_unlock(profile);
    return end;
}

static struct pt_error *save(struct pt_run *run, const char *path)
{
    struct pt_filter range = PT_FILTER_ALL;
    struct pt_recorder_status written;

    range.to = profile_end(run->profile) + 1;
    range.from = range.to - MIN(range.to, run->options->last);

    struct pt_error *error = pt_excerpt_save(run->profile, range.from, range.to, path, &written);
    if (!error)
        pt_say_summary(run, &range, path, &written);
    return error;
}

/* What is in memory cannot be had again, so any place is better than none. */
static struct pt_error *save_somewhere(struct pt_run *run, const char *path)
{
    struct pt_error *error = save(run, path);
    if (!error)
        return NULL;

    g_autofree char *folder = g_dir_make_tmp("prof-top-XXXXXX", NULL);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *elsewhere = folder ? g_build_filename(folder, name, NULL) : NULL;
    g_autoptr(pt_error) second = elsewhere ? save(run, elsewhere) : NULL;

    if (second)
        rmdir(folder);
    else if (elsewhere)
        pt_error_advise(error, "the recording is in %s instead", elsewhere);
    return error;
}

void pt_flight_recorder_save(struct pt_run *run, uint32_t *next_number)
{
    g_autofree char *path = pt_output_name_unused(run->recording_path, next_number);
    uint64_t asked_at = pt_now();

    while (profile_end(run->profile) < asked_at && !pt_run_has_ended(run) &&
           pt_now() < asked_at + PATIENCE)
        g_usleep(CHECK_INTERVAL_US);
    pt_pipeline_await_names(run->pipeline, PATIENCE);

    struct pt_error *error = save_somewhere(run, path);
    if (error)
        pt_say_error(error);
}

struct pt_error *pt_flight_recorder_finish(struct pt_run *run)
{
    pt_run_await_names(run);
    return save_somewhere(run, run->recording_path);
}
