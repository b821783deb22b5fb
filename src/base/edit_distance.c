#include "src/base/edit_distance.h"

#include <glib.h>
#include <stdbool.h>

size_t pt_edit_distance(const char *one, const char *other)
{
    size_t length = strlen(other);
    g_autofree size_t *row = g_new(size_t, length + 1);

    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (; *one; one++) {
        size_t diagonal = row[0]++;

        for (size_t column = 1; column <= length; column++) {
            bool differs = g_ascii_tolower(*one) != g_ascii_tolower(other[column - 1]);
            size_t replaced = diagonal + differs;

            diagonal = row[column];
            row[column] = MIN(replaced, MIN(row[column], row[column - 1]) + 1);
        }
    }
    return row[length];
}
