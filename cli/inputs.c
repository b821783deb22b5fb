#include "cli/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/agents.h"
#include "cli/message.h"
#include "counters/perf_data/perf_data.h"
#include "src/base/text.h"
#include "src/pipeline/pipeline.h"
#include "src/profile/advice.h"
#include "src/store/recording.h"

static struct pt_error *run_perf_data(struct pt_profile *profile, const char *path)
{
    struct pt_source *source;
    struct pt_error *error = pt_perf_data_open(path, &source);
    if (error)
        return error;

    struct pt_pipeline *pipeline =
        pt_pipeline_create(profile, &(struct pt_pipeline_options){.rank = PT_NONE});
    pt_agents_add_built_in(pipeline, NULL);
    pt_pipeline_start(pipeline, &source, 1);
    error = pt_pipeline_finish(pipeline);
    if (!error && !pt_pipeline_await_names(pipeline, 5 * PT_SECOND)) {
        pt_say("still looking up names");
        pt_pipeline_await_names(pipeline, 600 * PT_SECOND);
    }
    pt_pipeline_destroy(pipeline);
    pt_profile_advise_on_names(profile, 0);
    return error;
}

/* Takes nothing from stdin, which perf's reader may need whole. One byte tells the two apart. */
static bool stdin_holds_recording(void)
{
    char first;
    int copy[2];
    bool seen = pread(STDIN_FILENO, &first, 1, 0) == 1;

    if (!seen && pipe2(copy, O_CLOEXEC) == 0) {
        seen = tee(STDIN_FILENO, copy[1], 1, 0) == 1 && read(copy[0], &first, 1) == 1;
        close(copy[0]);
        close(copy[1]);
    }
    return seen && pt_recording_recognise(&first, 1);
}

static struct pt_error *load(struct pt_profile *profile, const char *path, bool alone)
{
    if (g_str_equal(path, "-") && stdin_holds_recording())
        return pt_recording_read(profile, stdin, NULL, 0, "standard input");
    if (!pt_perf_data_claims(path))
        return pt_recording_load(profile, path);
    if (alone)
        return run_perf_data(profile, path);

    g_autoptr(pt_profile) part = pt_profile_create();
    return run_perf_data(part, path) ?: pt_recording_merge(profile, part, path);
}

/* A file that is given twice would double its figures. */
static struct pt_error *check_distinct(char *const *paths, int count)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct stat status;

    for (int i = 0; i < count; i++) {
        bool found =
            !(g_str_equal(paths[i], "-") ? fstat(STDIN_FILENO, &status) : stat(paths[i], &status));

        if (found && !g_hash_table_add(seen, g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev,
                                                             (uintmax_t)status.st_ino))) {
            return pt_error_as_usage(pt_error_advise(
                pt_error_create("%s is given twice, and would count double", paths[i]),
                "name each file once"));
        }
    }
    return NULL;
}

static struct pt_filter filter_for(const struct pt_profile *profile,
                                   const struct pt_options *options)
{
    struct pt_filter filter = PT_FILTER_ALL;

    filter.thread_name = options->thread;
    filter.hide_glue = options->hide_glue;
    if (options->from)
        filter.from = pt_profile_start(profile) + options->from;
    if (options->to)
        filter.to = pt_profile_start(profile) + options->to;
    return filter;
}

/* A recording that was started in a live view begins with what the view had merged. */
static void warn_of_cut_rows(struct pt_profile *profile, const struct pt_options *options)
{
    struct pt_filter filter = filter_for(profile, options);
    uint64_t longest = pt_filter_longest_cut(&filter, profile);
    if (!longest)
        return;

    g_autofree char *text = g_strdup_printf("the range cuts through figures whose times were "
                                            "merged, so its ends may be off by up to %s",
                                            pt_text_duration(longest).text);
    pt_profile_intern_note(
        profile,
        &(struct pt_note){PT_NOTE_WARNING, text, "choose a later range, or record from the start"});
}

struct pt_error *pt_inputs_load(struct pt_profile *profile, char *const *paths, int count,
                                const struct pt_options *options)
{
    struct pt_error *error = check_distinct(paths, count);

    for (int i = 0; !error && i < count; i++)
        error = load(profile, paths[i], count == 1);
    if (!error)
        warn_of_cut_rows(profile, options);
    return error ?: pt_inputs_derive(profile, options);
}

struct pt_error *pt_inputs_derive(struct pt_profile *profile, const struct pt_options *options)
{
    for (uint32_t i = 0; i < options->formulas->len; i++) {
        struct pt_metric metric = {.kind = PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO};
        g_autofree char *name =
            pt_options_formula_name(options->formulas->pdata[i], &metric.formula);

        metric.name = name;
        struct pt_error *error = pt_profile_put_metric(profile, &metric, NULL);
        if (error)
            return pt_error_as_usage(error);
    }
    return NULL;
}

static bool takes_any_thread(const struct pt_filter *filter, const struct pt_profile *profile)
{
    for (uint32_t thread = 0; thread < pt_profile_count(profile, PT_TABLE_THREADS); thread++) {
        if (pt_filter_takes_thread(filter, profile, thread))
            return true;
    }
    return false;
}

struct pt_error *pt_inputs_filter(const struct pt_profile *profile,
                                  const struct pt_options *options, struct pt_filter *filter)
{
    uint64_t length = pt_profile_end(profile) - pt_profile_start(profile);
    struct pt_error *error = NULL;

    *filter = filter_for(profile, options);
    if (options->to && options->to <= options->from) {
        error = pt_error_create("--to must be later than --from");
    } else if (options->from > length) {
        error = pt_error_advise(pt_error_create("--from lies beyond the recording's end"),
                                "give seconds from its start: it lasts %.3f",
                                (double)length / PT_SECOND);
    } else if (options->thread && !takes_any_thread(filter, profile)) {
        error =
            pt_error_advise(pt_error_create("no thread has the id or name '%s'", options->thread),
                            "list them with: prof-top report FILE --per-thread --limit 1");
    }
    return error ? pt_error_as_usage(error) : NULL;
}
