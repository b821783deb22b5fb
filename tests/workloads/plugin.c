/* Built twice, with WORK named differently, so that two libraries fit the same addresses. */
#include "tests/workloads/burn.h"

void plugin_run(double milliseconds);

static FRAME void WORK(double milliseconds)
{
    BURN(milliseconds);
}

void plugin_run(double milliseconds)
{
    WORK(milliseconds);
    NO_TAIL_CALL();
}
