/* Prints --help. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/stat_output.h"
#include "src/report/diff.h"
#include "src/report/report.h"

static void print_options(unsigned groups)
{
    puts("\nOptions:");
    for (const struct pt_option *option = pt_option_table; option->name; option++) {
        if (!(option->groups & groups))
            continue;

        char letter[] = {'-', option->letter, ',', '\0'};
        g_autofree char *form = g_strjoin(" ", option->name, option->value_name, NULL);
        printf("  %3s --%-22s  %s\n", option->letter ? letter : "", form, option->summary);
    }
}

void pt_print_help(const struct pt_command *commands, const struct pt_command *command)
{
    printf("Usage: prof-top %s%s%s\n%s\n", command->name, *command->name ? " " : "",
           command->synopsis, command->summary);
    print_options(command->option_groups | PT_OPTIONS_ALWAYS);
    if (command->option_groups & PT_OPTIONS_REPORT) {
        puts("\nFormats:");
        for (const struct pt_report_format *format = pt_report_formats; format->name; format++)
            printf("  %-10s %s\n", format->name, format->summary);
    }
    if (command->option_groups & PT_OPTIONS_DIFF) {
        puts("\nFormats:");
        for (const struct pt_diff_format_name *format = pt_diff_formats; format->name; format++)
            printf("  %-9s %s\n", format->name, format->summary);
    }
    if (command->option_groups & PT_OPTIONS_COUNTING) {
        puts("\nFormats:");
        for (const struct pt_count_format *const *format = pt_stat_formats; *format; format++)
            printf("  %-9s %s\n", (*format)->name, (*format)->summary);
    }
    if (command == commands) {
        puts("\nCommands, each with its own --help:");
        for (const struct pt_command *other = commands + 1; other->name; other++)
            printf("  %-7s %s\n", other->name, other->summary);
    }
}
