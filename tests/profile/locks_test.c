#include "src/profile/locks.h"

#include "tests/support/check.h"

static bool is_machinery(struct pt_profile *profile, const char *name)
{
    uint32_t image = pt_profile_intern_image(
        profile, &(struct pt_image){PT_MODULE_FILE, .name = "app", .path = "", .build_id = ""});

    return pt_locks_is_machinery(
        profile, pt_profile_intern_function(profile, &(struct pt_function){image, .name = name}));
}

TEST(a_runtimes_sleeps_and_locks_are_not_the_programs_own_code)
{
    static const char *const runtimes[] = {"java.lang.Thread.sleep",
                                           "java.lang.Thread.sleep0",
                                           "java.util.concurrent.TimeUnit.sleep",
                                           "java.lang.Object.wait",
                                           "Kernel#sleep",
                                           "Thread::Mutex#synchronize",
                                           "_start"};
    static const char *const programs[] = {"Bank.sleep", "Scenes#sleeps", "_start_job"};
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    pt_profile_lock(profile);
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        CHECK_THAT(is_machinery(profile, runtimes[i]), "%s", runtimes[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        CHECK_THAT(!is_machinery(profile, programs[i]), "%s", programs[i]);
    pt_profile_unlock(profile);
}
