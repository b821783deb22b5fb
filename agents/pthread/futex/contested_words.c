#include "agents/pthread/futex/contested_words.h"

#include <stdbool.h>

#define MOST_WORDS 4096 /* then they start afresh */

struct contested_word {
    __u64 key;
    __u32 value;
    __u32 waiters[2]; /* the latest two that differ */
    bool varies;
    bool is_lock;
};

GHashTable *pt_contested_words_create(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static __u64 key_of(__u32 pid, const struct pt_futex_call *call)
{
    return call->address ^ (__u64)pid << 42;
}

enum pt_contest pt_contested_words_wait(GHashTable *words, __u32 pid, __u32 tid,
                                        const struct pt_futex_call *call)
{
    __u64 key = key_of(pid, call);
    struct contested_word *word = g_hash_table_lookup(words, &key);

    if (!word) {
        if (g_hash_table_size(words) == MOST_WORDS)
            g_hash_table_remove_all(words);
        word = g_new(struct contested_word, 1);
        *word = (struct contested_word){.key = key, .value = call->value};
        g_hash_table_add(words, word);
    }
    word->varies |= call->value != word->value || !call->value || call->value > PT_MUTEX_CONTENDED;
    if (word->waiters[0] != tid) {
        word->waiters[1] = word->waiters[0];
        word->waiters[0] = tid;
    }
    if (word->varies || !word->waiters[1])
        return PT_UNCONTESTED;
    return word->is_lock ? PT_CONTESTED_AS_LOCK : PT_SHARED_BY_WAITERS;
}

void pt_contested_words_wake(GHashTable *words, __u32 pid, __u32 waker,
                             const struct pt_futex_call *call)
{
    __u64 key = key_of(pid, call);
    struct contested_word *word = g_hash_table_lookup(words, &key);

    if (word && word->waiters[1] && (waker == word->waiters[0] || waker == word->waiters[1]))
        word->is_lock = true;
}
