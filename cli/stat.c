/* prof-top stat: counts events exactly, without sampling. */
#include <inttypes.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/await_end.h"
#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/message.h"
#include "cli/stat_output.h"
#include "cli/stat_sheet.h"
#include "counters/counting/caveats.h"
#include "counters/perf/facts.h"
#include "counters/perf/open_errors.h"
#include "src/base/emit.h"
#include "src/base/text.h"
#include "src/os/cgroups.h"
#include "src/store/output_name.h"

#define SHORTEST_INTERVAL PT_MILLISECOND
#define SUSPECT_INTERVAL (100 * PT_SECOND) /* perf takes milliseconds */
/* No counter follows the end of an exit, so a command's own account is always a little higher. */
#define UNCOUNTED_FACTOR 2
#define UNCOUNTED_TIME (50 * PT_MILLISECOND)

struct stat_job {
    const struct pt_options *options;
    struct pt_stat_sheet *stat;
    struct pt_stat_output *output;
    struct pt_count_rows *rows;
    int signal_fd;
    int ending_signal;
    int status; /* of the latest run that failed */
    uint64_t failed_runs;

    /* Of the current run. */
    struct pt_launch *launch; /* or NULL */
    struct pt_counting *counting;
};

static const char *find_conflict(const struct pt_options *options)
{
    if (options->repeats && !options->operand_count)
        return "-r repeats a command: write one after --";
    if (options->repeats > 1 && (options->interval || options->duration))
        return "-r compares whole runs: leave out -I and -d";
    if (options->repeats > 1 && options->per_thread)
        return "each run has other threads: give only one of -r and --per-thread";
    if (options->whole_machine && options->per_thread)
        return "-a counts on CPUs, not threads: use --per-thread with -p, -t or a command";
    if (options->cgroup && options->per_thread)
        return "--cgroup counts on CPUs, not threads: use --per-thread with -p, -t or a command";
    if (options->interval && options->interval < SHORTEST_INTERVAL)
        return "-I takes at least 0.001 seconds";
    return NULL;
}

static struct pt_error *check_usage(const struct pt_options *options)
{
    const char *conflict = find_conflict(options);
    struct pt_error *error = pt_options_check_target(options);

    if (!error && conflict)
        error = pt_error_create("%s", conflict);
    return error ? pt_error_as_usage(error) : NULL;
}

static bool command_has_ended(const struct stat_job *job)
{
    return job->launch && pt_launch_poll(job->launch).ended;
}

static void take_signals(struct stat_job *job)
{
    struct signalfd_siginfo info;

    while (read(job->signal_fd, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD)
            job->ending_signal = (int)info.ssi_signo;
}

/* A daemon may never end, so descendants are followed past the command only within a duration. */
static bool is_over(struct stat_job *job, uint64_t deadline)
{
    take_signals(job);

    bool is_done = !job->launch || command_has_ended(job);
    if (is_done && (!job->launch || job->options->duration))
        is_done = pt_counting_has_ended(job->counting);
    return is_done || job->ending_signal || job->output->is_unread || pt_now() >= deadline;
}

static struct pt_error *write_interval(struct stat_job *job)
{
    g_auto(pt_count_rows) rows = {0};

    pt_stat_sheet_add_rows(job->stat, job->counting, NULL, &rows);
    pt_counting_mark(job->counting);
    return pt_stat_output_write_interval(job->output, &job->stat->sheet, &rows);
}

static struct pt_error *count_until_over(struct stat_job *job)
{
    uint64_t began = pt_counting_began(job->counting), interval = job->options->interval;
    uint64_t deadline = job->options->duration ? began + job->options->duration : PT_TIME_END;
    uint64_t next = interval ? began + interval : PT_TIME_END;
    struct pt_error *error = NULL;

    pt_ending_set_deadline(deadline);
    while (!error && !is_over(job, deadline)) {
        if (!interval || pt_now() < next) {
            pt_counting_wait(job->counting, job->signal_fd, MIN(next, deadline));
            continue;
        }
        pt_counting_read(job->counting);
        error = write_interval(job);
        next += ((pt_now() - next) / interval + 1) * interval;
    }
    pt_await_interrupted_command(job->launch, job->ending_signal);
    pt_counting_read(job->counting);
    take_signals(job); /* Ctrl-C may have ended the command first */
    return error || !interval ? error : write_interval(job);
}

/* Says what the counts lack of a command that has ended. */
static struct pt_error *judge_command(struct stat_job *job, struct pt_launch_end end)
{
    uint64_t counted = pt_counting_cpu_time(job->counting), used = end.user_time + end.system_time;
    struct pt_sink *sink = &job->stat->sink;

    if (!pt_counting_saw_command(job->counting) && !end.signal)
        return pt_error_advise(
            pt_error_create("%s ran, but was not counted: it is setuid, or may not be read",
                            job->options->operands[0]),
            "run as root: sudo prof-top stat ...");
    if (used > UNCOUNTED_FACTOR * counted + UNCOUNTED_TIME)
        pt_emit_note(sink, PT_NOTE_WARNING, "run as root",
                     "much of the command's CPU time is missing from the counts: counting ends "
                     "where a process runs a setuid program");
    if (!job->options->duration && !pt_counting_has_ended(job->counting))
        pt_emit_note(sink, PT_NOTE_WARNING, "give -d SECONDS to follow them that long",
                     "counting ended with the command, so the later work of descendants that were "
                     "still running is missing");
    return NULL;
}

static struct pt_error *finish_run(struct stat_job *job)
{
    struct pt_launch_end end =
        job->launch ? pt_launch_poll(job->launch) : (struct pt_launch_end){0};
    struct pt_cpu_split cpu_time = {(double)end.user_time, (double)end.system_time};

    if (end.ended && end.status)
        job->status = end.status;
    if (job->launch && !end.ended)
        pt_emit_note(&job->stat->sink, PT_NOTE_WARNING, NULL,
                     "%s runs on as process %u; to end it: kill %u", job->options->operands[0],
                     pt_launch_pid(job->launch), pt_launch_pid(job->launch));
    /* A run that was cut short would spoil the mean of the whole ones. */
    if (job->ending_signal && job->rows->runs)
        return NULL;
    job->failed_runs += end.ended && end.status;

    /* A command's own account leaves out the descendants that it did not wait for. */
    if (!end.ended ||
        (job->options->duration &&
         pt_counting_cpu_time(job->counting) > end.user_time + end.system_time + UNCOUNTED_TIME))
        cpu_time = pt_counting_split_cpu_time(job->counting);
    pt_stat_sheet_add_rows(job->stat, job->counting, &cpu_time, job->rows);
    return end.ended ? judge_command(job, end) : NULL;
}

static struct pt_error *await_signals(struct stat_job *job)
{
    if (job->signal_fd >= 0)
        return NULL;

    sigset_t signals = pt_ending_block_signals();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pt_say_through_spool();
    job->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return job->signal_fd < 0 ? pt_explain_descriptors() : NULL;
}

static void announce(const struct stat_job *job)
{
    const struct pt_options *options = job->options;

    if (pt_stat_output_forbids_messages(job->output))
        return;
    if (options->interval >= SUSPECT_INTERVAL)
        pt_say("-I takes seconds, so the first interval ends in %s",
               pt_text_duration((double)options->interval).text);
    if (!job->launch && options->duration)
        pt_say("counting for %s", pt_text_duration((double)options->duration).text);
    else if (!job->launch)
        pt_say("counting; Ctrl-C ends it");
}

static struct pt_error *start_run(struct stat_job *job)
{
    const struct pt_options *options = job->options;
    struct pt_error *error = options->operand_count
                                 ? pt_launch_create(options->operands, environ, false, &job->launch)
                                 : NULL;
    if (error)
        return error;

    const GArray *ids = options->tids->len ? options->tids : options->pids;
    uint32_t launched = job->launch ? pt_launch_pid(job->launch) : 0;
    struct pt_counting_options how = {
        .target = pt_options_target_kind(options),
        .ids = launched ? &launched : (const uint32_t *)ids->data,
        .id_count = launched ? 1 : ids->len,
        .per_thread = options->per_thread,
        .reads_living = !launched || options->duration || options->interval,
        .awaits_end = !launched || options->duration,
        .cgroup = options->cgroup,
    };

    if (!job->rows->runs)
        pt_emit_target_facts(
            &(struct pt_sampler_options){how.target, how.ids, how.id_count,
                                         .command = launched ? options->operands : NULL,
                                         .cgroup = how.cgroup},
            &job->stat->sink);
    error = pt_stat_output_open(job->output, how.id_count ? how.ids[0] : (uint32_t)getpid());
    error = error ?: await_signals(job);
    error = error ?: pt_counting_create(&how, job->stat->layouts, &job->stat->sink, &job->counting);
    if (error)
        return error;
    announce(job);
    return launched ? pt_launch_release(job->launch) : NULL;
}

static struct pt_error *count_runs(struct stat_job *job)
{
    uint64_t wanted = MAX(job->options->repeats, 1);
    struct pt_error *error = NULL;

    for (uint64_t run = 0; !error && !job->ending_signal && run < wanted; run++) {
        g_clear_pointer(&job->launch, pt_launch_destroy);
        error = start_run(job) ?: count_until_over(job) ?: finish_run(job);
        g_clear_pointer(&job->counting, pt_counting_destroy);
    }
    if (error)
        return error;
    if (job->rows->runs->len < wanted)
        pt_emit_note(&job->stat->sink, PT_NOTE_WARNING, NULL,
                     "a signal ended the count after %u of %" PRIu64 " runs", job->rows->runs->len,
                     wanted);
    if (job->failed_runs && wanted > 1)
        pt_emit_note(&job->stat->sink, PT_NOTE_WARNING, NULL,
                     "%" PRIu64 " of the %u runs failed, and are part of the mean",
                     job->failed_runs, job->rows->runs->len);
    return NULL;
}

static struct pt_error *count_and_write(struct stat_job *job, int *status)
{
    struct pt_error *error = count_runs(job);

    *status = pt_ending_take_signal(job->ending_signal);
    error = error ?: pt_stat_output_write_totals(job->output, &job->stat->sheet, job->rows);
    /* A launcher takes our exit for its rank's, and would end the whole job. */
    if (!error && !job->ending_signal && pt_launcher_rank() != PT_NONE)
        pt_await_command(job->launch, PT_TIME_END);
    if (command_has_ended(job))
        *status = pt_launch_poll(job->launch).status ?: job->status;
    pt_launch_destroy(job->launch);
    if (job->signal_fd >= 0)
        close(job->signal_fd);
    return error;
}

struct pt_error *pt_command_stat(struct pt_options *options, int *status)
{
    g_autofree char *events = g_strjoinv(",", (char **)options->events->pdata);
    g_autofree char *cgroup = NULL;
    g_autoptr(pt_plan) plan = NULL;
    g_autoptr(pt_count_layouts) layouts = NULL;
    g_auto(pt_count_rows) rows = {0};
    g_auto(pt_stat_output) output = {0};
    g_auto(pt_stat_sheet) stat;

    pt_stat_sheet_init(&stat);

    struct pt_error *error = check_usage(options) ?: pt_stat_output_init(&output, options);
    if (!error && options->cgroup)
        error = pt_cgroup_find(options->cgroup, &cgroup);
    options->cgroup = cgroup;
    error = error ?: pt_plan_create_for_counting(options->events->len ? events : NULL, &plan);
    error = error
                ?: pt_count_layouts_create(plan, options->whole_machine || cgroup, &stat.sink,
                                           &layouts);
    error = error ?: pt_stat_sheet_add_metrics(&stat, plan, layouts, options);
    if (error)
        return error;
    pt_caveats_of_plan(plan, layouts, options->whole_machine, &stat.sink);
    return count_and_write(&(struct stat_job){options, &stat, &output, &rows, .signal_fd = -1},
                           status);
}
