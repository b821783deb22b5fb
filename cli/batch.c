/* Prints a live run as plain tables, for --batch. */
#include <errno.h>
#include <unistd.h>

#include "cli/await_end.h"
#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/message.h"
#include "src/base/spool.h"
#include "src/report/report.h"

#define DEFAULT_ROWS 20
#define FIRST_TABLE_AFTER (200 * PT_MILLISECOND)
#define NAMES_FOR_TABLE (50 * PT_MILLISECOND)
#define WRITE_OF_TABLE (50 * PT_MILLISECOND)
#define NAMES_FOR_LAST_TABLE (5 * PT_SECOND)
#define EXACT_SPAN (10 * PT_SECOND) /* a wake-up can change the critical path this far back */

/* Each table covers the run so far. */
static struct pt_error *print_table(struct pt_run *run, uint64_t patience)
{
    struct pt_report_options how = PT_REPORT_DEFAULTS;
    g_autofree char *table = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&table, &size);
    struct pt_error *error = NULL;

    how.limit = MIN(run->options->limit, UINT32_MAX) ?: DEFAULT_ROWS;

    pt_pipeline_await_names(run->pipeline, patience);
    pt_profile_lock(run->profile);
    if (pt_profile_find_metric(run->profile, PT_SAMPLES_METRIC.name) != PT_NONE) {
        const char *metric = run->options->metric;

        /* Its name was checked at the start, so it has yet to come. */
        if (metric && pt_profile_find_metric(run->profile, metric) == PT_NONE)
            metric = NULL;
        error = pt_report_choose_metric(pt_report_formats, run->profile, metric, &how)
                    ?: pt_report_write(pt_report_formats, run->profile, &how, memory);
    }
    pt_profile_unlock(run->profile);
    if (ftell(memory) > 0)
        fputc('\n', memory);
    fclose(memory);

    if (!error)
        pt_spool_write(STDOUT_FILENO, table, size);
    return error;
}

static struct pt_error *refresh(struct pt_run *run, void *user, uint64_t *next)
{
    bool *started = user;

    if (!*started) {
        *started = true;
        *next = pt_now() + FIRST_TABLE_AFTER;
        return NULL;
    }

    /* A reader that is behind misses nothing: the next table includes this one. */
    struct pt_error *error =
        pt_spool_backlog(STDOUT_FILENO) ? NULL : print_table(run, NAMES_FOR_TABLE);
    pt_spool_await(STDOUT_FILENO, WRITE_OF_TABLE);
    if (pt_spool_failure(STDOUT_FILENO))
        run->deadline = 0; /* nobody reads on, as after `| head` */
    return error;
}

static struct pt_error *await_last_table(void)
{
    if (!pt_ending_await_output(STDOUT_FILENO))
        return pt_error_advise(
            pt_error_create("the last table is not printed: stdout takes no output"),
            "send stdout to a file, or record with -o");

    int failure = pt_spool_failure(STDOUT_FILENO);
    if (!failure || failure == EPIPE)
        return NULL;
    return pt_error_advise(pt_error_from_errno(failure, "cannot print"), "send stdout elsewhere");
}

struct pt_error *pt_watch_in_batch(struct pt_options *options, int *status)
{
    g_auto(pt_run) run;
    struct pt_error *error = pt_run_start(&run, options, false);
    if (error)
        return error;

    int ending_signal = 0;
    run.exact_span = EXACT_SPAN;
    error = pt_await_end(&run, refresh, &(bool){false}, &ending_signal);
    error = error ?: print_table(&run, NAMES_FOR_LAST_TABLE);
    *status = pt_ending_take_signal(ending_signal);
    error = pt_error_first(error, pt_run_close(&run, status));

    /* The status of a signal, or of a command that failed, says more than ours. */
    struct pt_error *unprinted = await_last_table();
    if (unprinted && *status)
        pt_say_error(g_steal_pointer(&unprinted));
    return pt_error_first(error, unprinted);
}
