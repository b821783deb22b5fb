/* Built with -DNAME=..., so that two builds differ in little but their function's name. */
#ifndef NAME
#define NAME first
#endif

int NAME(int value);

int NAME(int value)
{
    return value * 3;
}

const void *const entry = NAME;
