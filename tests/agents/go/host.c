/* A C program that has the scenes as a library. */
#include <stdio.h>

void goMiddle(void);

int main(void)
{
    fputs("ready\n", stderr);
    getchar();
    for (;;)
        goMiddle();
}
