/* prof-top diff: compares two recordings. */
#include "src/report/diff.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/message.h"
#include "src/profile/critical_path.h"

struct pt_error *pt_command_diff(struct pt_options *options, int *status)
{
    g_autoptr(pt_profile) before = pt_profile_create();
    g_autoptr(pt_profile) after = pt_profile_create();
    struct pt_diff_side sides[2];

    for (int i = 0; i < 2; i++) {
        struct pt_profile *profile = i ? after : before;
        struct pt_error *error = pt_inputs_load(profile, &options->operands[i], 1, options);

        sides[i] = (struct pt_diff_side){.profile = profile, .label = options->operands[i]};
        error = error ?: pt_inputs_filter(profile, options, &sides[i].filter);
        if (error)
            return error;
        if (options->metric)
            pt_filter_follow_for(&sides[i].filter, profile,
                                 pt_profile_find_metric(profile, options->metric));
        pt_say_notes(profile, PT_NOTE_WARNING, &(uint32_t){0});
    }

    struct pt_diff_options how = {options->metric, options->by_total,
                                  MIN(options->limit, UINT32_MAX)};
    return pt_diff_write(&sides[0], &sides[1], &how, stdout);
}
