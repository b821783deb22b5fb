#include "src/profile/locks.h"

#include "src/base/text.h"
#include "src/profile/waiting.h"

static uint64_t time_in(const struct pt_profile *profile, const struct pt_history *histories,
                        enum pt_thread_state state)
{
    uint64_t sum = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++)
        sum += histories[id].total[state];
    return sum;
}

char *pt_locks_explain_none(const struct pt_profile *profile, const struct pt_filter *filter)
{
    static const struct {
        enum pt_thread_state state;
        const char *doubt;
    } doubts[] = {{PT_THREAD_ON_LOCK, "waiting was for locks that were not identified"},
                  {PT_THREAD_WAITING, "waiting on futexes is unclassified"},
                  {PT_THREAD_SPINNING, "spinning is not traced to its cause"}};
    const char *unseen = pt_profile_find_fact(profile, PT_UNSEEN_LOCKS_FACT);

    if (pt_profile_find_metric(profile, PT_LOCK_WAIT_METRIC) == PT_NONE)
        return g_strdup("not measured");
    if (*unseen)
        return g_strdup_printf("unknown, since those of %s cannot be seen", unseen);

    g_autofree struct pt_history *histories = pt_history_measure(profile, filter);
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); i++) {
        uint64_t time = time_in(profile, histories, doubts[i].state);

        if (time)
            return g_strdup_printf("unknown; %s of %s", pt_text_duration((double)time).text,
                                   doubts[i].doubt);
    }
    return g_strdup(strchr(pt_profile_find_fact(profile, "waiting-level"), '1')
                        ? "no poll has found a wait"
                        : "none");
}

bool pt_locks_are_estimated(const struct pt_profile *profile, uint32_t metric)
{
    const char *name = metric == PT_NONE ? "" : pt_profile_metric(profile, metric)->name;

    return (g_str_equal(name, PT_LOCK_WAIT_METRIC) || g_str_equal(name, PT_LOCK_BLAME_METRIC)) &&
           strstr(pt_profile_find_fact(profile, PT_ESTIMATED_LOCKS_FACT), name);
}

static bool has_prefix_among(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

bool pt_locks_is_machinery(const struct pt_profile *profile, uint32_t function)
{
    static const char *const modules[] = {
        "libc.so", "libc-",  "libpthread", "ld-",     "libgomp",  "libstdc++",   "libc++", "libomp",
        "libabsl", "libtbb", "libjvm",     "libruby", "prof-top", "libprof-top", NULL};
    static const char *const functions[] = {"std::",
                                            "<std::",
                                            "core::",
                                            "__gthread",
                                            "absl::",
                                            "tbb::",
                                            "parking_lot",
                                            "lock_api::",
                                            "java.util.concurrent.locks.",
                                            "java.util.concurrent.TimeUnit.sleep",
                                            "java.lang.Thread.sleep",
                                            "java.lang.Object.wait",
                                            "jdk.internal.misc.Unsafe.",
                                            "Kernel#sleep",
                                            "Kernel.sleep",
                                            "Thread::Mutex#",
                                            "Thread::ConditionVariable#wait",
                                            NULL};
    const struct pt_function *row = pt_profile_function(profile, function);
    const struct pt_image *image = pt_profile_image(profile, row->image);

    return image->kind == PT_MODULE_KERNEL || image->kind == PT_MODULE_VDSO ||
           image->kind == PT_MODULE_MARKER || has_prefix_among(image->name, modules) ||
           has_prefix_among(row->name, functions) || g_str_equal(row->name, "_start");
}
