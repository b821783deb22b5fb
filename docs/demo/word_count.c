/* Something to profile: counts and sorts made-up words, on two threads.
 * It runs for ten minutes, or for as many rounds as its argument says. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORDS 20000
#ifndef BUCKETS
#define BUCKETS 64 /* too few, which the profile shows */
#endif

struct word {
    char text[12];
    unsigned count;
    struct word *next;
};

struct counter {
    struct word words[WORDS];
    struct word *buckets[BUCKETS];
    size_t used;
    unsigned seed;
};

static long rounds = LONG_MAX;

static __attribute__((noinline)) struct word *find_word(struct word *chain, const char *text)
{
    while (chain && strcmp(chain->text, text) != 0)
        chain = chain->next;
    return chain;
}

static __attribute__((noinline)) void count_words(struct counter *counter)
{
    for (int i = 0; i < WORDS; i++) {
        struct word word = {0};
        unsigned number = rand_r(&counter->seed) % WORDS;
        struct word **bucket = &counter->buckets[number % BUCKETS];

        snprintf(word.text, sizeof(word.text), "w%u", number);
        struct word *known = find_word(*bucket, word.text);
        if (!known) {
            word.next = *bucket;
            known = *bucket = &counter->words[counter->used++];
            *known = word;
        }
        known->count++;
    }
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(((const struct word *)left)->text, ((const struct word *)right)->text);
}

static __attribute__((noinline)) void sort_words(struct counter *counter)
{
    qsort(counter->words, counter->used, sizeof(*counter->words), compare_words);
    memset(counter->buckets, 0, sizeof(counter->buckets));
    counter->used = 0;
}

static void *work(void *counter)
{
    for (long i = 0; i < rounds; i++) {
        count_words(counter);
        sort_words(counter);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct counter counters[2];
    pthread_t helper;

    if (argc > 1)
        rounds = strtol(argv[1], NULL, 10);
    alarm(600);
    pthread_create(&helper, NULL, work, &counters[1]);
    work(&counters[0]);
    pthread_join(helper, NULL);
}
