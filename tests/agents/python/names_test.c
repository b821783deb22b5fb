/* Lines and qualified names, against Python's own for much of its library. */
#include <stdlib.h>

#include "agents/python/line_table.h"
#include "agents/python/scopes.h"
#include "tests/agents/python/scenes.h"

static char **answers(const char *python, const char *kind)
{
    struct child *child = child_run(ARGV(python_named(python, NULL), "-BS",
                                         source_file("tests/agents/python/answers.py"), kind),
                                    NULL);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    return check_defer((GDestroyNotify)g_strfreev, g_strsplit(child_stdout(child), "\n", -1));
}

/* Gives how many instructions there are. */
static int check_table(const char *row)
{
    g_auto(GStrv) words = g_strsplit(row, " ", -1);
    g_autoptr(GByteArray) table = g_byte_array_new();
    int count = 0;

    for (const char *hex = words[2] + 1; *hex; hex += 2)
        g_byte_array_append(
            table, &(uint8_t){g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1])}, 1);
    for (; words[3 + count]; count++) {
        uint32_t line = pt_python_line((struct pt_bytes){table->data, .size = table->len},
                                       atoi(words[0]), atoi(words[1]), count * UINT64_C(2));

        if (line != (uint32_t)atoi(words[3 + count]))
            REQUIRE_THAT(false, "instruction %d is not on line %u: %s", count, line, row);
    }
    return count;
}

TEST(each_kind_of_line_table)
{
    for (const char *const *python = ARGV("python-3.9", "python-3.10", "debian", "python-3.15");
         *python; python++) {
        int count = 0;

        for (char **row = answers(*python, "lines"); **row; row++)
            count += check_table(*row);
        CHECK(count > 10000);
    }
}

/* Lambdas and comprehensions within one another are not told apart. */
static const char *without_expressions(const char *name)
{
    g_autoptr(GRegex) regex =
        g_regex_new("<(lambda|genexpr|\\w+comp)>\\.(<locals>\\.)?", 0, 0, NULL);

    return check_defer(g_free, g_regex_replace_literal(regex, name, -1, 0, "", 0, NULL));
}

TEST(the_source_gives_the_qualified_names_that_python_has)
{
    g_autoptr(GArray) scopes = NULL;
    int count = 0;

    for (char **row = answers("debian", "names"); **row; row++, count++) {
        g_auto(GStrv) fields = g_strsplit(*row, "\t", -1);

        if (g_str_equal(fields[1], "<module>")) {
            g_clear_pointer(&scopes, g_array_unref);
            scopes = pt_python_scan_scopes(file_text(fields[0]));
        }

        g_autofree char *name = pt_python_qualify(scopes, fields[1], atoi(fields[2]));
        CHECK_TEXT(name ?: fields[1], without_expressions(fields[3]));
    }
    CHECK(count > 500);
}

TEST(text_that_only_looks_like_a_class_or_has_changed_gives_no_name)
{
    g_autoptr(GArray) scopes = pt_python_scan_scopes("class A:\r\n"
                                                     "\tx = '''\\'''\r\n"
                                                     "class B:'''\r\n"
                                                     "# class C:\r\n"
                                                     "\ty = (1,\r\n"
                                                     "2) + \\\r\n"
                                                     "3\r\n"
                                                     "\t@d\r\n"
                                                     "\tasync def f(self): pass");
    g_autofree char *name = pt_python_qualify(scopes, "f", 8);

    CHECK_TEXT(name, "A.f");
    CHECK(!pt_python_qualify(scopes, "f", 7) && !pt_python_qualify(scopes, "g", 8));
}
