/* prof-top(1) against the tables and the source that it describes. */
#include "cli/options.h"
#include "src/report/report.h"
#include "tests/manual/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"
#include "tui/keys.h"
#include "tui/views/views.h"

/* The bold words of the lines that an indented explanation follows. */
static const char *const *terms(const char *section)
{
    g_autofree char *lines =
        g_strjoinv("\n", (char **)matches("^(\\S.*)\\n\\t", man_section(section)));

    return matches("(?:^|, )\\*(\\S+?)\\*(?=[ ,]|$)", lines);
}

static void check_explained(const char *section, const char *const *names)
{
    const char *const *explained = terms(section);

    for (; *names; names++)
        CHECK_THAT(has(explained, *names), "%s lacks an entry for %s", section, *names);
}

static void check_all_exist(const char *section, const char *const *names)
{
    for (const char *const *term = terms(section); *term; term++)
        CHECK_THAT(has(names, *term), "%s has %s, which does not exist", section, *term);
}

static GPtrArray *new_list(void)
{
    return check_defer((GDestroyNotify)g_ptr_array_unref,
                       g_ptr_array_new_null_terminated(1, NULL, true));
}

TEST(man_has_exactly_the_commands)
{
    const char *const *names = command_names() + 1;

    check_explained("COMMANDS", names);
    check_all_exist("COMMANDS", names);
    for (; *names; names++)
        CHECK_CONTAINS(man_section("SYNOPSIS"), text("*prof-top %s*", *names));
}

TEST(man_has_exactly_the_options)
{
    GPtrArray *names = new_list();

    for (const struct pt_option *option = pt_option_table; option->name; option++) {
        g_ptr_array_add(names, (char *)text("--%s", option->name));
        if (!option->letter)
            continue;
        g_ptr_array_add(names, (char *)text("-%c", option->letter));
        CHECK_CONTAINS(man_section("OPTIONS"), text("*-%c*, *--%s*", option->letter, option->name));
    }
    check_explained("OPTIONS", (const char *const *)names->pdata);
    check_all_exist("OPTIONS", (const char *const *)names->pdata);
}

TEST(man_has_every_format_and_agent)
{
    const char *options = man_section("OPTIONS");
    struct child *refusal =
        child_run(ARGV(built("prof-top"), "--batch", "--agent", "unheard-of", "true"), NULL);

    for (const struct pt_report_format *format = pt_report_formats; format->name; format++)
        CHECK_CONTAINS(options, text("*%s*", format->name));
    for (const char *const *agent =
             matches("(?:--agent |\\G(?!\\A))(\\w+), ", child_stderr(refusal));
         *agent; agent++)
        CHECK_CONTAINS(options, text("*%s*", *agent));
}

static const char *spelt_in_ascii(const char *key)
{
    static const char *const arrows[][2] = {
        {"↑", "Up"}, {"↓", "Down"}, {"←", "Left"}, {"→", "Right"}, {"1-9", "1*-*9"}};

    for (size_t i = 0; i < G_N_ELEMENTS(arrows); i++) {
        if (g_str_equal(key, arrows[i][0]))
            return arrows[i][1];
    }
    return key;
}

TEST(man_has_exactly_the_keys)
{
    const char *screen = man_section("THE SCREEN");
    GPtrArray *names = new_list();

    for (enum pt_action action = PT_ACTION_NONE + 1; action < PT_ACTIONS; action++) {
        const struct pt_binding *binding = &pt_bindings[action];

        for (const char *const *key = matches("(\\S+)", binding->names); *key; key++)
            g_ptr_array_add(names, (char *)spelt_in_ascii(*key));
        /* The help page has no room for every synonym. */
        for (size_t i = 0; i < G_N_ELEMENTS(binding->keys); i++) {
            if (binding->keys[i] > ' ' && binding->keys[i] <= '~')
                g_ptr_array_add(names, (char *)text("%c", binding->keys[i]));
        }
    }
    check_explained("THE SCREEN", (const char *const *)names->pdata);

    /* The console takes these before the table is asked. */
    g_ptr_array_add(names, "Ctrl-L");
    g_ptr_array_add(names, "Ctrl-Z");
    check_all_exist("THE SCREEN", (const char *const *)names->pdata);

    for (const struct pt_tab *tab = pt_tabs; tab->view; tab++)
        CHECK_CONTAINS(screen, tab->view->name);
}

TEST(man_has_every_metric_that_an_agent_adds)
{
    check_explained("METRICS", matches("add_metric\\(host, \"([^\"]+)\"", product_source()));
    check_explained("METRICS", matches("(?:#define \\w+|\\.name =) \"([^\"]+)\"",
                                       file_text(source_file("src/stack/returns.c"))));
}

TEST(man_has_every_variable)
{
    const char *source = product_source();

    check_explained("ENVIRONMENT", matches("(?:getenv\\(|set_environment\\(host, |_VARIABLE )"
                                           "\"([A-Z0-9_]+)\"",
                                           source));
    for (const char *const *list = matches("variables\\[\\] = {([^}]*)}", source); *list; list++)
        check_explained("ENVIRONMENT", matches("\"(\\w+)\"", *list));
}

TEST(markers_and_own_variables_in_man_exist)
{
    const char *source = product_source();

    for (const char *const *marker = terms("MARKERS"); *marker; marker++)
        CHECK_THAT(strstr(source, text("\"%s\"", *marker)), "there is no marker %s", *marker);
    for (const char *const *name = matches("(PROF_TOP_\\w+)", man_section("ENVIRONMENT")); *name;
         name++)
        CHECK_THAT(strstr(source, text("\"%s\"", *name)), "there is no variable %s", *name);
}
