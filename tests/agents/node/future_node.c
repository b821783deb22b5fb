/* Has the symbols of a V8 that is yet to come, and works for a while. */
#include <time.h>

const int tag_mask __asm__("v8dbg_SmiTagMask") = 1;
const int major __asm__("_ZN2v88internal7Version6major_E") = 99;
const int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return 0;
}
