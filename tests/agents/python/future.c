/* Looks like a Python that does not exist yet. */
#include <stdio.h>

const unsigned long version __asm__("Py_Version") = 0x036300f0;
char runtime[4096] __asm__("_PyRuntime") = "xdebugpy";
void loop(void) __asm__("_PyEval_EvalFrameDefault");

__attribute__((noipa)) void loop(void)
{
    puts("ready");
    fflush(stdout);
    while (*(volatile char *)runtime)
        continue;
}

int main(void)
{
    loop();
    return 0;
}
