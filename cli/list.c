/* prof-top list: prints the events. */
#include <stdio.h>

#include "cli/commands.h"
#include "counters/events/catalog.h"
#include "src/base/text.h"

static void print_row(const struct pt_catalog_row *row)
{
    g_autofree char *line = g_strdup_printf("  %-34s %-3s  %s%s%s%s", row->name,
                                            row->works ? "yes" : "no", row->description,
                                            row->works          ? ""
                                            : *row->description ? " ("
                                                                : "(",
                                            row->reason ?: "", row->works ? "" : ")");
    g_autofree char *printable = pt_text_printable(g_strchomp(line));

    puts(printable);
}

struct pt_error *pt_command_list(struct pt_options *options, int *status)
{
    const char *pattern = options->operands[0];
    g_autoptr(GPtrArray) rows = pt_catalog_search(NULL, pattern);
    const char *kind = NULL;

    if (!rows->len) {
        return pt_error_advise(pt_error_create("no event's name or description has '%s'", pattern),
                               "see them all with: prof-top list");
    }
    for (uint32_t i = 0; i < rows->len; i++) {
        const struct pt_catalog_row *row = rows->pdata[i];

        if (g_strcmp0(kind, row->kind) != 0)
            printf("%s%-30s works here\n", kind ? "\n" : "", row->kind);
        kind = row->kind;
        print_row(row);
    }
    return NULL;
}
