/* The Markdown pages, against each other and against the source. */
#include <glob.h>

#include "tests/manual/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static void free_glob(void *found)
{
    globfree(found);
    g_free(found);
}

static const char *const *files(const char *pattern)
{
    glob_t *found = check_defer(free_glob, g_new0(glob_t, 1));

    REQUIRE(!glob(source_file(pattern), GLOB_BRACE, NULL, found));
    return (const char *const *)found->gl_pathv;
}

TEST(the_index_lists_every_page)
{
    const char *index = file_text(source_file("docs/README.md"));

    for (const char *const *page = files("docs/*/*.md"); *page; page++)
        CHECK_CONTAINS(index, text("(%s)", *matches("([^/]+/[^/]+)$", *page)));
}

TEST(the_manual_is_short_and_names_no_source)
{
    for (const char *const *page = files("docs/manual/*.md"); *page; page++) {
        const char *content = file_text(*page);

        CHECK_THAT(g_strv_length((char **)matches("(\\n)", content)) <= 80, "%s is too long",
                   *page);
        CHECK_THAT(!g_regex_match_simple("\\b(agents|cli|counters|src|tui)/", content, 0, 0),
                   "%s names a source file", *page);
    }
}

static bool has_heading(const char *path, const char *anchor)
{
    for (const char *const *title = matches("^#+ (.*)", file_text(path)); *title; title++) {
        g_autoptr(GString) slug = g_string_new(NULL);

        for (const char *next = *title; *next; next++) {
            if (g_ascii_isalnum(*next) || strchr(" -_", *next))
                g_string_append_c(slug, *next == ' ' ? '-' : g_ascii_tolower(*next));
        }
        if (g_str_equal(slug->str, anchor))
            return true;
    }
    return false;
}

static void check_link(const char *page, const char *link)
{
    g_autofree char *folder = g_path_get_dirname(page);
    int length = (int)strcspn(link, "#");
    const char *path = length ? text("%s/%.*s", folder, length, link) : page;

    CHECK_THAT(g_file_test(path, G_FILE_TEST_EXISTS) &&
                   (!link[length] || has_heading(path, link + length + 1)),
               "%s: the link %s leads nowhere", page, link);
}

TEST(links_lead_somewhere)
{
    for (const char *const *page = files("{.,docs,docs/*}/*.md"); *page; page++) {
        const char *content = file_text(*page);

        if (!strstr(content, "]("))
            continue;
        for (const char *const *link = matches("\\]\\(([^)]+)\\)", content); *link; link++) {
            if (!strstr(*link, "://"))
                check_link(*page, *link);
        }
    }
}

/* NAME and X are placeholders. */
TEST(paths_in_the_pages_exist)
{
    GString *all = g_string_new(NULL);

    for (const char *const *page = files("{.,docs/*}/*.md"); *page; page++)
        g_string_append(all, file_text(*page));
    for (const char *const *path =
             matches("[` ]((?:agents|cli|counters|docs|src|tests|tui)/[\\w/.-]*[\\w/])",
                     check_defer(g_free, g_string_free(all, false)));
         *path; path++)
        CHECK_THAT(g_regex_match_simple("NAME|/X$", *path, 0, 0) ||
                       g_file_test(source_file(*path), G_FILE_TEST_EXISTS),
                   "there is no %s", *path);
}

/* "..." stands for what varies, within one line of the source. */
static bool is_said(const char *message, const char *source)
{
    g_auto(GStrv) parts = g_strsplit(message, "...", -1);
    const char *first = *parts[0] ? parts[0] : parts[1];
    g_autofree char *joined = g_strjoinv("*", parts);
    const char *pattern = text("*\"*%s*", joined);

    for (const char *at = source; (at = strstr(at, first)); at++) {
        const char *start = memrchr(source, '\n', at - source) ?: source;

        if (g_pattern_match_simple(pattern, text("%.*s", (int)(strchr(at, '\n') - start), start)))
            return true;
    }
    return false;
}

TEST(troubleshooting_quotes_real_messages)
{
    const char *source = product_source();
    const char *page = file_text(source_file("docs/manual/troubleshooting.md"));

    for (const char *const *message = matches("^\\| `(.*?)` \\|", page); *message; message++)
        CHECK_THAT(is_said(*message, source), "no message says: %s", *message);
    CHECK(!is_said("process ... is not a message", source));
}
