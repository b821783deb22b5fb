/* Does what each line of its input asks for, and then says "done" and the line. Its arguments only
 * tell it from others. */
#include <string.h>

#include "tests/workloads/burn.h"

static FRAME void early_work(void)
{
    BURN(150); /* the early line */
}

static FRAME void late_work(void)
{
    BURN(150);
}

/* Each path is a stack of its own. */
static FRAME void branch_out(unsigned path, int depth)
{
    if (!depth) {
        BURN(0.1);
    } else if (path & 1) {
        branch_out(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        branch_out(path >> 1, depth - 1);
        __asm__ volatile("nop; nop");
    }
}

int main(void)
{
    char line[16] = "nothing\n";

    do {
        if (!strcmp(line, "early\n"))
            early_work();
        else if (!strcmp(line, "late\n"))
            late_work();
        for (unsigned path = 0; !strcmp(line, "branch\n") && path < 1500; path++)
            branch_out(path, 20);
        printf("done %s", line);
        fflush(stdout);
    } while (fgets(line, sizeof(line), stdin));
    return 0;
}
