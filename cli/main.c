/* Finds the subcommand, parses its options and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/message.h"
#include "cli/named_processes.h"
#include "src/base/setting.h"

#define SAMPLING (PT_OPTIONS_PID | PT_OPTIONS_SAMPLING | PT_OPTIONS_OUTPUT | PT_OPTIONS_DERIVE)
#define READING (PT_OPTIONS_TABLE | PT_OPTIONS_FILTER | PT_OPTIONS_DERIVE)

static const struct pt_command commands[] = {
    {"", "[OPTIONS] [-p PID | -t TID | -a | [--] COMMAND...]",
     "Show live where a program's time goes; with no target, choose one from a list.",
     SAMPLING | PT_OPTIONS_SOURCES | PT_OPTIONS_LIVE | PT_OPTIONS_TABLE, 0, INT_MAX,
     pt_command_top},
    {"record", "[OPTIONS] -o FILE (-p PID | -t TID | -a | -- COMMAND...)",
     "Write a recording, without the screen.", SAMPLING | PT_OPTIONS_RECORD, 0, INT_MAX,
     pt_command_record},
    {"stat", "[OPTIONS] (-p PID | -t TID | -a | [--] COMMAND...)",
     "Count events exactly, without sampling.",
     PT_OPTIONS_PID | PT_OPTIONS_COUNTING | PT_OPTIONS_OUTPUT | PT_OPTIONS_DERIVE, 0, INT_MAX,
     pt_command_stat},
    {"view", "[OPTIONS] FILE...", "Show recordings or perf.data files on the screen.",
     PT_OPTIONS_DERIVE | PT_OPTIONS_SOURCES, 1, INT_MAX, pt_command_view},
    {"report", "[OPTIONS] FILE...", "Print or export recordings or perf.data files.",
     READING | PT_OPTIONS_SOURCES | PT_OPTIONS_REPORT | PT_OPTIONS_OUTPUT, 1, INT_MAX,
     pt_command_report},
    {"diff", "[OPTIONS] BEFORE AFTER", "Rank what grew and what shrank.",
     READING | PT_OPTIONS_DIFF | PT_OPTIONS_OUTPUT, 2, 2, pt_command_diff},
    {"merge", "-o OUT FILE...", "Join recordings into one.", PT_OPTIONS_OUTPUT | PT_OPTIONS_DERIVE,
     1, INT_MAX, pt_command_merge},
    {"list", "[PATTERN]", "List events, and whether each works here.", 0, 0, 1, pt_command_list},
    {"doctor", "[-p PID | --check-counters]",
     "Check what works here, and say how to fix what does not.", PT_OPTIONS_PID | PT_OPTIONS_DOCTOR,
     0, 0, pt_command_doctor},
    {0},
};

static const struct pt_command *find_command(const char *word)
{
    for (const struct pt_command *command = commands + 1; word && command->name; command++) {
        if (strcmp(command->name, word) == 0)
            return command;
    }
    return commands;
}

static struct pt_error *run(const struct pt_command *command, struct pt_options *options,
                            int *status)
{
    if (options->help)
        pt_print_help(commands, command);
    else if (options->version)
        puts("prof-top " PT_VERSION);
    else if (options->operand_count < command->least_operands ||
             options->operand_count > command->most_operands)
        return pt_error_as_usage(
            pt_error_create("usage: prof-top %s %s", command->name, command->synopsis));
    else
        return pt_settings_check() ?: pt_find_named_processes(options) ?: command->run(options, status);
    return NULL;
}

/* A closed one would go to the next file that we open, and our messages into that file. Writing to
 * the stand-in still fails, and a launched command still finds it closed. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    const struct pt_command *command = find_command(argv[1]);
    int skipped = command != commands;
    struct pt_options options;
    int status = 0;

    reserve_standard_descriptors();
    if (argc == 2 && g_str_equal(argv[1], "help"))
        argv[1] = "--help";
    /* Only the character set: numbers must read the same everywhere. */
    setlocale(LC_CTYPE, "");

    struct pt_error *error =
        pt_options_parse(&options, command->option_groups, argc - skipped, argv + skipped);
    options.subcommand = command->name;
    options.arguments = argv + skipped + 1;
    if (!error)
        error = run(command, &options, &status);
    if (!error && fflush(stdout) && errno != EPIPE)
        error = pt_error_from_errno(errno, "cannot print");
    if (error && error->usage && !error->remedy)
        pt_error_advise(error, "see: prof-top %s%s--help", command->name, skipped ? " " : "");
    pt_options_deinit(&options);
    if (error)
        status = pt_say_error(error);
    pt_ending_await_output(STDERR_FILENO);
    pt_ending_await_output(STDOUT_FILENO);
    return status;
}
