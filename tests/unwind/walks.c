#include "tests/unwind/walks.h"

#include <inttypes.h>

#include "tests/support/check.h"

const struct capture *captured(const char *const *argv, const char *event, unsigned wanted)
{
    struct capture *capture;
    struct pt_error *error = capture_create(argv, event, wanted, &capture);

    check_defer((GDestroyNotify)capture_destroy, capture);
    REQUIRE_OK(error);
    return capture;
}

struct pt_unwinder *new_unwinder(void)
{
    return check_defer((GDestroyNotify)pt_unwinder_destroy, pt_unwinder_create());
}

const struct pt_space *start_walk(const struct capture *capture, unsigned index,
                                  struct pt_cursor *cursor)
{
    const struct captured_sample *taken =
        &g_array_index(capture->samples, struct captured_sample, index);

    REQUIRE(pt_cursor_init(cursor, taken->sample));
    return taken->space;
}

static bool same_frame(const struct pt_cursor *a, const struct pt_cursor *b)
{
    if (a->pc != b->pc || a->sp != b->sp || a->after_call != b->after_call ||
        a->registers.valid != b->registers.valid)
        return false;
    for (unsigned i = 0; i < PT_MAX_REGISTERS; i++) {
        if ((a->registers.valid >> i & 1) && a->registers.value[i] != b->registers.value[i])
            return false;
    }
    return true;
}

static enum pt_step step_both(struct pt_unwinder *ours, struct pt_unwinder *theirs,
                              const struct pt_space *space, struct pt_cursor *cursor)
{
    uint64_t code_addr = pt_cursor_code_addr(cursor);
    struct pt_cursor twin = *cursor;
    enum pt_step step = pt_unwinder_step(ours, space, cursor);
    enum pt_step twins_step = pt_unwinder_step(theirs, space, &twin);

    if (step != twins_step || !same_frame(cursor, &twin)) {
        const struct pt_mapping *mapping = pt_space_find(space, code_addr);

        REQUIRE_THAT(false,
                     "at %s+%#" PRIx64 " the rule gives step %d, pc %#" PRIx64
                     ", registers %#" PRIx64 "; libunwind gives %d, %#" PRIx64 ", %#" PRIx64,
                     mapping->module->name, code_addr - mapping->bias, step, cursor->pc,
                     cursor->registers.valid, twins_step, twin.pc, twin.registers.valid);
    }
    return step;
}

struct walk_totals cross_check(const struct capture *capture)
{
    struct pt_unwinder *ours = new_unwinder();
    struct pt_unwinder *theirs = new_unwinder();
    struct pt_unwinder *at_once = new_unwinder();
    struct walk_totals totals = {0};

    pt_unwinder_force_libunwind(theirs);
    for (unsigned i = 0; i < capture->samples->len; i++) {
        struct pt_cursor cursor;
        const struct pt_space *space = start_walk(capture, i, &cursor);
        g_autoptr(GArray) stepped = g_array_new(false, false, sizeof(uint64_t));
        g_autoptr(GArray) walked = g_array_copy(stepped);
        struct pt_cursor start = cursor;
        enum pt_step step;

        do {
            g_array_append_vals(stepped, &(uint64_t){pt_cursor_code_addr(&cursor)}, 1);
            step = step_both(ours, theirs, space, &cursor);
        } while (step == PT_STEP_CALLER);
        REQUIRE_THAT(pt_unwinder_walk(at_once, space, &start, UINT16_MAX, walked) == step &&
                         walked->len == stepped->len &&
                         !memcmp(walked->data, stepped->data, walked->len * sizeof(uint64_t)),
                     "a walk finds %u frames, and single steps %u", walked->len, stepped->len);
        totals.ends[step]++;
    }
    for (int path = 0; path < PT_STEP_PATHS; path++)
        totals.steps[path] = pt_unwinder_step_count(ours, path);
    return totals;
}
