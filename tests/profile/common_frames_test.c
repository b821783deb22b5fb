#include "src/profile/common_frames.h"

#include "tests/support/check.h"

static uint32_t context_of(struct pt_profile *profile, const char *stack)
{
    g_auto(GStrv) names = g_strsplit(stack, ";", 0);
    uint32_t context = PT_CONTEXT_ROOT;

    for (char **name = names; *name; name++) {
        const char *marker = g_str_equal(*name, "?") ? "[unknown callers]" : *name;

        context =
            pt_profile_intern_context(profile, context, pt_profile_intern_marker(profile, marker));
    }
    return context;
}

TEST(only_what_both_stacks_have_is_kept)
{
    static const char *const cases[][3] = {
        {"main;a;lock", "main;a;lock", "main;a;lock"},
        {"main;a;take;lock", "main;b;c;take;lock", "main;?;take;lock"},
        {"main;a;lock", "worker;a;lock", "?;a;lock"},
        {"main;lock", "main;a;lock", "main;?;lock"},
        {"main;a;a;lock", "main;a;lock", "main;a;?;lock"},
        {"main;?;take;lock", "main;d;take;lock", "main;?;take;lock"},
        {"main;a;?;take;lock", "main;b;lock", "main;?;lock"},
        {"main;a;lock", "[truncated];a;lock", "main;a;lock"},
        {"main;a;lock", "[truncated];b;lock", "?;lock"},
        {"[truncated];a;lock", "[truncated];b;lock", "[truncated];?;lock"},
    };
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    pt_profile_lock(profile);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint32_t one = context_of(profile, cases[i][0]);
        uint32_t other = context_of(profile, cases[i][1]);
        uint32_t either = context_of(profile, cases[i][2]);

        CHECK_THAT(pt_common_frames(profile, one, other) == either &&
                       pt_common_frames(profile, other, one) == either,
                   "%s or %s is not %s", cases[i][0], cases[i][1], cases[i][2]);
    }
    pt_profile_unlock(profile);
}
