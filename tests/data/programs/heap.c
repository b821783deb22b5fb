/* Makes its heap only when it is told to, and then stalls on a table there, in unoptimised code.
 * It stays until its input ends. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define ENTRIES (1 << 18)
#define MILLISECONDS 40

struct entry {
    uint64_t key;
    uint64_t value;
};

static struct entry *entries;

static uint64_t look_up(uint64_t state)
{
    for (int i = 0; i < 10000; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        state += entries[(state >> 33) % ENTRIES].value;
    }
    return state;
}

/* Without stdio, whose buffers would be on the heap. */
static void wait_after(const char *word)
{
    if (write(STDOUT_FILENO, word, strlen(word)) < 0 || read(STDIN_FILENO, &(char){0}, 1) < 0)
        _exit(1);
}

int main(void)
{
    uint64_t state = 1;

    wait_after("ready\n");
    entries = memset(sbrk(ENTRIES * sizeof(*entries)), 1, ENTRIES * sizeof(*entries));
    for (double end = thread_milliseconds() + MILLISECONDS; thread_milliseconds() < end;)
        state = look_up(state);
    wait_after("done\n");
}
