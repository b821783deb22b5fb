/* Native code for scenes.py. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define OBJECT_WORDS 24

void spin(int microseconds);
void nothing(void);
void call_back(void (*function)(void));
void hide_callers(int microseconds);
void scribble(uint64_t **objects, int count, int rounds);

static long thread_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noipa)) void spin(int microseconds)
{
    for (long end = thread_time() + microseconds; thread_time() < end;) {
        for (volatile int i = 0; i < 30000; i++)
            continue;
    }
}

void nothing(void)
{
    for (volatile int i = 0; i < 1000; i++)
        continue;
}

void call_back(void (*function)(void))
{
    function();
}

/* Spoils its own return address for a while, so that no unwinder gets past it. */
void hide_callers(int microseconds)
{
    volatile uintptr_t *return_address = (uintptr_t *)__builtin_frame_address(0) + 1;
    uintptr_t real = *return_address;

    *return_address = 8;
    spin(microseconds);
    *return_address = real;
}

/* Whether a word may be written there, which the kernel tells without a fault. */
static int is_writable(int zeros, uint64_t *word)
{
    return read(zeros, word, sizeof(*word)) == sizeof(*word);
}

/* Spoils a word of an object or of one that it points to, lets samples fall, and mostly mends it.
 * It never returns, since Python would crash. */
void scribble(uint64_t **objects, int count, int rounds)
{
    int zeros = open("/dev/zero", O_RDONLY);
    int pipe_ends[2];

    if (pipe(pipe_ends))
        _exit(1);
    for (int round = 0; round < rounds; round++) {
        uint64_t *word = objects[random() % count] + random() % OBJECT_WORDS;
        uint64_t *further = (uint64_t *)*word + random() % OBJECT_WORDS;
        uint64_t old = *word;

        /* The thread's descriptor and its native stack are needed to go on. */
        if (round % 2 && labs((char *)further - (char *)__builtin_thread_pointer()) > 65536 &&
            labs((char *)further - (char *)&old) > 4096 &&
            write(pipe_ends[1], further, sizeof(old)) == sizeof(old) &&
            read(pipe_ends[0], &old, sizeof(old)) == sizeof(old)) {
            if (!is_writable(zeros, further))
                continue;
            word = further;
        }

        uint64_t rubbish[] = {0,       UINT64_MAX, (uint64_t)word, (uint64_t)(word - 1),
                              old + 8, random()};
        *word = rubbish[random() % 6];
        spin(1000);
        if (round < rounds * 3 / 4 || word == further)
            *word = old;
    }
    _exit(0);
}
