/* Tells false sharing from true. Two touches contend if they are of different threads, one writes,
 * and they went on at the same time: memory that is only handed from one thread to the next is not
 * shared. */
#include "src/profile/data.h"

#include "src/base/int_map.h"

/* A store seldom stalls, so a writer may have far fewer samples than the readers that it slows. But
 * a rare look from a third thread must not explain all of a busy one's. */
#define SAMPLES_EXPLAINED 4

struct rivals {
    int64_t on_same_bytes; /* their samples */
    int64_t on_other_bytes;
};

/* The touches of one offset, size and direction. A line has room for only so many of these. */
struct touch_class {
    const struct pt_touch *example;
    int64_t samples[2]; /* of those that have begun, and of those that have ended */
};

/* The beginning or the end of a touch. */
struct touch_bound {
    const struct pt_touch *touch;
    uint32_t index;
    uint32_t class;
    bool is_end;
};

/* At one time, first come the ends, then the touches of a single moment, then the beginnings. */
static int rank_of(const struct touch_bound *bound)
{
    return bound->touch->first_time == bound->touch->last_time ? 1 : bound->is_end ? 0 : 2;
}

static int compare_times(const void *left, const void *right)
{
    const struct touch_bound *a = left, *b = right;
    uint64_t time_a = a->is_end ? a->touch->last_time : a->touch->first_time;
    uint64_t time_b = b->is_end ? b->touch->last_time : b->touch->first_time;

    if (time_a != time_b)
        return time_a < time_b ? -1 : 1;
    return rank_of(a) - rank_of(b) ?: (a->index > b->index) - (a->index < b->index) ?: a->is_end - b->is_end;
}

static int compare_threads(const void *left, const void *right)
{
    uint64_t a = ((const struct touch_bound *)left)->touch->who;
    uint64_t b = ((const struct touch_bound *)right)->touch->who;

    return (a > b) - (a < b) ?: compare_times(left, right);
}

static void add_rivals(struct rivals *rivals, const struct pt_touch *own,
                       const struct pt_touch *other, int64_t samples)
{
    if (!own->write && !other->write)
        return;
    if (own->offset < other->offset + MAX(other->size, 1) &&
        other->offset < own->offset + MAX(own->size, 1))
        rivals->on_same_bytes += samples;
    else
        rivals->on_other_bytes += samples;
}

/* What overlaps a touch is what began before its end, less what ended before its beginning. */
static void add_overlaps(const GArray *bounds, GArray *classes, struct rivals *rivals, int sign)
{
    struct touch_class *all = (struct touch_class *)classes->data;

    for (guint at = 0; at < bounds->len; at++) {
        const struct touch_bound *bound = &g_array_index(bounds, struct touch_bound, at);

        for (const struct touch_class *class = all; class < all + classes->len; class ++)
            add_rivals(&rivals[bound->index], bound->touch, class->example,
                       (bound->is_end ? sign : -sign) * class->samples[!bound->is_end]);
        all[bound->class].samples[bound->is_end] += (int64_t)bound->touch->use.samples;
    }
}

/* For each touch. The caller frees the result. */
static struct rivals *find_rivals(const GPtrArray *touches)
{
    struct rivals *rivals = g_new0(struct rivals, touches->len);
    g_autoptr(GArray) bounds = g_array_new(false, false, sizeof(struct touch_bound));
    g_autoptr(GArray) classes = g_array_new(false, false, sizeof(struct touch_class));
    struct pt_int_map numbers = {0};

    for (guint index = 0; index < touches->len; index++) {
        const struct pt_touch *touch = touches->pdata[index];
        uint64_t key = pt_int_pair(touch->offset, 2 * touch->size + touch->write);
        uint32_t class = pt_int_map_intern(&numbers, key, classes->len + 1) - 1;
        struct touch_bound both[] = {{touch, index, class, false}, {touch, index, class, true}};

        if (class == classes->len)
            g_array_append_vals(classes, &(struct touch_class){.example = touch}, 1);
        if (touch->who)
            g_array_append_vals(bounds, both, 2);
    }
    pt_int_map_clear(&numbers);
    if (!bounds->len)
        return rivals;
    g_array_sort(bounds, compare_times);
    add_overlaps(bounds, classes, rivals, 1);
    /* A thread is no rival of its own. */
    g_array_sort(bounds, compare_threads);
    add_overlaps(bounds, classes, rivals, -1);
    return rivals;
}

enum pt_sharing pt_sharing_of(const GPtrArray *touches)
{
    g_autofree struct rivals *rivals = find_rivals(touches);
    uint64_t for_true = 0, for_false = 0;

    for (guint i = 0; i < touches->len; i++) {
        const struct pt_touch *touch = touches->pdata[i];
        uint64_t same =
            MIN(touch->use.samples, SAMPLES_EXPLAINED * (uint64_t)rivals[i].on_same_bytes);

        for_true += same;
        for_false +=
            MIN(touch->use.samples - same, SAMPLES_EXPLAINED * (uint64_t)rivals[i].on_other_bytes);
    }
    if (!for_true && !for_false)
        return PT_SHARING_NONE;
    return for_false > for_true ? PT_SHARING_FALSE : PT_SHARING_TRUE;
}
