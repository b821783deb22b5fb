/* Tells false sharing from true. Two touches contend if they are of different threads, one writes,
 * and they went on at the same time: memory that is only handed from one thread to the next is not
 * shared. */
#include "src/profile/data.h"

/* A store seldom stalls, so a writer may have far fewer samples than the readers that it slows. But
 * a rare look from a third thread must not explain all of a busy one's. */
#define SAMPLES_EXPLAINED 4

struct rivals {
    uint64_t on_same_bytes; /* their samples */
    uint64_t on_other_bytes;
};

static int compare_beginnings(const void *left, const void *right)
{
    const struct pt_touch *a = *(struct pt_touch *const *)left;
    const struct pt_touch *b = *(struct pt_touch *const *)right;

    return (a->first_time > b->first_time) - (a->first_time < b->first_time);
}

static void add_rival(struct rivals *rivals, const struct pt_touch *own,
                      const struct pt_touch *other)
{
    if (own->offset < other->offset + MAX(other->size, 1) &&
        other->offset < own->offset + MAX(own->size, 1))
        rivals->on_same_bytes += other->use.samples;
    else
        rivals->on_other_bytes += other->use.samples;
}

enum pt_sharing pt_sharing_of(GPtrArray *touches)
{
    g_autofree struct rivals *rivals = g_new0(struct rivals, touches->len);
    uint64_t for_true = 0, for_false = 0;

    g_ptr_array_sort(touches, compare_beginnings);
    for (guint i = 0; i < touches->len; i++) {
        const struct pt_touch *touch = touches->pdata[i];

        for (guint k = i + 1; touch->who && k < touches->len; k++) {
            const struct pt_touch *later = touches->pdata[k];

            if (later->first_time >= touch->last_time)
                break;
            if (later->who && later->who != touch->who && (touch->write || later->write)) {
                add_rival(&rivals[i], touch, later);
                add_rival(&rivals[k], later, touch);
            }
        }

        uint64_t same = MIN(touch->use.samples, SAMPLES_EXPLAINED * rivals[i].on_same_bytes);
        for_true += same;
        for_false += MIN(touch->use.samples - same, SAMPLES_EXPLAINED * rivals[i].on_other_bytes);
    }
    if (!for_true && !for_false)
        return PT_SHARING_NONE;
    return for_false > for_true ? PT_SHARING_FALSE : PT_SHARING_TRUE;
}
