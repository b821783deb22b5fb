#include "fault.h"

static struct {
    long opened;
    volatile long closed;
} OWN_PAGES library_totals;

void use_library(void);

void use_library(void)
{
    drop(&library_totals);
    library_totals.closed = 1;
}
