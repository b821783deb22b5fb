/* Built twice, into libraries with the same instruction addresses but frames of different sizes. */
#include "tests/unwind/chains.h"

void plugin_enter(void (*callee)(void));

void plugin_enter(void (*callee)(void))
{
    char filling[FRAME_SIZE];

    ESCAPE(filling);
    callee();
}
