#include "mark.h"

void call_other_helper(void);

APART static void helper(void)
{
    MARK("other-helper");
}

void call_other_helper(void)
{
    helper();
}
