/* Runs through many kinds of function in the C library: with jump tables, callbacks, frames of
 * varying size, tail calls, system calls and assembly. */
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "steps.h"

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static FRAME void tour(void)
{
    int numbers[] = {5, 3, 8, 1, 4, 7};
    char *text = calloc(1, 100);
    struct timespec now;

    qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare);
    snprintf(text, 100, "%d %s %.1f %#x", numbers[1], "two", 2.5, numbers[2]);
    numbers[0] = (int)pow(strtod(text, NULL), 1.5) + fnmatch("*tw?*", text, 0);
    text = realloc(text, 300);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    numbers[1] = (int)write(-1, text, strlen(text));
    ESCAPE(numbers);
    free(text);
}

int main(void)
{
    BREAKPOINT();
    tour();
    BREAKPOINT();
    return 0;
}
