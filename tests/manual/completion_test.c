/* What bash and zsh really offer, against the program's tables. */
#include "cli/options.h"
#include "src/report/report.h"
#include "tests/manual/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

/* For each of @lines, which follow "prof-top ", the offers, each between spaces. */
static const char *const *complete(const char *shell, const char *const *lines)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(1, NULL, true);
    const char *path = text("PATH=%s:/usr/bin:/bin", built(""));

    needed_program(shell);
    if (!g_file_test("/usr/share/bash-completion/bash_completion", G_FILE_TEST_EXISTS))
        check_skip("bash-completion is not installed");
    g_ptr_array_add(argv, (char *)source_file(text("tests/manual/complete.%s", shell)));
    for (; *lines; lines++)
        g_ptr_array_add(argv, (char *)text("prof-top %s", *lines));

    struct child *child =
        child_run((const char *const *)argv->pdata, &(struct child_options){.env = ARGV(path)});
    const char *const *offers = matches("^( .*)", child_stdout(child));
    REQUIRE(g_strv_length((char **)offers) == argv->len - 1);
    return offers;
}

static bool is_offered(const char *offers, const char *word)
{
    return strstr(offers, text(" %s ", word));
}

static void check_options(const char *shell)
{
    const char *const *commands = command_names();
    g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(1, NULL, true);

    for (const char *const *command = commands; *command; command++)
        g_ptr_array_add(lines, (char *)text("%s --", *command));

    const char *const *offers = complete(shell, (const char *const *)lines->pdata);
    for (size_t i = 0; commands[i]; i++) {
        const char *const *taken = matches("^  ...\\s(--\\S+)", help_of(commands[i]));

        for (const struct pt_option *option = pt_option_table; option->name; option++) {
            const char *name = text("--%s", option->name);

            CHECK_THAT(is_offered(offers[i], name) == has(taken, name), "%s for '%s', among:%s",
                       name, commands[i], offers[i]);
        }
    }
}

static void check_words(const char *shell)
{
    g_file_set_contents(scratch("run.prof"), "", 0, NULL);

    const char *const *offers =
        complete(shell, ARGV("", "report --format ", "report --format=fo", "record --engine ",
                             "-e cpu-clock,page-f", "diff ru", "record -o ru",
                             "record -d 1 -- slee", "-F 99 slee", "--agent pt", "true --ev"));

    for (const char *const *command = command_names() + 1; *command; command++)
        CHECK_THAT(is_offered(offers[0], *command), "%s is not offered", *command);
    for (const struct pt_report_format *format = pt_report_formats; format->name; format++)
        CHECK_CONTAINS(offers[1], text(" %s ", format->name));
    CHECK_CONTAINS(offers[2], "folded ");
    CHECK_TEXT(offers[3], " kernel signal ");
    CHECK_CONTAINS(offers[4], " cpu-clock,page-faults ");
    CHECK_CONTAINS(offers[5], " run.prof ");
    CHECK_CONTAINS(offers[6], " run.prof ");
    CHECK_CONTAINS(offers[7], " sleep ");
    CHECK_CONTAINS(offers[8], " sleep ");
    CHECK_CONTAINS(offers[9], " pthread ");
    CHECK(!is_offered(offers[10], "--event"));
}

TEST(bash_offers_the_options_of_each_command)
{
    check_options("bash");
}

TEST(zsh_offers_the_options_of_each_command)
{
    check_options("zsh");
}

TEST(bash_offers_commands_values_and_files)
{
    check_words("bash");
}

TEST(zsh_offers_commands_values_and_files)
{
    check_words("zsh");
}
