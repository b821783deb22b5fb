#include "tests/manual/reading.h"

#include "tests/support/check.h"
#include "tests/support/process.h"

const char *const *matches(const char *pattern, const char *subject)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();

    for (g_regex_match(regex, subject, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *group = g_match_info_fetch(match, 1);

        g_strv_builder_add(found, group);
    }

    const char *const *list = check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(found));
    REQUIRE_THAT(*list, "nothing matches %s", pattern);
    return list;
}

static const char *replaced(const char *pattern, const char *by, const char *subject)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

    return check_defer(g_free, g_regex_replace(regex, subject, -1, 0, by, 0, NULL));
}

const char *help_of(const char *command)
{
    const char *program = built("prof-top");

    return child_stdout(
        child_run(*command ? ARGV(program, command, "--help") : ARGV(program, "--help"), NULL));
}

const char *const *command_names(void)
{
    return matches("(?|^Commands()|^  ([a-z]+) )", help_of(""));
}

const char *product_source(void)
{
    struct child *reader = child_run(
        ARGV("find", source_file("agents"), source_file("cli"), source_file("counters"),
             source_file("src"), source_file("tui"), "-name", "*.[ch]", "-exec", "cat", "{}", "+"),
        NULL);

    return replaced("\"\\s*\\n\\s*\"", "", child_stdout(reader));
}

const char *man_section(const char *title)
{
    const char *page = file_text(source_file("man/prof-top.1.scd"));

    return replaced("\\\\(.)", "\\1", *matches(text("(?s)^# %s$(.*?)^# ", title), page));
}

bool has(const char *const *list, const char *item)
{
    return g_strv_contains(list, item);
}
