#include "cli/run.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/agents.h"
#include "cli/ending.h"
#include "cli/engine.h"
#include "cli/inputs.h"
#include "cli/message.h"
#include "cli/report_output.h"
#include "cli/still_running.h"
#include "cli/summary.h"
#include "counters/signal/preload.h"
#include "counters/signal/source.h"
#include "src/base/setting.h"
#include "src/base/text.h"
#include "src/bpf/loader.h"
#include "src/os/cgroups.h"
#include "src/profile/advice.h"
#include "src/profile/bounds.h"
#include "src/profile/wait_rows.h"
#include "src/report/report.h"
#include "src/store/output_name.h"
#include "src/unwind/unwinder.h"

/* How long a recording's end waits for debug information, silently and then in all. */
#define QUIET_PATIENCE PT_SECOND
#define PATIENCE (30 * PT_SECOND)

#define LONGEST_TRIM_PAUSE (60 * PT_SECOND)
#define ADVICE_PAUSE PT_SECOND

static int count_target_kinds(const struct pt_options *options)
{
    return (options->pids->len > 0) + (options->tids->len > 0) + options->whole_machine +
           (options->cgroup != NULL) + (options->operand_count > 0);
}

bool pt_options_name_target(const struct pt_options *options)
{
    return count_target_kinds(options) > 0;
}

enum pt_target_kind pt_options_target_kind(const struct pt_options *options)
{
    return options->operand_count   ? PT_TARGET_LAUNCH
           : options->whole_machine ? PT_TARGET_MACHINE
           : options->cgroup        ? PT_TARGET_CGROUP
           : options->tids->len     ? PT_TARGET_THREADS
                                    : PT_TARGET_PROCESSES;
}

struct pt_error *pt_options_check_target(const struct pt_options *options)
{
    if (count_target_kinds(options) != 1) {
        return pt_error_advise(
            pt_error_create(
                "name exactly one target: -p PID, -t TID, --cgroup PATH, -a or a command"),
            count_target_kinds(options)
                ? "several ids go together as -p 12,34, and -d SECONDS limits the time"
                : "a command goes last, after --");
    }
    return NULL;
}

static struct pt_error *find_wrong_usage(const struct pt_options *options)
{
    struct pt_error *error = pt_options_check_target(options);

    if (error)
        return error;
    if (options->frequency && options->period)
        return pt_error_create("-F and -c each set the rate: give only one");
    if (g_strcmp0(options->output, "-") == 0)
        return pt_error_create("-o needs a file's name, not '-'");
    if (options->last && (options->count_calls || options->return_counts))
        return pt_error_create("--last does not go with --count-calls or --return-counts");

    struct stat output;
    if (options->last && stat(options->output, &output) == 0 && !S_ISREG(output.st_mode))
        return pt_error_advise(
            pt_error_create("--last writes a file for each save, and %s is no file",
                            options->output),
            "give -o the name of a file");
    return pt_check_recording_name(options->output) ?: pt_engine_check_usage(options);
}

struct pt_error *pt_run_check_usage(const struct pt_options *options)
{
    struct pt_error *error = find_wrong_usage(options);

    return error ? pt_error_as_usage(error) : NULL;
}

/* There are two remedies, so the first is printed here and the second is returned. */
static struct pt_error *check_engine(const struct pt_options *options)
{
    g_autoptr(pt_error) refusal = pt_engine_refusal(options);
    if (!refusal)
        return NULL;

    struct pt_error *obstacle = pt_engine_find_obstacle(options, refusal);
    if (!obstacle || !obstacle->usage)
        pt_say_error(g_steal_pointer(&refusal));
    return obstacle ?: pt_engine_suggest_signal(options);
}

/* Tries the user's formulas and --metric on the metrics to come, before anything is launched. */
static struct pt_error *check_metrics(const struct pt_run *run, const struct pt_plan *plan)
{
    const struct pt_options *options = run->options;
    g_autoptr(GPtrArray) agent_metrics = pt_pipeline_agent_metrics(run->pipeline);
    g_autoptr(pt_profile) trial = pt_profile_create();
    struct pt_error *error = NULL;

    for (uint32_t i = 0; !error && i < plan->counters->len; i++) {
        const struct pt_counter *counter = plan->counters->pdata[i];

        error = pt_profile_put_metric(trial, &(struct pt_metric){.name = counter->name}, NULL);
    }
    error = error ?: pt_profile_put_metric(trial, &PT_SAMPLES_METRIC, NULL);
    for (uint32_t i = 0; !error && i < plan->formulas->len; i++) {
        const struct pt_planned_formula *planned = plan->formulas->pdata[i];
        struct pt_metric metric = {planned->name, planned->formula, .kind = PT_METRIC_DERIVED};

        error = pt_profile_put_metric(trial, &metric, NULL);
    }
    /* Agents add it only with their first call. */
    if (!error && options->count_calls)
        error = pt_profile_put_metric(
            trial, &(struct pt_metric){.name = PT_ELAPSED_METRIC, .kind = PT_METRIC_AGENT}, NULL);
    for (uint32_t i = 0; !error && i < agent_metrics->len; i++) {
        struct pt_metric metric = {.name = agent_metrics->pdata[i], .kind = PT_METRIC_AGENT};

        error = pt_profile_put_metric(trial, &metric, NULL);
    }
    /* The sampler adds it once it has seen that it can. */
    g_autoptr(pt_error) no_wake_ups = pt_bpf_probe();
    if (!error && !no_wake_ups && !pt_engine_is_signal(options))
        error = pt_profile_put_metric(
            trial, &(struct pt_metric){.name = PT_CRITICAL_PATH_METRIC, .kind = PT_METRIC_AGENT},
            NULL);
    error = error ?: pt_inputs_derive(trial, options);
    return error ?: pt_report_find_metric(trial, options->metric, &(uint32_t){0});
}

/* The signal engine's is in *source already. */
static struct pt_error *open_source(struct pt_run *run, struct pt_plan *plan,
                                    struct pt_source **source)
{
    const struct pt_options *options = run->options;
    const GArray *ids = options->tids->len ? options->tids : options->pids;
    uint32_t launched = run->launch ? pt_launch_pid(run->launch) : 0;
    struct pt_sampler_options sampling = {
        .target = pt_options_target_kind(options),
        .ids = launched ? &launched : (const uint32_t *)ids->data,
        .id_count = launched ? 1 : ids->len,
        .command = launched ? options->operands : NULL,
        .frequency = options->frequency,
        .period = options->period,
        .register_mask = pt_unwinder_register_mask(),
        .context_switches = pt_pipeline_needs_switches(run->pipeline),
        .data = options->data,
        .cpu_wide = options->cpu_wide,
    };

    if (*source) {
        pt_signal_source_start(*source, &sampling);
        return NULL;
    }

    g_autofree char *cgroup = NULL;
    struct pt_error *error = options->cgroup ? pt_cgroup_find(options->cgroup, &cgroup) : NULL;
    if (error) {
        pt_plan_destroy(plan);
        return error;
    }
    sampling.cgroup = cgroup;
    error = pt_sampler_create(&sampling, plan, &run->sampler);
    if (error)
        return error;
    *source = pt_sampler_source(run->sampler);
    pt_pipeline_use_overflow(run->pipeline, pt_sampler_overflow(run->sampler));
    return NULL;
}

static void start_pipeline(struct pt_run *run, struct pt_source *source)
{
    const GPtrArray *formulas = run->options->formulas;

    for (uint32_t i = 0; i < formulas->len; i++) {
        const char *formula;
        g_autofree char *name = pt_options_formula_name(formulas->pdata[i], &formula);

        pt_pipeline_derive(run->pipeline, name, formula);
    }
    pt_pipeline_start(run->pipeline, &source, 1);
}

static uint32_t target_pid(const struct pt_run *run)
{
    const GArray *ids = run->options->tids->len ? run->options->tids : run->options->pids;

    if (run->launch)
        return pt_launch_pid(run->launch);
    return ids->len ? g_array_index(ids, uint32_t, 0) : (uint32_t)getpid();
}

static struct pt_error *prepare_recording(struct pt_run *run, const char *pattern)
{
    g_clear_pointer(&run->recording_path, g_free);
    return pt_output_name_expand(pattern, target_pid(run), &run->recording_path)
               ?: pt_recorder_create(run->recording_path, &run->recorder);
}

/* The counting of calls and returns relies on contexts that keep their ids. */
static void choose_bounds(struct pt_run *run)
{
    const struct pt_options *options = run->options;
    struct pt_bounds bounds = options->last         ? PT_WINDOW_BOUNDS(options->last)
                              : run->only_recording ? PT_RECORDING_BOUNDS
                                                    : PT_LIVE_BOUNDS;

    bounds.takes_all |= run->recorder != NULL;
    bounds.contexts = pt_setting(PT_SETTING_CONTEXTS) ?: bounds.contexts;
    pt_profile_set_bounds(run->profile,
                          options->count_calls || options->return_counts ? NULL : &bounds);
}

static struct pt_error *begin_recording(struct pt_run *run)
{
    pt_profile_lock(run->profile);
    choose_bounds(run);
    pt_profile_unlock(run->profile);

    struct pt_error *error = pt_recorder_start(run->recorder, run->profile);

    if (error)
        g_clear_pointer(&run->recorder, pt_recorder_destroy);
    run->recording_since = pt_now();
    return error;
}

static bool tracks_time(const struct pt_plan *plan)
{
    const struct pt_counter *leader = plan->counters->pdata[0];

    for (uint32_t i = 0; i < plan->counters->len; i++) {
        const struct pt_counter *counter = plan->counters->pdata[i];

        if (!counter->follows_leader)
            leader = counter;
        if (counter->tracks_time && (counter == leader || !leader->reads_group))
            return true;
    }
    return false;
}

static struct pt_error *prepare_launch(struct pt_run *run, struct pt_plan **plan,
                                       struct pt_source **source, bool capture_output)
{
    const struct pt_options *options = run->options;
    struct pt_sampler_options rates = {
        .frequency = options->frequency, .period = options->period, .data = options->data};
    g_auto(GStrv) environment = g_strdupv((char **)pt_pipeline_environment(run->pipeline));
    g_autofree char *command = pt_text_command(options->operands);
    struct pt_error *error = NULL;

    /* The source tells it too, but only once the program runs. */
    pt_profile_lock(run->profile);
    pt_profile_put_fact(run->profile, "command", command);
    pt_profile_unlock(run->profile);
    if (pt_engine_is_signal(options))
        error = pt_signal_check_command(options->operands[0], options->return_counts)
                    ?: pt_signal_source_create(&rates, g_steal_pointer(plan),
                                               options->return_counts, &environment, source);
    return error ?: pt_launch_create(options->operands, environment, capture_output, &run->launch);
}

struct pt_error *pt_run_start(struct pt_run *run, const struct pt_options *options,
                              bool capture_output)
{
    *run = (struct pt_run){.options = options,
                           .profile = pt_profile_create(),
                           .held_time = PT_TIME_END,
                           .only_recording = g_strcmp0(options->subcommand, "record") == 0};

    struct pt_error *error = pt_run_check_usage(options) ?: check_engine(options);
    if (error)
        return error;

    /* What one thread frees then serves the others, and malloc_trim can hand all of it back. */
    mallopt(M_ARENA_MAX, 1);

    struct pt_pipeline_options setting = {.live = true,
                                          .launching = options->operand_count > 0,
                                          .count_calls = options->count_calls,
                                          .data = options->data,
                                          .only_named = options->tids->len > 0,
                                          .rank = pt_launcher_rank()};
    if (pt_engine_is_signal(options))
        pt_profile_put_fact(run->profile, "engine", "signal");
    run->pipeline = pt_pipeline_create(run->profile, &setting);

    g_autoptr(pt_plan) plan = NULL;
    struct pt_source *source = NULL;
    error = pt_agents_add(run->pipeline, options->agents);
    pt_pipeline_measure_wall_time(run->pipeline, !pt_engine_is_signal(options));
    error = error ?: pt_options_plan(options, &plan) ?: pt_engine_extend_plan(options, plan);
    if (!error && options->return_counts)
        pt_pipeline_count_returns(run->pipeline, tracks_time(plan));
    error = error ?: check_metrics(run, plan);
    if (!error && setting.launching)
        error = prepare_launch(run, &plan, &source, capture_output);
    /* A closed pipe or a size limit must become an error, so that the recording is closed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    if (!error && options->output)
        error = prepare_recording(run, options->output);
    /* That has shown that the file can be written, and what is there stays until the end. */
    if (options->last)
        g_clear_pointer(&run->recorder, pt_recorder_destroy);
    error = error ?: open_source(run, g_steal_pointer(&plan), &source);
    if (error && source)
        source->destroy(source);
    if (error)
        return error;

    if (target_pid(run) != (uint32_t)getpid())
        pt_pipeline_set_main_thread(run->pipeline, target_pid(run));
    start_pipeline(run, source);
    run->deadline = options->duration ? pt_now() + options->duration : PT_TIME_END;
    pt_ending_set_deadline(run->deadline);
    pt_say_through_spool();
    pt_ending_block_signals();
    if (run->launch)
        error = pt_launch_release(run->launch);
    return error || !run->recorder ? error : begin_recording(run);
}

void pt_run_deinit(struct pt_run *run)
{
    pt_recorder_destroy(run->recorder);
    pt_pipeline_destroy(run->pipeline);
    pt_launch_destroy(run->launch);
    pt_profile_destroy(run->profile);
    g_free(run->recording_path);
}

/* Loading BPF programs and reading symbols leave megabytes free, mostly in the first seconds. */
static void trim_heap(struct pt_run *run)
{
    if (pt_now() < run->next_trim)
        return;
    if (run->next_trim)
        malloc_trim(0);
    run->trim_pause = CLAMP(2 * run->trim_pause, PT_SECOND, LONGEST_TRIM_PAUSE);
    run->next_trim = pt_now() + run->trim_pause;
}

/* On the samples since the last time. */
static void advise(struct pt_run *run)
{
    pt_profile_lock(run->profile);
    pt_profile_advise_on_names(run->profile, run->advised_until);
    run->advised_until = pt_profile_end(run->profile);
    pt_profile_unlock(run->profile);
}

void pt_run_tidy(struct pt_run *run)
{
    pt_profile_lock(run->profile);
    choose_bounds(run);
    if (run->held_time == PT_TIME_END)
        pt_profile_free_unused_texts(run->profile);
    for (int log = 0; !run->options->last && log < PT_LOGS; log++) {
        uint64_t end = pt_profile_end(run->profile);

        pt_profile_fold(run->profile, log, MIN(end - MIN(end, run->exact_span), run->held_time),
                        run->recorder ? pt_recorder_status(run->recorder).positions[log]
                                      : UINT64_MAX,
                        run->reset_time);
    }
    pt_profile_unlock(run->profile);
    trim_heap(run);
    if (pt_now() >= run->advised_until + ADVICE_PAUSE && pt_pipeline_await_names(run->pipeline, 0))
        advise(run);
}

bool pt_run_has_ended(const struct pt_run *run)
{
    return poll(&(struct pollfd){.fd = pt_pipeline_end_fd(run->pipeline), .events = POLLIN}, 1, 0) >
           0;
}

struct pt_error *pt_run_start_recording(struct pt_run *run, const char *pattern)
{
    return prepare_recording(run, pattern) ?: begin_recording(run);
}

struct pt_error *pt_run_end_recording(struct pt_run *run, uint64_t patience,
                                      pt_hurry_fn *is_hurried, struct pt_recorder_status *written)
{
    if (pt_pipeline_await_names(run->pipeline, patience))
        advise(run);

    struct pt_error *error = pt_recorder_finish(run->recorder, is_hurried);
    g_free(run->recording_path);
    run->recording_path = g_strdup(pt_recorder_final_path(run->recorder));
    if (written) {
        *written = pt_recorder_status(run->recorder);
        written->error = NULL;
    }
    g_clear_pointer(&run->recorder, pt_recorder_destroy);
    return error;
}

struct pt_error *pt_run_stop(struct pt_run *run)
{
    pt_pipeline_stop(run->pipeline);
    return pt_pipeline_finish(run->pipeline);
}

static uint32_t count_notes(struct pt_profile *profile)
{
    pt_profile_lock(profile);
    uint32_t count = pt_profile_count(profile, PT_TABLE_NOTES);
    pt_profile_unlock(profile);
    return count;
}

void pt_run_await_names(struct pt_run *run)
{
    if (!pt_pipeline_await_names(run->pipeline, QUIET_PATIENCE))
        pt_say("reading debug information for the recording, for up to %d s",
               (int)(PATIENCE / PT_SECOND));

    uint32_t notes = count_notes(run->profile);
    if (pt_pipeline_await_names(run->pipeline, PATIENCE))
        advise(run);
    pt_say_notes(run->profile, PT_NOTE_INFO, &notes);
}

static struct pt_error *close_recording(struct pt_run *run)
{
    struct pt_recorder_status written;

    pt_run_await_names(run);

    uint32_t notes = count_notes(run->profile);
    struct pt_error *error = pt_run_end_recording(run, 0, pt_ending_is_due, &written);
    pt_say_notes(run->profile, PT_NOTE_INFO, &notes);
    if (!error)
        pt_say_summary(run, &PT_FILTER_ALL, run->recording_path, &written);
    return error;
}

struct pt_error *pt_run_close(struct pt_run *run, int *status)
{
    struct pt_error *error = pt_run_stop(run);

    if (run->recorder)
        error = pt_error_first(error, close_recording(run));
    if (run->launch) {
        struct pt_launch_end end = pt_launch_poll(run->launch);

        if (end.ended)
            *status = end.status;
        pt_say_still_running(run);
    }
    return error;
}
