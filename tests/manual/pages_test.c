/* README.md and docs/, against each other and against the source. */
#include <glob.h>

#include "tests/manual/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static void free_glob(void *found)
{
    globfree(found);
    g_free(found);
}

/* The README's path, then those of docs/. */
static const char *const *pages(void)
{
    glob_t *found = check_defer(free_glob, g_new0(glob_t, 1));

    REQUIRE(!glob(source_file("{README,docs/*}.md"), GLOB_BRACE, NULL, found));
    return (const char *const *)found->gl_pathv;
}

TEST(readme_lists_every_page)
{
    const char *table = *matches("(?s)^## Documentation(.*)", file_text(*pages()));

    for (const char *const *page = pages() + 1; *page; page++) {
        const char *name = strrchr(*page, '/') + 1;

        CHECK_THAT(strstr(table, text("(docs/%s)", name)), "README.md does not list %s", name);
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
    for (const char *const *page = pages(); *page; page++) {
        const char *content = file_text(*page);

        if (!strstr(content, "]("))
            continue;
        for (const char *const *link = matches("\\]\\(([^)]+)\\)", content); *link; link++) {
            if (!strstr(*link, "://"))
                check_link(*page, *link);
        }
    }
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

TEST(troubleshooting_is_headed_by_real_messages)
{
    const char *source = product_source();
    const char *page = file_text(source_file("docs/troubleshooting.md"));

    for (const char *const *heading = matches("^### (.*)", page); *heading; heading++)
        CHECK_THAT(is_said(*heading, source), "no message says: %s", *heading);
    CHECK(!is_said("process ... is not a message", source));
}
