#include "mark.h"

#include <stdio.h>

void mark_address(const char *label, const void *address, int line)
{
    printf("%s %p %d\n", label, address, line);
}

APART void mark_caller(const char *label, int line)
{
    mark_address(label, (char *)__builtin_return_address(0) - 1, line);
}

int await_end(void)
{
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
