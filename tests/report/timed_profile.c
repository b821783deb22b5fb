#include "tests/report/timed_profile.h"

static void add_run(struct pt_profile *profile, uint32_t thread, uint32_t context, int from, int to)
{
    for (int tick = from + 1; tick <= to; tick++) {
        uint64_t lateness = tick > from + 1 ? (tick % 3) * 100 * PT_MICROSECOND : 0;

        add_samples(profile, 1,
                    (struct pt_sample){tick * PT_MILLISECOND + lateness, .thread = thread,
                                       .context = context});
    }
}

struct pt_profile *timed_profile(void)
{
    struct pt_profile *profile = blank_profile();
    struct pt_function odd = {.image = PT_IMAGE_MARKERS, .name = ODD_NAME};
    struct pt_frame frame = {.function = pt_profile_intern_function(profile, &odd)};
    uint32_t location = pt_profile_intern_logical(profile, &frame);

    pt_profile_observe(profile, START);
    /* Out of order, as rows may be. */
    add_run(profile, MAIN_THREAD, stack(profile, "main>emit"), 80, 100);
    add_run(profile, MAIN_THREAD, stack(profile, "main>parse"), 0, 30);
    add_run(profile, WORKER_THREAD, pt_profile_intern_context(profile, 0, location), 10, 50);
    add_samples(profile, 1,
                (struct pt_sample){80 * PT_MILLISECOND, 50 * PT_MILLISECOND, 50 * PT_MILLISECOND,
                                   .metric = OFF_CPU,
                                   .context = stack(profile, "main>read>[pipe]")});
    return profile;
}
