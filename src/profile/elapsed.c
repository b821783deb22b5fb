#include "src/profile/elapsed.h"

#include "src/base/int_map.h"
#include "src/base/text.h"
#include "src/profile/critical_path.h"
#include "src/profile/locks.h"
#include "src/profile/rows.h"
#include "src/profile/thread_states.h"
#include "src/profile/waiting.h"

#define MOST_PARTS 3
#define LEAST_SHARE 0.02
#define IDLE_SHARE 0.9   /* a thread whose own waits fill this much only watches the others work */
#define HOLDUP_SHARE 0.1 /* of the elapsed time */
#define FEW_SAMPLES 10
#define LONGEST_NAME 48

static const char *const activities[PT_THREAD_STATES] = {
    [PT_THREAD_RUNNING] = "running code",
    [PT_THREAD_RUNNABLE] = "waiting for a CPU",
    [PT_THREAD_THROTTLED] = "held back by a CPU quota",
    [PT_THREAD_ON_LOCK] = "waiting for a lock",
    [PT_THREAD_ON_CONDITION] = "waiting on a condition",
    [PT_THREAD_WAITING] = "waiting on a futex",
    [PT_THREAD_ON_PIPE] = "waiting on a pipe",
    [PT_THREAD_ON_SOCKET] = "waiting on a socket",
    [PT_THREAD_ON_FILE] = "waiting for files",
    [PT_THREAD_ON_POLL] = "polling for events",
    [PT_THREAD_IN_IO] = "waiting for I/O",
    [PT_THREAD_ON_CHILD] = "waiting for a child",
    [PT_THREAD_SLEEPING] = "sleeping",
    [PT_THREAD_STOPPED] = "being stopped",
    [PT_THREAD_BLOCKED] = "in other waits",
};

/* Time by the name of a thread, and by that and a function. */
struct culprit {
    const char *name;
    uint32_t function; /* PT_NONE for all */
    uint64_t time;
};

struct time_tally {
    const struct pt_profile *profile;
    struct pt_wait_metrics metrics;
    uint32_t metric; /* whose rows take_rows charges */
    uint64_t whole;
    uint64_t states[PT_THREAD_STATES];
    GArray *culprits;
    GHashTable *names;           /* the profile's text to a number */
    struct pt_int_map indices;   /* that and a function to a culprit, plus 1 */
    struct pt_int_map functions; /* a context to its function, plus 1 */
};

typedef struct time_tally time_tally;

static struct time_tally tally_for(const struct pt_profile *profile, uint32_t metric)
{
    return (struct time_tally){profile, pt_wait_metrics_find(profile), metric,
                               .culprits = g_array_new(false, false, sizeof(struct culprit)),
                               .names = g_hash_table_new(NULL, NULL)};
}

static void tally_clear(struct time_tally *tally)
{
    g_array_unref(tally->culprits);
    g_hash_table_unref(tally->names);
    pt_int_map_clear(&tally->indices);
    pt_int_map_clear(&tally->functions);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(time_tally, tally_clear)

static bool is_bracketed(const char *name)
{
    return *name == '[' && g_str_has_suffix(name, "]");
}

/* The innermost function that is the program's own, else the innermost outside the kernel. */
static uint32_t function_to_blame(const struct pt_profile *profile, uint32_t context)
{
    uint32_t found = PT_FUNCTION_ROOT;

    for (; context; context = pt_profile_context(profile, context)->parent) {
        const struct pt_frame *frames;
        uint32_t location = pt_profile_context(profile, context)->location;

        for (uint32_t i = pt_profile_frames(profile, location, &frames); i-- > 0;) {
            const struct pt_function *function = pt_profile_function(profile, frames[i].function);

            if (is_bracketed(function->name) || function->flags & PT_FUNCTION_GLUE ||
                pt_profile_image(profile, function->image)->kind == PT_MODULE_KERNEL)
                continue;
            if (!pt_locks_is_machinery(profile, frames[i].function))
                return frames[i].function;
            found = found ?: frames[i].function;
        }
    }
    return found;
}

static void add_culprit(struct time_tally *tally, struct culprit fresh)
{
    if (!g_hash_table_contains(tally->names, fresh.name))
        g_hash_table_insert(tally->names, (char *)fresh.name,
                            GUINT_TO_POINTER(g_hash_table_size(tally->names)));

    uint32_t name = GPOINTER_TO_UINT(g_hash_table_lookup(tally->names, fresh.name));
    uint32_t number = pt_int_map_intern(&tally->indices, pt_int_pair(name, fresh.function),
                                        tally->culprits->len + 1);
    if (number > tally->culprits->len)
        g_array_append_val(tally->culprits, fresh);
    else
        g_array_index(tally->culprits, struct culprit, number - 1).time += fresh.time;
}

static void charge(struct time_tally *tally, const struct pt_sample *row)
{
    const char *name = pt_profile_thread(tally->profile, row->thread)->name;
    uint32_t number = pt_int_map_get(&tally->functions, row->context)
                          ?: pt_int_map_intern(&tally->functions, row->context,
                                               function_to_blame(tally->profile, row->context) + 1);

    tally->whole += row->value;
    add_culprit(tally, (struct culprit){name, PT_NONE, row->value});
    if (number - 1 != PT_FUNCTION_ROOT)
        add_culprit(tally, (struct culprit){name, number - 1, row->value});
}

/* A wait's stack ends in its reason. */
static void classify(struct time_tally *tally, const struct pt_sample *row)
{
    bool queued = row->metric == tally->metrics.run_queue;
    enum pt_thread_state found = queued ? PT_THREAD_RUNNABLE : PT_THREAD_BLOCKED;
    const struct pt_frame *frames;

    if (!queued && row->metric != tally->metrics.off_cpu)
        return;
    pt_profile_frames(tally->profile, pt_profile_context(tally->profile, row->context)->location,
                      &frames);

    const char *leaf = pt_profile_function(tally->profile, frames->function)->name;
    for (int state = 0; *leaf == '[' && state < PT_THREAD_STATES; state++) {
        if (activities[state] && g_strcmp0(pt_thread_state_marker(state), leaf) == 0)
            found = state;
    }
    tally->states[found] += row->value;
}

static void take_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct time_tally *tally = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (row->metric == tally->metric)
            charge(tally, row);
        classify(tally, row);
    }
}

/* The largest among the names; or, given one, among its functions. Its time is 0 if there is none.
 */
static struct culprit largest(const struct time_tally *tally, const char *name)
{
    struct culprit best = {0};

    for (guint i = 0; i < tally->culprits->len; i++) {
        const struct culprit *each = &g_array_index(tally->culprits, struct culprit, i);
        bool competes =
            name ? each->name == name && each->function != PT_NONE : each->function == PT_NONE;

        if (competes && each->time > best.time)
            best = *each;
    }
    return best;
}

static double percent(const struct time_tally *tally, uint64_t time)
{
    return 100 * (double)time / (double)tally->whole;
}

static void add_function(GString *text, const struct pt_profile *profile, uint32_t function)
{
    const char *name = pt_profile_function(profile, function)->name;
    glong length = g_utf8_strlen(name, -1);

    if (length > LONGEST_NAME)
        name = g_utf8_offset_to_pointer(name, length - LONGEST_NAME);
    g_string_append_printf(text, "%s%s", length > LONGEST_NAME ? "..." : "", name);
}

/* Takes the waits out of the whole, which leaves the running. */
static void find_running_time(struct time_tally *tally)
{
    uint64_t running = tally->whole;

    for (int state = 0; state < PT_THREAD_STATES; state++)
        running -= MIN(tally->states[state], running);
    tally->states[PT_THREAD_RUNNING] = running;
}

static const char *activity_text(const struct time_tally *tally, int state)
{
    return state == PT_THREAD_RUNNING && tally->metrics.run_queue == PT_NONE
               ? "running or waiting for a CPU"
               : activities[state];
}

static void add_activities(GString *text, const struct time_tally *tally)
{
    int parts[MOST_PARTS], count = 0;
    uint64_t states[PT_THREAD_STATES];

    memcpy(states, tally->states, sizeof(states));
    while (count < MOST_PARTS) {
        int best = PT_THREAD_RUNNING;

        for (int state = 0; state < PT_THREAD_STATES; state++)
            best = states[state] > states[best] ? state : best;
        if (count && (double)states[best] < LEAST_SHARE * (double)tally->whole)
            break;
        parts[count++] = best;
        states[best] = 0;
    }
    for (int i = 0; i < count; i++) {
        const char *joint = i + 1 < count ? ", " : " and ";

        g_string_append_printf(text, "%s%.0f%% %s", i ? joint : "",
                               percent(tally, tally->states[parts[i]]),
                               activity_text(tally, parts[i]));
    }
}

static void add_leading_function(GString *text, const char *lead_in, const struct time_tally *tally,
                                 const char *name)
{
    struct culprit code = largest(tally, name);

    if ((double)code.time < LEAST_SHARE * (double)tally->whole)
        return;
    g_string_append(text, lead_in);
    add_function(text, tally->profile, code.function);
    g_string_append_printf(text, " (%.0f%%)", percent(tally, code.time));
}

static void add_subject(GString *text, const struct pt_profile *profile, const struct pt_path *path)
{
    const struct pt_thread *thread = pt_profile_thread(profile, path->thread);

    if (path->threads > 1)
        g_string_append_printf(text, "%u runs", path->threads);
    else
        g_string_append_printf(text, "%s %u", thread->name, thread->tid);
}

/* Names the code that held other threads up, if that comes to much beside @elapsed. */
static bool add_holdup(GString *text, const char *lead_in, const struct pt_profile *profile,
                       const struct pt_filter *filter, uint64_t elapsed)
{
    static const char *const holdups[][2] = {{PT_LOCK_BLAME_METRIC, "threads waiting for locks"},
                                             {PT_IDLENESS_METRIC, "cores idle"}};

    for (size_t i = 0; i < G_N_ELEMENTS(holdups); i++) {
        g_auto(time_tally) tally =
            tally_for(profile, pt_profile_find_metric(profile, holdups[i][0]));

        pt_profile_scan(profile, PT_LOG_SAMPLES, filter->from, filter->to, take_rows, &tally);

        struct culprit code = largest(&tally, largest(&tally, NULL).name);
        if ((double)code.time < HOLDUP_SHARE * (double)elapsed)
            continue;
        g_string_append(text, lead_in);
        add_function(text, profile, code.function);
        g_string_append_printf(text, " kept %s for %s%s", holdups[i][1],
                               i || pt_locks_are_estimated(profile, tally.metric) ? "about " : "",
                               pt_text_duration((double)code.time).text);
        return true;
    }
    return false;
}

/* Such as a server's main thread, which is still there but has no part in the work. */
static bool only_watches(const struct time_tally *tally, const struct pt_path *path)
{
    uint64_t blocked = 0;

    for (guint i = 0; i < path->pieces->len; i++) {
        const struct pt_sample *piece = &g_array_index(path->pieces, struct pt_sample, i);

        if (piece->thread == path->thread && piece->metric == tally->metrics.off_cpu)
            blocked += piece->value;
    }
    return (double)blocked >= IDLE_SHARE * (double)tally->whole &&
           pt_profile_thread(tally->profile, path->thread)->state != PT_THREAD_EXITED;
}

static bool add_busiest(GString *text, const char *lead_in, const struct pt_profile *profile,
                        const struct pt_filter *filter, uint32_t followed)
{
    g_autoptr(pt_rows) threads = pt_rows_of_threads(profile, filter);

    pt_rows_sort(threads, profile, 0, false);
    if (!threads->count || threads->rows->id == followed ||
        threads->rows->self[0].samples < FEW_SAMPLES)
        return false;

    const struct pt_thread *busiest = pt_profile_thread(profile, threads->rows->id);
    g_string_append_printf(text, "%sThe busiest thread was %s %u", lead_in, busiest->name,
                           busiest->tid);
    return true;
}

static void explain_path(GString *text, const struct pt_profile *profile,
                         const struct pt_filter *filter, const struct pt_path *path)
{
    g_auto(time_tally) tally = tally_for(profile, PT_NONE);

    for (guint i = 0; i < path->pieces->len; i++) {
        charge(&tally, &g_array_index(path->pieces, struct pt_sample, i));
        classify(&tally, &g_array_index(path->pieces, struct pt_sample, i));
    }
    if (!tally.whole)
        return;
    find_running_time(&tally);
    g_string_append_printf(text, "The %s of ", pt_text_duration((double)tally.whole).text);
    add_subject(text, profile, path);
    g_string_append(text, path->is_provisional ? ", followed into its newest child, were spent "
                                               : " were spent ");
    add_activities(text, &tally);
    g_string_append(text, ". ");

    bool watches = only_watches(&tally, path);
    if (watches && add_holdup(text, "Meanwhile ", profile, filter, tally.whole)) {
        g_string_append_c(text, '.');
        return;
    }
    if (watches && add_busiest(text, "", profile, filter, path->thread)) {
        g_string_append(text, ": choose it to follow its path.");
        return;
    }

    struct culprit program = largest(&tally, NULL);
    g_string_append_printf(text, "%.0f%% of that was in %s", percent(&tally, program.time),
                           program.name);
    add_leading_function(text, ", above all in ", &tally, program.name);
    g_string_append_c(text, '.');
}

static void explain_own_time(GString *text, const struct pt_profile *profile,
                             const struct pt_filter *filter, const struct pt_path *path)
{
    const struct pt_thread *own = pt_profile_thread(profile, path->thread);
    uint32_t count = pt_profile_count(profile, PT_TABLE_THREADS);
    g_autofree bool *takes = g_new(bool, count);
    g_auto(time_tally) tally = tally_for(profile, pt_wait_metrics_find(profile).wall);

    for (uint32_t id = 0; id < count; id++)
        takes[id] = pt_profile_thread(profile, id)->process == own->process &&
                    pt_profile_thread(profile, id)->tid == own->tid;
    pt_profile_scan_threads(profile, PT_LOG_SAMPLES, filter->from, filter->to,
                            &(struct pt_thread_choice){takes, 0, count - 1}, take_rows, &tally);
    if (!tally.whole)
        return;
    find_running_time(&tally);
    g_string_append_printf(text, "The %s of %s %u were spent ",
                           pt_text_duration((double)tally.whole).text, own->name, own->tid);
    add_activities(text, &tally);

    bool idle = (double)tally.states[PT_THREAD_RUNNING] <= (1 - IDLE_SHARE) * (double)tally.whole;
    if (!idle || !add_holdup(text, ", while ", profile, filter, tally.whole)) {
        add_leading_function(text, ". The largest part was in ", &tally,
                             largest(&tally, NULL).name);
        if (idle)
            add_busiest(text, ". ", profile, filter, path->thread);
    }
    g_string_append(text, ". There is no critical path, since " PT_WHY_NO_WAKE_UPS ".");
}

char *pt_elapsed_explain(const struct pt_profile *profile, const struct pt_filter *filter)
{
    struct pt_wait_metrics metrics = pt_wait_metrics_find(profile);
    struct pt_filter following = *filter;

    if (metrics.wall == PT_NONE)
        return NULL;
    pt_filter_follow(&following, profile);

    const struct pt_path *path = pt_path_of(profile, &following);
    if (path->thread == PT_NONE)
        return metrics.path == PT_NONE
                   ? NULL
                   : g_strdup("There is no main thread: choose one to see its critical path.");

    GString *text = g_string_new(NULL);
    if (metrics.path != PT_NONE)
        explain_path(text, profile, &following, path);
    else
        explain_own_time(text, profile, filter, path);
    if (!text->len) {
        add_subject(text, profile, path);
        g_string_append(text, " did not live in this stretch of time: choose another thread.");
    }
    return g_string_free(text, false);
}
