/* Calls through the PLT: a function that is bound at its first call, and one whose address is taken
 * too, which linkers give an entry of another kind. */
#include "steps.h"

int lazy(int number);
int taken(int number);

int main(void)
{
    ESCAPE(taken);
    BREAKPOINT();
    int result = taken(taken(lazy(lazy(0))));
    BREAKPOINT();
    return result;
}
