#include "src/profile/advice.h"

#include "src/base/note_prefixes.h"
#include "src/profile/internal.h"
#include "src/profile/waiting.h"

#define LEAST_SAMPLES 20
#define LEAST_PERCENT 15

struct unnamed_tally {
    const struct pt_profile *profile;
    uint64_t samples;
    uint64_t *unnamed;  /* by image */
    uint64_t *hideable; /* of those */
};

static void count_unnamed(void *user, const struct pt_sample *samples, size_t count)
{
    struct unnamed_tally *tally = user;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        const struct pt_function *function = pt_profile_function(
            tally->profile, pt_innermost_function(tally->profile, sample->context));

        if (sample->metric != 0)
            continue;
        tally->samples += sample->count;
        if (!(function->flags & PT_FUNCTION_UNNAMED))
            continue;
        tally->unnamed[function->image] += sample->count;
        if (function->flags & PT_FUNCTION_GLUE)
            tally->hideable[function->image] += sample->count;
    }
}

/* A file that is gone or was overwritten has no names either, and a note already says why. */
static bool is_explained(const struct pt_profile *profile, const char *opening)
{
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++) {
        if (g_str_has_prefix(pt_profile_note(profile, id)->text, opening))
            return true;
    }
    return false;
}

void pt_profile_advise_on_names(struct pt_profile *profile, uint64_t from)
{
    uint32_t images = pt_profile_count(profile, PT_TABLE_IMAGES);
    g_autofree uint64_t *unnamed = g_new0(uint64_t, images);
    g_autofree uint64_t *hideable = g_new0(uint64_t, images);
    struct unnamed_tally tally = {profile, 0, unnamed, hideable};

    pt_profile_scan(profile, PT_LOG_SAMPLES, from, UINT64_MAX, count_unnamed, &tally);
    for (uint32_t id = 0; id < images; id++) {
        const struct pt_image *image = pt_profile_image(profile, id);

        if (image->kind != PT_MODULE_FILE || unnamed[id] < LEAST_SAMPLES ||
            100 * unnamed[id] < LEAST_PERCENT * tally.samples)
            continue;

        g_autofree char *opening = g_strdup_printf(PT_NO_NAMES_FOR_PATH, image->path);
        g_autofree char *text =
            g_strdup_printf("%s is stripped, so its functions go by address", image->name);
        const char *remedy =
            2 * hideable[id] > unnamed[id]
                ? "to see your own functions instead, press H or report with --hide-glue"
                : "install its debug package, or set DEBUGINFOD_URLS";
        if (!is_explained(profile, opening) && !is_explained(profile, PT_NO_NAMES_FOR_THE_REST))
            pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_INFO, text, remedy});
    }
}

bool pt_note_applies(const struct pt_profile *profile, const struct pt_note *note, uint32_t metric,
                     const struct pt_cell *whole, uint32_t width)
{
    static const char *const names[] = {PT_LOCK_WAIT_METRIC, PT_LOCK_BLAME_METRIC,
                                        PT_IDLENESS_METRIC};

    if (!g_str_has_prefix(note->text, PT_HOW_LOCKS_ARE_MEASURED))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint32_t id = pt_profile_find_metric(profile, names[i]);

        if (id < width && (id == metric || whole[id].sum))
            return true;
    }
    return false;
}
