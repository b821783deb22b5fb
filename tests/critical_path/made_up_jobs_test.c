/* The critical path of made-up jobs, whose answers are known exactly. */
#include "src/profile/bounds.h"
#include "src/profile/critical_path.h"
#include "src/profile/elapsed.h"
#include "src/profile/waiting.h"
#include "src/store/recording.h"
#include "tests/pipeline/script.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define START (2 * PT_SECOND)
#define MS(count) ((uint64_t)((count)*1000) * PT_MICROSECOND)
#define CODE 0x1000
#define OUTSIDER 999

/* Each is a process, and PID is the main one. */
enum {
    FIRST = 20,
    SECOND,
    BUSY
};

/* Places in the code. */
enum {
    ON_PATH = 1,
    BESIDE
};

static void at(struct script *script, uint64_t time, uint32_t pid, struct pt_event event)
{
    script->time = START + time - PT_MICROSECOND;
    put(script, pid, pid, event);
}

static void switch_in(struct script *script, uint64_t time, uint32_t pid)
{
    at(script, time, pid, (struct pt_event){.kind = PT_EVENT_SWITCH});
}

static void block(struct script *script, uint64_t time, uint32_t pid)
{
    at(script, time, pid, (struct pt_event){.kind = PT_EVENT_SWITCH, .context_switch.out = true});
}

static void wake(struct script *script, uint64_t time, uint32_t pid, uint32_t waker)
{
    at(script, time, pid, (struct pt_event){.kind = PT_EVENT_WAKE, .wake = {waker, waker}});
}

static void resume(struct script *script, uint64_t time, uint32_t pid, uint32_t waker)
{
    wake(script, time, pid, waker);
    switch_in(script, time, pid);
}

static void spawn(struct script *script, uint64_t time, uint32_t pid, uint32_t parent,
                  const char *program)
{
    at(script, time, pid, (struct pt_event){.kind = PT_EVENT_FORK, .fork = {parent, parent}});
    switch_in(script, time, pid);
    at(script, time, pid, (struct pt_event){.kind = PT_EVENT_NAME, .name = program});
}

static void quit(struct script *script, uint64_t time, uint32_t pid)
{
    at(script, time, pid, (struct pt_event){.kind = PT_EVENT_EXIT});
}

static void sample(struct script *script, uint64_t time, uint32_t pid, uint64_t place)
{
    static const struct pt_counter_value value = {.value = PT_MILLISECOND};

    at(script, time, pid,
       (struct pt_event){.kind = PT_EVENT_SAMPLE,
                         .sample = {&value, 1, .ip = CODE + place, .run_time = PT_MILLISECOND}});
}

static void work(struct script *script, int from_ms, int to_ms, uint32_t pid, uint64_t place)
{
    for (int ms = from_ms; ms < to_ms; ms++)
        sample(script, MS(ms + 0.5), pid, place);
}

static struct script *begin_job(bool sees_wake_ups)
{
    struct script *script = begin();

    script->main_thread = PID;
    put(script, PID, PID,
        (struct pt_event){.kind = PT_EVENT_MAPPING,
                          .mapping = {CODE, 0x1000, .path = "//anon", .executable = true}});
    if (sees_wake_ups)
        put(script, 0, 0, (struct pt_event){.kind = PT_EVENT_FACT, .fact = {"wake-ups", "seen"}});
    at(script, 0, 0, (struct pt_event){.kind = PT_EVENT_SCHEDULING});
    switch_in(script, 0, PID);
    return script;
}

struct sum {
    const struct pt_profile *profile;
    const char *thread;
    uint64_t place;
    uint64_t time;
};

static void add_up(void *user, const struct pt_sample *rows, size_t count)
{
    struct sum *sum = user;
    const struct pt_profile *profile = sum->profile;
    uint32_t metric = pt_profile_find_metric(profile, PT_CRITICAL_PATH_METRIC);

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        uint32_t location = pt_profile_context(profile, row->context)->location;

        if (row->metric == metric &&
            (!sum->thread ||
             g_str_equal(pt_profile_thread(profile, row->thread)->name, sum->thread)) &&
            (!sum->place || pt_profile_location(profile, location)->address == CODE + sum->place))
            sum->time += row->value;
    }
}

/* In milliseconds. NULL and 0 stand for any thread and place. */
static double path_in(const struct pt_profile *profile, struct pt_filter filter, const char *thread,
                      uint64_t place)
{
    struct sum sum = {profile, thread, .place = place};

    pt_filter_scan(&filter, profile, PT_LOG_SAMPLES, add_up, &sum);
    return (double)sum.time / PT_MILLISECOND;
}

static const char *parts_of(const struct pt_profile *profile, struct pt_filter filter)
{
    return text("app %g first %g second %g busy %g", path_in(profile, filter, "app", 0),
                path_in(profile, filter, "first", 0), path_in(profile, filter, "second", 0),
                path_in(profile, filter, "busy", 0));
}

static const char *answer(const struct pt_profile *profile, struct pt_filter filter)
{
    return check_defer(g_free, pt_elapsed_explain(profile, &filter));
}

/* The first child hands over to the second, and then works on for nobody. */
static struct script *relay(bool sees_wake_ups)
{
    struct script *script = begin_job(sees_wake_ups);

    work(script, 0, 10, PID, ON_PATH);
    spawn(script, MS(10), SECOND, PID, "second");
    spawn(script, MS(10), FIRST, PID, "first");
    spawn(script, MS(10), BUSY, PID, "busy");
    block(script, MS(10), PID);
    work(script, 10, 15, SECOND, BESIDE);
    block(script, MS(15), SECOND);
    work(script, 10, 99, BUSY, BESIDE);
    work(script, 10, 40, FIRST, ON_PATH);
    wake(script, MS(40), SECOND, sees_wake_ups ? FIRST : 0);
    work(script, 40, 90, FIRST, BESIDE);
    quit(script, MS(90), FIRST);
    switch_in(script, MS(45), SECOND);
    work(script, 45, 70, SECOND, ON_PATH);
    block(script, MS(70), SECOND);
    resume(script, MS(80), SECOND, 0);
    block(script, MS(80), SECOND);
    resume(script, MS(90), SECOND, OUTSIDER);
    quit(script, MS(94), SECOND);
    resume(script, MS(95), PID, sees_wake_ups ? SECOND : 0);
    quit(script, MS(99), BUSY);
    work(script, 95, 100, PID, ON_PATH);
    quit(script, MS(100), PID);
    return script;
}

static struct pt_profile *load(const char *const *paths)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    for (; *paths; paths++)
        REQUIRE_OK(pt_recording_load(profile, *paths));
    return profile;
}

TEST(the_path_leads_through_forks_wake_ups_and_exits)
{
    struct pt_profile *live = play(relay(true));

    REQUIRE_OK(pt_recording_save(live, scratch("relay.prof")));

    const struct pt_profile *const profiles[] = {live, load(ARGV(scratch("relay.prof")))};
    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        CHECK_TEXT(parts_of(profiles[i], PT_FILTER_ALL), "app 15 first 30 second 55 busy 0");
        CHECK_NEAR(path_in(profiles[i], PT_FILTER_ALL, NULL, ON_PATH), 75, 0);
        CHECK_NEAR(path_in(profiles[i], PT_FILTER_ALL, NULL, BESIDE), 0, 0);
    }
    CHECK_CONTAINS(answer(live, PT_FILTER_ALL),
                   "The 100ms of app 10 were spent 75% running code, 20% in other waits and 5% "
                   "waiting for a CPU. 55% of that was in second, above all in ");
}

TEST(merged_runs_add_their_paths)
{
    REQUIRE_OK(pt_recording_save(play(relay(true)), scratch("relay.prof")));
    CHECK_TEXT(parts_of(load(ARGV(scratch("relay.prof"), scratch("relay.prof"))), PT_FILTER_ALL),
               "app 30 first 60 second 110 busy 0");
}

TEST(a_range_takes_its_part_of_the_whole_path)
{
    const struct pt_profile *profile = play(relay(true));
    struct pt_filter filter = PT_FILTER_ALL;

    filter.from = START + MS(20);
    filter.to = START + MS(75);
    CHECK_TEXT(parts_of(profile, filter), "app 0 first 20 second 35 busy 0");
    filter.from = START + MS(72);
    CHECK_TEXT(parts_of(profile, filter), "app 0 first 0 second 3 busy 0");
}

TEST(a_chosen_thread_is_followed_for_its_own_life)
{
    const struct pt_profile *profile = play(relay(true));
    struct pt_filter filter = PT_FILTER_ALL;

    filter.thread_name = "second";
    CHECK_TEXT(parts_of(profile, filter), "app 0 first 0 second 55 busy 0");
    CHECK_CONTAINS(answer(profile, filter), "The 84.0ms of second 21 ");
    pt_filter_follow(&filter, profile);
    CHECK_TEXT(parts_of(profile, filter), "app 0 first 30 second 54 busy 0");
}

TEST(without_wake_ups_nothing_is_guessed)
{
    const struct pt_profile *profile = play(relay(false));

    CHECK_EQUAL(pt_profile_find_metric(profile, PT_CRITICAL_PATH_METRIC), PT_NONE);
    CHECK_CONTAINS(answer(profile, PT_FILTER_ALL),
                   "The 100ms of app 10 were spent 85% in other waits and 15% running code");
    CHECK_CONTAINS(answer(profile, PT_FILTER_ALL), "wake-ups cannot be seen");
}

TEST(a_wait_that_has_not_ended_stays_with_the_waiter)
{
    struct script *script = begin_job(true);

    spawn(script, MS(10), BUSY, PID, "busy");
    block(script, MS(20), PID);
    work(script, 10, 100, BUSY, BESIDE);
    quit(script, MS(100), BUSY);

    const struct pt_profile *profile = play(script);
    CHECK_TEXT(parts_of(profile, PT_FILTER_ALL), "app 100 first 0 second 0 busy 0");
    CHECK_CONTAINS(answer(profile, PT_FILTER_ALL), "80% in other waits and 20% running code");

    struct pt_filter late = PT_FILTER_ALL;
    late.from = START + MS(50);
    CHECK_CONTAINS(answer(profile, late), "100% in other waits. The busiest thread was busy 22:");
}

TEST(a_thread_without_a_birth_takes_no_time_from_before_its_life)
{
    struct script *script = begin_job(true);

    spawn(script, MS(0), FIRST, PID, "first");
    block(script, MS(0), PID);
    quit(script, MS(20), FIRST);
    resume(script, MS(20), PID, FIRST);
    work(script, 20, 30, PID, ON_PATH);
    block(script, MS(30), PID);
    at(script, MS(90), SECOND, (struct pt_event){.kind = PT_EVENT_NAME, .name = "second"});
    switch_in(script, MS(90), SECOND);
    work(script, 90, 95, SECOND, BESIDE);
    quit(script, MS(95), SECOND);
    resume(script, MS(95), PID, SECOND);
    quit(script, MS(100), PID);

    const struct pt_profile *profile = play(script);
    struct pt_filter filter = PT_FILTER_ALL;
    CHECK_TEXT(parts_of(profile, filter), "app 75 first 20 second 5 busy 0");
    CHECK_CONTAINS(answer(profile, filter), "60% in other waits and 40% running code");
    filter.from = START + MS(50);
    filter.to = START + MS(92);
    CHECK_TEXT(parts_of(profile, filter), "app 40 first 0 second 2 busy 0");
}

#define ROUNDS 40000
#define ROUND 41 /* microseconds */
#define SAMPLE_PERIOD 97

static void spend(struct script *script, uint64_t from, uint64_t length, uint32_t pid,
                  uint64_t place)
{
    uint64_t time = from + (SAMPLE_PERIOD - from % SAMPLE_PERIOD) % SAMPLE_PERIOD;

    if (time < from + length)
        sample(script, time * PT_MICROSECOND + 500, pid, place);
}

static void *start_agent(struct pt_agent_host *host)
{
    return host;
}

/* Only blocks that begin in the first tenth of a millisecond are for a lock. */
static void explain_block(void *self, struct pt_agent_thread *thread,
                          enum pt_agent_thread_event event, uint64_t time)
{
    struct pt_agent_host *host = self;

    host->set_pausing_thread(host, thread->process, "busy");
    if (event == PT_AGENT_BLOCKED && time % PT_MILLISECOND < MS(0.1))
        host->explain_wait(host, thread, &(struct pt_agent_wait){.state = PT_AGENT_ON_LOCK});
}

static struct script *begin_job_with_locks(void)
{
    static const struct pt_agent agent = {PT_AGENT_VERSION, "locks", start_agent,
                                          .thread_event = explain_block};
    struct script *script = begin_job(true);

    script->agent = &agent;
    return script;
}

static int compare_times(const void *left, const void *right)
{
    const struct pt_event *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

static struct pt_profile *play_in_order(struct script *script)
{
    g_array_sort(script->events, compare_times);
    return play(script);
}

/* The child sleeps, works from 70 to 90, and keeps the main thread out from @out_at until then. */
static struct pt_profile *interruption(uint32_t child, const char *name, double out_at)
{
    struct script *script = begin_job_with_locks();

    spawn(script, 0, child, PID, name);
    block(script, MS(0.25), child);
    resume(script, MS(70), child, 0);
    work(script, 70, 80, child, BESIDE);
    work(script, 0, 80, PID, ON_PATH);
    block(script, MS(out_at), PID);
    work(script, 81, 90, child, ON_PATH);
    resume(script, MS(90), PID, child);
    quit(script, MS(95), child);
    quit(script, MS(100), PID);
    return play_in_order(script);
}

TEST(a_lock_or_a_pause_leads_to_the_waker_only_for_the_wait)
{
    struct pt_profile *locked = interruption(FIRST, "first", 80);

    REQUIRE_OK(pt_recording_save(locked, scratch("locked.prof")));
    CHECK_TEXT(parts_of(locked, PT_FILTER_ALL), "app 90 first 10 second 0 busy 0");
    CHECK_TEXT(parts_of(load(ARGV(scratch("locked.prof"))), PT_FILTER_ALL),
               "app 90 first 10 second 0 busy 0");
    CHECK_NEAR(path_in(locked, PT_FILTER_ALL, NULL, BESIDE), 0, 0);
    CHECK_TEXT(parts_of(interruption(BUSY, "busy", 80.5), PT_FILTER_ALL),
               "app 90.5 first 0 second 0 busy 9.5");
    /* Any other wait is for what the waker has made, and so for its sleep too. */
    CHECK_TEXT(parts_of(interruption(FIRST, "first", 80.5), PT_FILTER_ALL),
               "app 10 first 90 second 0 busy 0");
}

TEST(a_holder_that_has_itself_waited_for_the_lock_does_not_lead_into_its_sleep)
{
    struct script *script = begin_job_with_locks();

    spawn(script, 0, FIRST, PID, "first");
    block(script, MS(0.25), FIRST);
    resume(script, MS(70), FIRST, 0);
    for (int ms = 72; ms < 88; ms += 4) {
        block(script, MS(ms), FIRST);
        resume(script, MS(ms + 1), FIRST, PID);
        block(script, MS(ms + 2), PID);
        resume(script, MS(ms + 3), PID, FIRST);
    }
    quit(script, MS(95), FIRST);
    quit(script, MS(100), PID);
    CHECK_TEXT(parts_of(play(script), PT_FILTER_ALL), "app 96 first 4 second 0 busy 0");
}

TEST(a_holder_that_is_born_just_before_the_wait_hides_no_earlier_wake_up)
{
    struct script *script = begin_job_with_locks();

    spawn(script, 0, SECOND, PID, "second");
    block(script, MS(0.25), PID);
    spawn(script, MS(50.01), FIRST, SECOND, "first");
    resume(script, MS(50.02), PID, SECOND);
    block(script, MS(50.05), PID);
    quit(script, MS(55), SECOND);
    resume(script, MS(60), PID, FIRST);
    quit(script, MS(65), FIRST);
    quit(script, MS(100), PID);
    CHECK_TEXT(parts_of(play(script), PT_FILTER_ALL), "app 40 first 10 second 50 busy 0");
}

/* Each holds the lock for 10 ms, and is back for it after 9. Faster work outside gains nothing. */
TEST(a_convoy_is_followed_from_holder_to_holder)
{
    struct script *script = begin_job_with_locks();

    spawn(script, 0, FIRST, PID, "first");
    for (int ms = 0; ms < 1000; ms += 10) {
        uint32_t holder = ms % 20 ? FIRST : PID, other = ms % 20 ? PID : FIRST;

        work(script, ms, ms + 10, holder, ON_PATH);
        work(script, ms, ms + 9, other, BESIDE);
        block(script, MS(ms + 9), other);
        resume(script, MS(ms + 10), other, holder);
    }
    quit(script, MS(1000), FIRST);
    quit(script, MS(1000), PID);
    /* It takes each thread one wait to become part of a convoy. */
    CHECK_NEAR(path_in(play_in_order(script), PT_FILTER_ALL, NULL, BESIDE), 0, 10);
}

/* Three threads pass a token round. Of each 41 microseconds they hold it for 4, 11 and 26, and the
 * first works on for 20 after it has passed it on. */
static struct script *storm(void)
{
    struct script *script = begin_job(true);

    spawn(script, 0, FIRST, PID, "first");
    spawn(script, 0, SECOND, PID, "second");
    block(script, 0, FIRST);
    block(script, 0, SECOND);
    for (uint64_t time = 0; time < (uint64_t)ROUNDS * ROUND; time += ROUND) {
        spend(script, time + 1, 3, PID, ON_PATH);
        resume(script, (time + 4) * PT_MICROSECOND, FIRST, PID);
        block(script, (time + 4) * PT_MICROSECOND, PID);
        spend(script, time + 5, 10, FIRST, ON_PATH);
        resume(script, (time + 15) * PT_MICROSECOND, SECOND, FIRST);
        spend(script, time + 16, 19, FIRST, BESIDE);
        block(script, (time + 35) * PT_MICROSECOND, FIRST);
        spend(script, time + 16, 25, SECOND, ON_PATH);
        resume(script, (time + ROUND) * PT_MICROSECOND, PID, SECOND);
        block(script, (time + ROUND) * PT_MICROSECOND, SECOND);
    }
    quit(script, (uint64_t)ROUNDS * ROUND * PT_MICROSECOND, PID);
    return script;
}

static void check_storm(const struct pt_profile *profile)
{
    double whole = ROUNDS * ROUND / 1000.0;

    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, NULL, 0), whole, 0.01);
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, "app", ON_PATH) / whole, 4.0 / ROUND, 0.02);
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, "first", ON_PATH) / whole, 11.0 / ROUND, 0.02);
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, "second", ON_PATH) / whole, 26.0 / ROUND, 0.02);
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, NULL, BESIDE), 0, 0);
}

static void count_rows(void *total, const struct pt_sample *rows, size_t count)
{
    *(size_t *)total += count;
}

static size_t waits_kept(const struct pt_profile *profile)
{
    size_t count = 0;

    pt_profile_scan_since(profile, PT_LOG_WAITS, 0, count_rows, &count);
    return count;
}

TEST(a_storm_of_wake_ups_is_thinned_out_without_bias)
{
    const struct pt_profile *profile = play(storm());
    size_t samples = (size_t)ROUNDS * (3 + 10 + 19 + 25) / SAMPLE_PERIOD;

    check_storm(profile);
    CHECK_THAT(waits_kept(profile) < samples + 10000, "%zu rows", waits_kept(profile));
}

TEST(the_path_outlasts_the_folding_of_old_rows)
{
    struct pt_profile *profile = play(storm());
    struct pt_wait_metrics metrics = pt_wait_metrics_find(profile);
    struct pt_sample filler = {START, .count = 1, .metric = metrics.off_cpu};

    for (enum pt_log log = PT_LOG_SAMPLES; log <= PT_LOG_WAITS; log += PT_LOG_WAITS) {
        for (int i = 0; i < 1 << 17; i++)
            pt_profile_append(profile, log, &filler);
        pt_profile_fold(profile, log, PT_TIME_END, UINT64_MAX, 0);
        check_storm(profile);
    }
    CHECK_THAT(waits_kept(profile) < 100, "%zu rows", waits_kept(profile));
    REQUIRE_OK(pt_recording_save(profile, scratch("folded.prof")));
    check_storm(load(ARGV(scratch("folded.prof"))));
}

TEST(the_path_outlasts_the_gathering_of_ended_threads)
{
    struct script *script = begin_job(true);
    struct pt_bounds bounds = PT_LIVE_BOUNDS;

    /* Each child lasts long enough for those before it to be forgotten first. */
    for (uint32_t child = 0; child < 8; child++) {
        uint64_t start = child * MS(3000);

        spawn(script, start, FIRST + child, PID, "first");
        block(script, start, PID);
        sample(script, start + MS(1), FIRST + child, ON_PATH);
        quit(script, start + MS(2000), FIRST + child);
        resume(script, start + MS(2000), PID, FIRST + child);
    }
    quit(script, 8 * MS(3000), PID);

    struct pt_profile *profile = play(script);
    bounds.ended_threads = 8;
    pt_profile_set_bounds(profile, &bounds);
    g_free(pt_profile_compact(profile));
    CHECK(path_in(profile, PT_FILTER_ALL, "[ended threads]", 0) >= 8000);
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, NULL, ON_PATH), 16000, 0);
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, "app", 0), 8000, 0);
}

TEST(wake_ups_in_a_circle_end_the_walk)
{
    struct pt_profile *profile = play(relay(true));
    struct pt_wait_metrics metrics = pt_wait_metrics_find(profile);

    for (uint32_t thread = 0; thread < 2; thread++) {
        uint64_t time = START + MS(100);
        struct pt_sample rows[] = {
            pt_row_of_wake_up(&metrics, &(struct pt_wake_up){time, time, !thread, time}),
            pt_row_of_expectation(&metrics, PT_CONTEXT_TRUNCATED, time, !thread)};

        for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
            rows[i].thread = thread;
            pt_profile_append(profile, PT_LOG_WAITS, &rows[i]);
        }
    }
    CHECK_NEAR(path_in(profile, PT_FILTER_ALL, NULL, 0), 100, 0);
}

TEST(without_wake_ups_a_launcher_points_to_the_work)
{
    struct script *script = begin_job(false);

    spawn(script, MS(2), BUSY, PID, "busy");
    block(script, MS(4), PID);
    work(script, 10, 100, BUSY, BESIDE);
    quit(script, MS(100), BUSY);
    switch_in(script, MS(100), PID);
    CHECK_CONTAINS(answer(play(script), PT_FILTER_ALL),
                   ". The busiest thread was busy 22. There is no critical path");
}
