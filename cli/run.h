/* A live run: the target, the sampler, the pipeline and the recorder, joined. The screen, --batch
 * and record each drive one, from the main thread. */
#pragma once

#include "cli/launch.h"
#include "cli/options.h"
#include "counters/perf/sampler.h"
#include "src/pipeline/pipeline.h"
#include "src/store/recorder.h"

struct pt_run {
    const struct pt_options *options;
    struct pt_profile *profile;
    struct pt_launch *launch;   /* NULL when attached */
    struct pt_sampler *sampler; /* the pipeline's; NULL with the signal engine */
    struct pt_pipeline *pipeline;
    struct pt_recorder *recorder; /* NULL unless recording */
    bool only_recording;          /* nothing shows the profile */
    char *recording_path;
    uint64_t recording_since;
    uint64_t deadline;   /* from -d, or PT_TIME_END */
    uint64_t exact_span; /* how far back samples keep their exact times */
    uint64_t held_time;  /* samples from here on do too */
    uint64_t reset_time;
    uint64_t trim_pause; /* between handing free memory back to the system */
    uint64_t advised_until;
    uint64_t next_trim;
};

typedef struct pt_run pt_run;

bool pt_options_name_target(const struct pt_options *options);
struct pt_error *pt_options_check_target(const struct pt_options *options); /* that there is one */
enum pt_target_kind pt_options_target_kind(const struct pt_options *options);
struct pt_error *pt_run_check_usage(const struct pt_options *options);

/* Starts sampling. Whether or not that works, @run must be deinited. */
struct pt_error *pt_run_start(struct pt_run *run, const struct pt_options *options,
                              bool capture_output);
void pt_run_deinit(struct pt_run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_run, pt_run_deinit)

/* Keeps memory bounded. Call it about once a second. */
void pt_run_tidy(struct pt_run *run);

/* Whether the last sample is in the profile. */
bool pt_run_has_ended(const struct pt_run *run);

struct pt_error *pt_run_start_recording(struct pt_run *run, const char *pattern);

/* Closes the file, once the names have had @patience nanoseconds to arrive. *written, unless it is
 * NULL, becomes the recorder's last status, without its error. */
struct pt_error *pt_run_end_recording(struct pt_run *run, uint64_t patience,
                                      pt_hurry_fn *is_hurried, struct pt_recorder_status *written);

/* Waits for the names that a last recording needs, and says so if that takes long. */
void pt_run_await_names(struct pt_run *run);

/* Stops sampling, and waits for the last sample. */
struct pt_error *pt_run_stop(struct pt_run *run);

/* Stops, closes the recording with a summary on stderr, and says so if the command runs on. Sets
 * *status to the command's if it has ended. */
struct pt_error *pt_run_close(struct pt_run *run, int *status);
