#include "src/profile/common_frames.h"

/* Innermost first, and without [truncated]. Returns whether that was there. */
static bool list_locations(const struct pt_profile *profile, uint32_t context, GArray *locations)
{
    while (context != PT_CONTEXT_ROOT && context != PT_CONTEXT_TRUNCATED) {
        const struct pt_context *row = pt_profile_context(profile, context);

        g_array_append_val(locations, row->location);
        context = row->parent;
    }
    return context == PT_CONTEXT_TRUNCATED;
}

static uint32_t common_ancestor(const struct pt_profile *profile, uint32_t first, uint32_t second)
{
    while (first != second) {
        uint32_t *later = first > second ? &first : &second;

        *later = pt_profile_context(profile, *later)->parent;
    }
    return first;
}

uint32_t pt_common_frames(struct pt_profile *profile, uint32_t first, uint32_t second)
{
    if (first == second)
        return first;

    g_autoptr(GArray) left = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) right = g_array_new(false, false, sizeof(uint32_t));
    bool first_is_cut = list_locations(profile, first, left);
    bool second_is_cut = list_locations(profile, second, right);
    uint32_t outer = common_ancestor(profile, first, second);
    uint32_t inner = 0;

    while (inner < MIN(left->len, right->len) &&
           g_array_index(left, uint32_t, inner) == g_array_index(right, uint32_t, inner))
        inner++;
    /* A stack that was cut contradicts nothing beyond its end. */
    if (second_is_cut && inner == right->len)
        return first;
    if (first_is_cut && inner == left->len)
        return second;

    /* With recursion, a frame may be among both the outer and the inner ones. */
    uint32_t shorter = MIN(left->len, right->len);
    g_array_set_size(right, 0);
    list_locations(profile, outer, right);
    inner = MIN(inner, shorter - right->len);

    uint32_t unknown = pt_profile_intern_marker(profile, "[unknown callers]");
    if (pt_profile_context(profile, outer)->location != unknown)
        outer = pt_profile_intern_context(profile, outer, unknown);
    while (inner--)
        outer = pt_profile_intern_context(profile, outer, g_array_index(left, uint32_t, inner));
    return outer;
}
