#include "src/base/text.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static bool is_printable(gunichar character)
{
    bool changes_direction = (character >= 0x202a && character <= 0x202e) ||
                             (character >= 0x2066 && character <= 0x2069);
    bool breaks_line = character == 0x2028 || character == 0x2029;

    return !g_unichar_iscntrl(character) && !changes_direction && !breaks_line;
}

char *pt_text_printable(const char *text)
{
    char *copy = g_utf8_make_valid(text, -1);
    char *out = copy;

    for (const char *in = copy; *in;) {
        gunichar character = g_utf8_get_char(in);

        in = g_utf8_next_char(in);
        out += g_unichar_to_utf8(is_printable(character) ? character : '?', out);
    }
    *out = '\0';
    return copy;
}

char *pt_text_command(char *const *words)
{
    GString *line = g_string_new(NULL);

    for (; *words; words++) {
        bool plain = **words && !strpbrk(*words, " \t\n\"'\\`$&|;<>()[]{}*?!#~");
        g_autofree char *word = plain ? g_strdup(*words) : g_shell_quote(*words);

        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return g_string_free(line, false);
}

/* Three significant digits, in the first of @units that keeps the number under 1,000. */
static struct pt_short_text scaled(double value, double step, const char *const *units)
{
    struct pt_short_text result;
    bool whole = value == floor(value);

    for (; fabs(value) >= 999.5 && units[1]; units++) {
        value /= step;
        whole = false;
    }
    int decimals = whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    snprintf(result.text, sizeof(result.text), "%.*f%s", decimals, value, *units);
    return result;
}

struct pt_short_text pt_text_count(double count)
{
    return scaled(count, 1000, (const char *const[]){"", "k", "M", "G", "T", "P", "E", NULL});
}

struct pt_short_text pt_text_duration(double nanoseconds)
{
    return scaled(nanoseconds, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct pt_short_text pt_text_bytes(double bytes)
{
    return scaled(bytes, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}
