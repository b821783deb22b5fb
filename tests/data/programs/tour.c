/* Stops for its tracer, and then runs through much of the C library. */
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

int main(void)
{
    char words[12][64];
    regex_t pattern;

    raise(SIGTRAP);
    for (int i = 0; i < 12; i++)
        snprintf(words[i], sizeof(words[i]), "%.12g %x", strtod("3.25e7", NULL) / (i + 7), i);
    qsort(words, 12, sizeof(words[0]), compare);
    for (;;) {
        regcomp(&pattern, "([0-9]+)\\.([0-9]*) (a|b)", REG_EXTENDED);
        words[0][0] = (char)regexec(&pattern, words[3], 0, NULL, 0);
        regfree(&pattern);
    }
}
