/* The subcommands, a file each. */
#pragma once

#include "cli/options.h"

/* *status is the exit status when there is no error, and starts as 0. */
typedef struct pt_error *pt_command_fn(struct pt_options *options, int *status);

pt_command_fn pt_command_top, pt_command_record, pt_command_stat, pt_command_view,
    pt_command_report, pt_command_diff, pt_command_merge, pt_command_list, pt_command_doctor;

/* The two ways to watch a live run. Each starts it, shows it until it ends, and closes it. */
pt_command_fn pt_watch_on_screen, pt_watch_in_batch;

struct pt_command {
    const char *name; /* "" for the live view */
    const char *synopsis;
    const char *summary;
    unsigned option_groups;
    int least_operands;
    int most_operands;
    pt_command_fn *run;
};

/* Help for @command. That of the first of @commands also lists the others. */
void pt_print_help(const struct pt_command *commands, const struct pt_command *command);
