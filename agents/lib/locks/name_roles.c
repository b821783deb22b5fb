#include "agents/lib/locks/name_roles.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const condition_words[] = {"cond", "condition", "condvar", "cv",
                                              "cnd",  "await",     "when",    NULL};
static const char *const semaphore_words[] = {"sem", "sema", "semaphore", NULL};
static const char *const waiting_words[] = {"wait",  "timedwait", "sleep", "park", "parker",
                                            "block", "suspend",   "baton", NULL};
static const char *const taking_words[] = {"acquire", "enter", "take", "read", "write", NULL};

/* "ns::Queue<T>::tryPop" has the scope "queue" and the words "try" and "pop". */
struct name_words {
    GPtrArray *scope;
    GPtrArray *own;
};

/* "RWLock" is two words, and so is "readLock". */
static bool begins_word(const char *at)
{
    return g_ascii_isupper(at[0]) && (g_ascii_islower(at[-1]) || g_ascii_islower(at[1]));
}

static struct name_words split(const char *name)
{
    struct name_words words = {g_ptr_array_new_with_free_func(g_free),
                               g_ptr_array_new_with_free_func(g_free)};
    int depth = 0;

    /* Rust may write a method's type in brackets. */
    for (const char *at = name + (*name == '<'), *end; *at; at = end) {
        end = at + 1;
        depth += (*at == '<') - (*at == '>' && depth);
        if (depth)
            continue;
        if (g_str_has_prefix(at, "::") && words.own->len) {
            GPtrArray *outer = words.scope;

            words = (struct name_words){words.own, outer};
            g_ptr_array_set_size(outer, 0);
        } else if (g_ascii_isalpha(*at)) {
            while (g_ascii_isalpha(*end) && !begins_word(end))
                end++;
            g_ptr_array_add(words.own, g_ascii_strdown(at, end - at));
        }
    }
    return words;
}

static void free_words(struct name_words *words)
{
    g_ptr_array_unref(words->scope);
    g_ptr_array_unref(words->own);
}

static bool has(const GPtrArray *words, const char *const *wanted)
{
    for (guint i = 0; i < words->len; i++) {
        if (g_strv_contains(wanted, words->pdata[i]))
            return true;
    }
    return false;
}

static const char *last_of(const GPtrArray *words)
{
    return words->len ? words->pdata[words->len - 1] : "";
}

static bool is_lock_word(const char *word)
{
    for (const char *const *other = WORDS("block", "clock", "unlock", "deadlock"); *other;
         other++) {
        if (g_str_has_suffix(word, *other))
            return false;
    }
    return g_str_has_suffix(word, "lock") || g_str_has_suffix(word, "mutex") ||
           g_strv_contains(WORDS("mtx", "lck"), word);
}

/* "table_lock" and "lock_slow" take a lock, and "lock_holder" and "run_with_lock" need not. */
static bool names_lock(const GPtrArray *words)
{
    static const char *const details[] = {"slow",     "slowpath",  "path",   "loop",   "contended",
                                          "shared",   "exclusive", "reader", "writer", "impl",
                                          "internal", "timed",     "until",  "for",    "wait",
                                          "futex",    NULL};
    guint end = words->len;

    while (end && (g_strv_contains(details, words->pdata[end - 1]) ||
                   g_strv_contains(taking_words, words->pdata[end - 1])))
        end--;
    return end && is_lock_word(words->pdata[end - 1]) &&
           !has(words,
                WORDS("with", "without", "under", "hold", "holding", "while", "and", "test"));
}

/* For the things that nobody holds. */
static enum pt_name_role role_of_noun(const GPtrArray *words)
{
    if (has(words, WORDS("barrier")))
        return PT_NAME_BARRIER;
    if (has(words, condition_words))
        return PT_NAME_CONDITION;
    return has(words, semaphore_words) ? PT_NAME_SEMAPHORE : PT_NAME_SILENT;
}

static enum pt_name_role role_of_function(const struct name_words *words)
{
    const char *const *news = WORDS("event", "queue", "channel", "future", "notification", "latch");
    bool waits = has(words->own, waiting_words), of_lock = is_lock_word(last_of(words->scope));

    if (has(words->own, WORDS("when", "await")))
        return PT_NAME_CONDITION;
    if (names_lock(words->own) && !(waits && role_of_noun(words->own)))
        return g_str_equal(last_of(words->own), "wait") ? PT_NAME_WAITS_AT_LOCK : PT_NAME_LOCK;
    if (of_lock && has(words->own, taking_words))
        return PT_NAME_LOCK;
    if (role_of_noun(words->own) || role_of_noun(words->scope))
        return role_of_noun(words->own) ?: role_of_noun(words->scope);
    if (waits && (has(words->own, news) || has(words->scope, news)))
        return PT_NAME_CONDITION;
    if (of_lock || has(words->own, WORDS("futex", "syscall")) || has(words->scope, WORDS("futex")))
        return PT_NAME_HELPER;
    return waits || has(words->scope, waiting_words) ? PT_NAME_SLEEPS : PT_NAME_SILENT;
}

enum pt_name_role pt_function_role(const char *name)
{
    struct name_words words = split(name);
    enum pt_name_role role = role_of_function(&words);

    free_words(&words);
    return role;
}

enum pt_name_role pt_variable_role(const char *name)
{
    struct name_words words = split(name);
    const char *last = last_of(words.own);
    enum pt_name_role role = role_of_noun(words.own);

    if (names_lock(words.own) || g_str_equal(last, "locks"))
        role = PT_NAME_LOCK;
    else if (g_strv_contains(WORDS("event", "baton", "signal", "ready", "done"), last))
        role = PT_NAME_CONDITION;
    free_words(&words);
    return role;
}
