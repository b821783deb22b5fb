/* An agent's stack stays whole, however often the profile makes room while it lies idle. */
#include "src/host/context_ids.h"
#include "tests/support/check.h"

#define COMPACTIONS 12
#define MOST_CONTEXTS 1000

struct rig {
    struct pt_profile *profile;
    struct pt_context_ids *ids;
};

static struct rig create_rig(bool recorded)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    pt_profile_set_bounds(profile, &(struct pt_bounds){MOST_CONTEXTS, 1000, 1000, 9000, 100,
                                                       1 << 20, .takes_all = recorded});
    return (struct rig){profile, check_defer((GDestroyNotify)pt_context_ids_destroy,
                                             pt_context_ids_create(profile, true))};
}

static uint32_t call(struct rig rig, uint32_t caller, const char *name)
{
    return pt_profile_intern_context(rig.profile, caller,
                                     pt_profile_intern_marker(rig.profile, name));
}

static uint32_t stack(struct rig rig, const char *leaf)
{
    return call(rig, call(rig, PT_CONTEXT_ROOT, "main"), leaf);
}

/* Another thread's samples fill the profile. */
static void make_room(struct rig rig, int times)
{
    for (int i = 0; i < times; i++) {
        struct pt_renumbering *renumbering = NULL;

        for (uint32_t context = PT_CONTEXT_ROOT; !renumbering;) {
            context = call(rig, context, "busy");
            pt_context_ids_lend(rig.ids, "other", context);
            pt_context_ids_thread_gone(rig.ids, "other");
            renumbering = pt_profile_compact(rig.profile);
        }
        pt_context_ids_renumber(rig.ids, renumbering);
    }
}

TEST(idle_stacks_stay_whole_and_others_are_freed)
{
    for (int recorded = 0; recorded <= 1; recorded++) {
        struct rig rig = create_rig(recorded);
        pt_agent_context_id waiting = pt_context_ids_keep(rig.ids, stack(rig, "wait"));
        pt_agent_context_id used = pt_context_ids_lend(rig.ids, &rig, stack(rig, "used"));
        pt_agent_context_id latest = pt_context_ids_lend(rig.ids, &rig, stack(rig, "latest"));

        make_room(rig, 4);
        CHECK_EQUAL(pt_context_ids_find(rig.ids, used), stack(rig, "used"));
        make_room(rig, COMPACTIONS);
        CHECK(pt_profile_count(rig.profile, PT_TABLE_CONTEXTS) < 10);
        CHECK_EQUAL(pt_context_ids_find(rig.ids, waiting), stack(rig, "wait"));
        CHECK_EQUAL(pt_context_ids_find(rig.ids, used), stack(rig, "used"));
        CHECK_EQUAL(pt_context_ids_find(rig.ids, latest), stack(rig, "latest"));
        CHECK_EQUAL(pt_context_ids_keep(rig.ids, stack(rig, "wait")), waiting);
    }
}

TEST(a_recording_keeps_any_number_and_does_not_keep_making_room_for_them)
{
    struct rig rig = create_rig(true);
    uint32_t depth = 0;
    pt_agent_context_id id = 0;

    for (uint32_t i = 0, context = PT_CONTEXT_ROOT; i < 20000; i++) {
        context = call(rig, context, "deeper");
        id = pt_context_ids_keep(rig.ids, context);
    }
    make_room(rig, 6);
    CHECK(!pt_profile_compact(rig.profile));
    for (uint32_t context = pt_context_ids_find(rig.ids, id); context; depth++)
        context = pt_profile_context(rig.profile, context)->parent;
    CHECK_EQUAL(depth, 20000);
}
