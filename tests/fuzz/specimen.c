/* A small library for the fuzz target "binary" to start from. It is never run. */
int elsewhere(char *bytes, int count);
int plain(int count);
int realigned(int count);

int total;

static inline __attribute__((always_inline)) int inlined(char *bytes, int count)
{
    return elsewhere(bytes, count) + total;
}

int plain(int count)
{
    char bytes[24];

    return count ? inlined(bytes, count) : 0;
}

/* Its unwind rules are expressions. */
int realigned(int count)
{
    _Alignas(64) char fixed[64];
    char sized[count];

    return elsewhere(fixed, 1) + elsewhere(sized, plain(count));
}
