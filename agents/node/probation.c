#include "agents/node/probation.h"

#include "agents/node/collections.h"
#include "src/base/clock.h"

#define LONGEST_PAUSE_IN_COLLECTION (2 * PT_MILLISECOND)
#define FREQUENT (200 * PT_MILLISECOND)
#define MOST_TRIED (1 << 18)

struct waiting_frame {
    pt_agent_frame_id reserved, id;
    uint64_t until;
    char *name, *signature, *module, *file;
    uint32_t line;
};

struct pt_v8_probation {
    GArray *waiting;
    struct pt_int_map numbers; /* a frame's id to its place in that, from 1 */
    struct pt_int_map passed;  /* the set of ids that have waited, and got their names */
    uint64_t last_collection, collection_before;
    uint64_t last_change;
};

struct pt_v8_probation *pt_v8_probation_create(void)
{
    struct pt_v8_probation *probation = g_new0(struct pt_v8_probation, 1);

    probation->waiting = g_array_new(false, false, sizeof(struct waiting_frame));
    return probation;
}

static void settle(struct pt_v8 *v8, struct waiting_frame *frame, bool passes)
{
    struct pt_agent_frame named = {frame->name, frame->signature, frame->module, frame->file,
                                   .line = frame->line};
    struct pt_int_map *passed = &v8->probation->passed;

    v8->host->name_frame(v8->host, frame->reserved, passes ? &named : PT_V8_UNKNOWN_FRAME);
    if (passed->count == MOST_TRIED)
        pt_int_map_clear(passed);
    if (passes)
        pt_int_map_intern(passed, frame->id, 1);
    g_free(frame->name);
    g_free(frame->signature);
    g_free(frame->module);
    g_free(frame->file);
}

/* Frames that were read by @time pass. The others wait on, or with @rest_fails, fail. */
static void judge(struct pt_v8 *v8, uint64_t time, bool rest_fails)
{
    struct pt_v8_probation *probation = v8->probation;
    struct waiting_frame *frames = (struct waiting_frame *)probation->waiting->data;
    uint32_t kept = 0;

    pt_int_map_clear(&probation->numbers);
    for (uint32_t i = 0; i < probation->waiting->len; i++) {
        if (frames[i].until <= time || rest_fails) {
            settle(v8, &frames[i], frames[i].until <= time);
        } else {
            frames[kept++] = frames[i];
            pt_int_map_intern(&probation->numbers, frames[i].id, kept);
        }
    }
    g_array_set_size(probation->waiting, kept);
}

void pt_v8_probation_advance(struct pt_v8 *v8, uint64_t time)
{
    judge(v8, time, false);
}

void pt_v8_probation_destroy(struct pt_v8 *v8)
{
    judge(v8, UINT64_MAX, false);
    pt_int_map_clear(&v8->probation->passed);
    g_array_unref(v8->probation->waiting);
    g_clear_pointer(&v8->probation, g_free);
}

void pt_v8_see_collection(struct pt_v8 *v8)
{
    struct pt_v8_probation *probation = v8->probation;

    if (v8->time < probation->last_collection)
        return;
    if (v8->time > probation->last_collection + LONGEST_PAUSE_IN_COLLECTION)
        probation->collection_before = probation->last_collection;
    probation->last_collection = v8->time;
    judge(v8, v8->is_ahead ? 0 : v8->time, true);
}

uint64_t pt_v8_last_collection(const struct pt_v8 *v8)
{
    return v8->probation->last_collection;
}

void pt_v8_see_change(struct pt_v8 *v8, uint64_t time)
{
    /* A collection that was sampled explains it, and has had its effect. */
    if (v8->probation->last_collection)
        return;
    v8->probation->last_change = time;
    judge(v8, v8->is_ahead ? 0 : v8->time, true);
}

pt_agent_frame_id pt_v8_on_probation(struct pt_v8 *v8, const struct pt_v8_record *record,
                                     const struct pt_agent_frame *frame, pt_agent_frame_id id)
{
    struct pt_v8_probation *probation = v8->probation;
    struct pt_agent_host *host = v8->host;
    bool collects_often =
        probation->collection_before && v8->time < probation->collection_before + FREQUENT;
    enum pt_v8_calm calm = pt_v8_calm_until(v8, record->read_at);

    /* The heap hides four collections in a row, as from a loop that makes scripts without files.
     * The host keeps a reserved frame for ever, so code that is made over and over gets few. */
    if (calm == PT_V8_COLLECTED || (calm == PT_V8_UNSETTLED && !frame->file) ||
        record->follows_another || collects_often || v8->time < probation->last_change)
        return host->intern_frame(host, PT_V8_UNKNOWN_FRAME);
    if (pt_int_map_get(&probation->passed, id))
        return id;

    uint32_t number = pt_int_map_intern(&probation->numbers, id, probation->waiting->len + 1);
    if (number > probation->waiting->len) {
        struct waiting_frame fresh = {host->reserve_frame(host, frame->module),
                                      id,
                                      .name = g_strdup(frame->name),
                                      g_strdup(frame->signature),
                                      g_strdup(frame->module),
                                      g_strdup(frame->file),
                                      frame->line};

        g_array_append_val(probation->waiting, fresh);
    }

    struct waiting_frame *waiting =
        &g_array_index(probation->waiting, struct waiting_frame, number - 1);
    waiting->until = MAX(waiting->until, record->read_at);
    return waiting->reserved;
}
