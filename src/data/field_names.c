#include "src/data/field_names.h"

#include <inttypes.h>

#include "src/base/clock.h"
#include "src/base/int_map.h"
#include "src/base/thread.h"

#define MOST_WAITING 16384

struct late_question {
    struct pt_data_question question;
    uint32_t field;
};

struct pt_field_names {
    struct pt_profile *profile;
    bool live;
    atomic_bool stopping;
    GHashTable *fields;        /* by their texts and offset: an id plus 1 */
    struct pt_int_map awaited; /* by variable and position: an id plus 1 */

    pthread_mutex_t resolver_lock;
    struct pt_data_resolver *resolver;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    GArray *waiting; /* of struct late_question */
    size_t unanswered;
    bool is_requested;
    bool started;
    pthread_t thread;
};

static GArray *new_queue(void)
{
    return g_array_new(false, false, sizeof(struct late_question));
}

struct pt_field_names *pt_field_names_create(struct pt_profile *profile, bool live)
{
    struct pt_field_names *names = g_new0(struct pt_field_names, 1);

    names->profile = profile;
    names->live = live;
    names->fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    names->resolver = pt_data_resolver_create(&names->stopping);
    names->waiting = new_queue();
    pthread_mutex_init(&names->resolver_lock, NULL);
    pthread_mutex_init(&names->lock, NULL);
    pthread_cond_init(&names->changed, NULL);
    return names;
}

void pt_field_names_destroy(struct pt_field_names *names)
{
    pthread_mutex_lock(&names->lock);
    names->stopping = true;
    pthread_cond_broadcast(&names->changed);
    pthread_mutex_unlock(&names->lock);
    if (names->started)
        pthread_join(names->thread, NULL);
    pthread_cond_destroy(&names->changed);
    pthread_mutex_destroy(&names->lock);
    pthread_mutex_destroy(&names->resolver_lock);
    g_array_unref(names->waiting);
    pt_data_resolver_destroy(names->resolver);
    pt_int_map_clear(&names->awaited);
    g_hash_table_unref(names->fields);
    g_free(names);
}

/* Gives the id plus 1, which is 0 past the profile's bounds. */
static uint32_t put_field(struct pt_profile *profile, uint32_t id,
                          const struct pt_data_answer *answer)
{
    pt_profile_lock(profile);
    id = pt_profile_put_field(profile, id,
                              &(struct pt_field){answer->name, answer->element, answer->offset});
    pt_profile_unlock(profile);
    return id + 1;
}

static void answer_all(struct pt_field_names *names, const GArray *batch)
{
    for (guint i = 0; i < batch->len && !names->stopping; i++) {
        const struct late_question *late = &g_array_index(batch, struct late_question, i);
        struct pt_data_answer answer;

        pthread_mutex_lock(&names->resolver_lock);
        pt_data_resolver_answer(names->resolver, &late->question, true, &answer);
        put_field(names->profile, late->field, &answer);
        pthread_mutex_unlock(&names->resolver_lock);
    }
}

static void *run(void *data)
{
    struct pt_field_names *names = data;

    pthread_mutex_lock(&names->lock);
    while (!names->stopping) {
        if (!names->is_requested) {
            pthread_cond_wait(&names->changed, &names->lock);
            continue;
        }

        g_autoptr(GArray) batch = names->waiting;
        names->waiting = new_queue();
        names->is_requested = false;
        pthread_mutex_unlock(&names->lock);
        answer_all(names, batch);
        pthread_mutex_lock(&names->lock);
        names->unanswered -= batch->len;
        pthread_cond_broadcast(&names->changed);
    }
    pthread_mutex_unlock(&names->lock);
    return NULL;
}

static uint32_t intern_field(struct pt_field_names *names, const struct pt_data_answer *answer)
{
    g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", answer->offset,
                                           *answer->element ? answer->element : answer->name);
    uint32_t field = GPOINTER_TO_UINT(g_hash_table_lookup(names->fields, key));

    if (!field && (field = put_field(names->profile, PT_NONE, answer)))
        g_hash_table_insert(names->fields, g_steal_pointer(&key), GUINT_TO_POINTER(field));
    return field;
}

/* A row of its own, to be named later. While a large file is read, a hot variable shares one. */
static uint32_t postpone(struct pt_field_names *names, const struct pt_data_question *question)
{
    const struct pt_data_step *step = question->steps;
    uint64_t key = step->variable && !question->lost_index
                       ? pt_int_hash((uintptr_t)step->variable) + step->position
                       : 0;

    pthread_mutex_lock(&names->lock);
    bool has_room = names->unanswered < MOST_WAITING;
    if (!names->unanswered)
        pt_int_map_clear(&names->awaited);
    pthread_mutex_unlock(&names->lock);

    uint32_t field = pt_int_map_get(&names->awaited, key);
    if (field || !has_room ||
        !(field = put_field(names->profile, PT_NONE, &(struct pt_data_answer){0})))
        return field;
    if (key)
        pt_int_map_intern(&names->awaited, key, field);
    pthread_mutex_lock(&names->lock);
    g_array_append_vals(names->waiting, &(struct late_question){*question, field - 1}, 1);
    names->unanswered++;
    pthread_mutex_unlock(&names->lock);
    return field;
}

void pt_field_names_find(struct pt_field_names *names, const struct pt_data_question *question,
                         struct pt_cache_access *access)
{
    struct pt_data_answer answer;
    bool answered = false;

    if (pthread_mutex_trylock(&names->resolver_lock) == 0) {
        answered = pt_data_resolver_answer(names->resolver, question, !names->live, &answer);
        if (answered && *answer.name)
            access->field = intern_field(names, &answer);
        if (answered && *answer.element)
            access->position = answer.position + 1;
        pthread_mutex_unlock(&names->resolver_lock);
    }
    if (!answered)
        access->field = postpone(names, question);
}

void pt_field_names_request(struct pt_field_names *names)
{
    pthread_mutex_lock(&names->lock);
    if (names->waiting->len) {
        if (!names->started)
            names->thread = pt_thread_start("fields", run, names);
        names->started = names->is_requested = true;
        pthread_cond_broadcast(&names->changed);
    }
    pthread_mutex_unlock(&names->lock);
}

bool pt_field_names_await(struct pt_field_names *names, uint64_t timeout)
{
    uint64_t end = pt_now() + MIN(timeout, PT_TIME_END / 2);
    struct timespec deadline = {.tv_sec = end / PT_SECOND, .tv_nsec = end % PT_SECOND};
    int timed_out = 0;

    pt_field_names_request(names);
    pthread_mutex_lock(&names->lock);
    while (names->unanswered && !timed_out)
        timed_out =
            pthread_cond_clockwait(&names->changed, &names->lock, CLOCK_MONOTONIC, &deadline);

    bool finished = !names->unanswered;
    pthread_mutex_unlock(&names->lock);
    return finished;
}
