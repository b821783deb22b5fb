/* prof-top diff: compares two recordings. */
#include "src/report/diff.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/message.h"
#include "cli/report_output.h"
#include "src/profile/critical_path.h"
#include "src/report/gate.h"

#define EXIT_GREW 3

struct diff_job {
    struct pt_diff_side sides[2];
    struct pt_diff_options how;
};

static struct pt_error *choose_format(const struct pt_options *options, enum pt_diff_format *chosen)
{
    const struct pt_report_format *format;
    struct pt_error *error = pt_report_output_choose(options, &format);

    if (error)
        return error;
    for (*chosen = 0; pt_diff_formats[*chosen].name; ++*chosen)
        if (g_str_equal(format->name, pt_diff_formats[*chosen].name))
            return NULL;
    return pt_error_as_usage(
        pt_error_advise(pt_error_create("diff cannot write the %s format", format->name),
                        "choose from flat, svg, html"));
}

static struct pt_error *write_diff(void *user, FILE *out)
{
    const struct diff_job *job = user;

    return pt_diff_write(&job->sides[0], &job->sides[1], &job->how, out);
}

static struct pt_error *apply_gate(const struct diff_job *job, double percent, int *status)
{
    g_autofree char *verdict = NULL;
    bool fails;
    struct pt_error *error =
        pt_gate_check(&job->sides[0], &job->sides[1], job->how.metric, percent, &fails, &verdict);

    if (error)
        return error;
    pt_say("%s", verdict);
    *status = fails ? EXIT_GREW : 0;
    return NULL;
}

struct pt_error *pt_command_diff(struct pt_options *options, int *status)
{
    g_autoptr(pt_profile) before = pt_profile_create();
    g_autoptr(pt_profile) after = pt_profile_create();
    struct diff_job job = {
        .how = {options->metric, options->by_total, MIN(options->limit, UINT32_MAX)}};
    struct pt_diff_side *sides = job.sides;
    struct pt_error *error = choose_format(options, &job.how.format);

    if (error)
        return error;
    for (int i = 0; i < 2; i++) {
        struct pt_profile *profile = i ? after : before;

        error = pt_inputs_load(profile, &options->operands[i], 1, options);
        sides[i] = (struct pt_diff_side){.profile = profile, .label = options->operands[i]};
        error = error ?: pt_inputs_filter(profile, options, &sides[i].filter);
        if (error)
            return error;
        if (options->metric)
            pt_filter_follow_for(&sides[i].filter, profile,
                                 pt_profile_find_metric(profile, options->metric));
        pt_say_notes(profile, PT_NOTE_WARNING, &(uint32_t){0});
    }
    error = pt_report_output_write(options, write_diff, &job);
    return error || !options->fail_above.given
               ? error
               : apply_gate(&job, options->fail_above.value, status);
}
