#include "src/profile/path_walk.h"

#include "src/base/int_map.h"
#include "src/base/sort.h"

/* A stretch that the path spent in one thread. */
struct turn {
    uint64_t begin; /* exact, to tell which samples lie in it */
    uint64_t end;
    uint64_t running; /* counted in ticks */
    uint32_t thread;
};

/* A thread under all of its names. */
struct life {
    uint64_t first;
    uint64_t last;
    uint32_t last_row;
    uint32_t step;          /* its latest one that the walk has not passed, plus 1 */
    uint64_t latest_step;   /* the time of its very latest */
    uint64_t settled_until; /* if it is a main thread */
    bool is_main;

    uint32_t followed; /* whose path has led here */
    GArray *turns;     /* the latest first; or NULL */
    uint64_t running;
    uint64_t sampled; /* what the samples in its turns weigh */
    uint64_t shared;  /* the part of that which has had its share of the running time */
};

/* A row of PT_LOG_WAITS that is not settled. */
struct wait_step {
    uint64_t time; /* first, for sorting */
    uint64_t value;
    uint64_t length;
    uint32_t thread;
    uint32_t other_thread;
    uint32_t context;
    uint32_t metric;
    enum pt_wait_row_kind kind;
    uint32_t previous; /* of the same life, plus 1 */
};

struct walk {
    const struct pt_profile *profile;
    struct pt_wait_metrics metrics;
    uint32_t followed;
    uint64_t from;
    uint64_t to;
    uint64_t dropped_until; /* earlier steps are gone */
    uint64_t clocks;        /* a bit for each event whose samples stand for time */
    uint32_t *life_ids;     /* by thread */
    struct life *lives;
    GArray *steps;
    GArray *detours; /* the places to come back to, the nearest last */
    GArray *samples; /* on the path */
    struct pt_path path;
};

static struct life *life_of(const struct walk *walk, uint32_t thread)
{
    return &walk->lives[walk->life_ids[thread]];
}

static void join_renamed_threads(struct walk *walk, uint32_t count)
{
    struct pt_int_map first_rows = {0};

    for (uint32_t id = 0; id < count; id++) {
        const struct pt_thread *thread = pt_profile_thread(walk->profile, id);

        walk->life_ids[id] =
            pt_int_map_intern(&first_rows, pt_int_pair(thread->process, thread->tid), id + 1) - 1;
        walk->lives[id] = (struct life){.first = PT_TIME_END, .last_row = id};
    }
    pt_int_map_clear(&first_rows);
}

/* Merged runs may have one each. */
static uint64_t find_clocks(const struct pt_profile *profile)
{
    g_autofree char *list =
        g_strdup_printf(", %s, ", pt_profile_find_fact(profile, PT_TIME_EVENT_FACT));
    uint64_t clocks = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        g_autofree char *item = g_strdup_printf(", %s, ", pt_profile_metric(profile, id)->name);

        clocks |= (uint64_t)(strstr(list, item) != NULL) << id;
    }
    return clocks;
}

/* How much of a stretch lies in the range. */
static uint64_t overlap(const struct walk *walk, uint64_t begin, uint64_t end)
{
    begin = MAX(begin, walk->from);
    end = MIN(end, walk->to);
    return end - MIN(begin, end);
}

/* Adds the part of @piece that lies in the range. */
static void add_piece(struct walk *walk, struct pt_sample piece)
{
    uint64_t length = overlap(walk, piece.time - MIN(piece.length, piece.time), piece.time);

    if (!piece.length && (piece.time < walk->from || piece.time >= walk->to))
        return;
    if (length < piece.length)
        piece.value = (uint64_t)((__uint128_t)piece.value * length / piece.length);
    piece.length = length;
    piece.time = MIN(piece.time, walk->to);
    if (piece.value)
        g_array_append_val(walk->path.pieces, piece);
}

/* --- Reading the logs --- */

static void take_settled(struct walk *walk, const struct pt_sample *row)
{
    struct life *main = row->other_thread ? life_of(walk, row->other_thread - 1) : NULL;

    if (row->length)
        walk->dropped_until = MAX(walk->dropped_until, row->time);
    if (!main)
        return;
    main->is_main = true;
    main->settled_until = MAX(main->settled_until, row->time);
    if (walk->followed == PT_NONE || main == life_of(walk, walk->followed))
        add_piece(walk, *row);
}

static void add_step(struct walk *walk, const struct pt_sample *row, enum pt_wait_row_kind kind)
{
    struct wait_step step = {row->time,         row->value,   row->length, row->thread,
                             row->other_thread, row->context, row->metric, .kind = kind};

    g_array_append_val(walk->steps, step);
}

static void take_waits(void *user, const struct pt_sample *rows, size_t count)
{
    struct walk *walk = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        enum pt_wait_row_kind kind = pt_wait_row_kind(&walk->metrics, row);
        struct life *life = life_of(walk, row->thread);

        if (kind == PT_WAIT_ROW_SETTLED) {
            take_settled(walk, row);
        } else if (row->time + 2 * PT_EXPECTATION_INTERVAL >= walk->from) {
            add_step(walk, row, kind);
            life->latest_step = MAX(life->latest_step, row->time);
        }
    }
}

/* A wait that has not ended has no step yet, but is booked among the samples. */
static bool is_unended_wait(const struct walk *walk, const struct pt_sample *row)
{
    return (row->metric == walk->metrics.off_cpu || row->metric == walk->metrics.run_queue) &&
           row->value == row->length && row->count == 1 &&
           row->time - MIN(row->length, row->time) >= life_of(walk, row->thread)->latest_step;
}

static void take_times(void *user, const struct pt_sample *rows, size_t count)
{
    struct walk *walk = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (row->metric == walk->metrics.wall) {
            struct life *life = life_of(walk, row->thread);

            life->first = MIN(life->first, row->time - MIN(row->length, row->time));
            life->last_row = row->time >= life->last ? row->thread : life->last_row;
            life->last = MAX(life->last, row->time);
        } else if (is_unended_wait(walk, row)) {
            add_step(walk, row, PT_WAIT_ROW_WAIT);
        }
    }
}

static struct wait_step *step_at(const struct walk *walk, uint32_t number)
{
    return number ? &g_array_index(walk->steps, struct wait_step, number - 1) : NULL;
}

static void chain_steps(struct walk *walk)
{
    pt_sort_by_key(walk->steps);
    for (uint32_t number = 1; number <= walk->steps->len; number++) {
        struct wait_step *step = step_at(walk, number);
        struct life *life = life_of(walk, step->thread);

        step->previous = life->step;
        life->step = number;
    }
}

/* --- Walking backwards --- */

/* Each step is passed once, so the walk ends whatever a file says. */
static const struct wait_step *pass_step(const struct walk *walk, struct life *life)
{
    const struct wait_step *step = step_at(walk, life->step);

    life->step = step ? step->previous : 0;
    return step;
}

/* Goes down to the child that a thread still waits for, as far as there is one. */
static uint32_t find_end_of_path(struct walk *walk, uint32_t thread)
{
    for (;;) {
        struct life *life = life_of(walk, thread);
        const struct wait_step *step = step_at(walk, life->step);

        while (step && step->time > life->latest_step)
            step = step_at(walk, step->previous);
        if (!step || step->kind != PT_WAIT_ROW_EXPECTATION)
            return thread;
        life->step = step->previous;
        life->latest_step = 0;
        thread = life_of(walk, step->other_thread - 1)->last_row;
        walk->path.is_provisional = true;
    }
}

struct place {
    uint32_t thread;
    uint64_t time;
    uint64_t counted_from; /* all later time has been charged */
    uint64_t start;        /* where the walk ends */
    uint64_t waited;       /* of the coming turn, what has been charged without a step */
    uint64_t floor;        /* on a detour, steps up to this time are left for later */
};

/* Moves back to @time, and gives how much of the range that has passed. */
static uint64_t count_back(const struct walk *walk, struct place *place, uint64_t time)
{
    uint64_t end = place->counted_from;

    place->counted_from = CLAMP(time, place->start, end);
    return overlap(walk, place->counted_from, end);
}

static void pass_wait(struct walk *walk, struct place *place, const struct wait_step *step,
                      uint32_t followed)
{
    uint64_t end = MIN(place->counted_from, walk->to);
    uint64_t length = count_back(walk, place, step->time - MIN(step->length, step->time));

    add_piece(walk, (struct pt_sample){end, length, length, 1, step->metric, step->thread,
                                       step->context, .other_thread = followed + 1});
}

struct booked_waits {
    struct walk *walk;
    uint32_t followed;
    uint64_t left; /* of the stretch */
};

static void take_booked_waits(void *user, const struct pt_sample *rows, size_t count)
{
    struct booked_waits *booked = user;
    struct walk *walk = booked->walk;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if ((row->metric != walk->metrics.off_cpu && row->metric != walk->metrics.run_queue) ||
            life_of(walk, row->thread) != life_of(walk, booked->followed))
            continue;

        uint64_t length = MIN(row->value, booked->left);
        booked->left -= length;
        add_piece(walk, (struct pt_sample){MAX(row->time, walk->from + length), length, length, 1,
                                           row->metric, row->thread, row->context,
                                           .other_thread = booked->followed + 1});
    }
}

/* Nothing leads to a thread whose birth went unrecorded, or that joined the target. So the path
 * goes on in the followed thread, for which only the samples' log tells whether it ran then. */
static void return_to_followed(struct walk *walk, struct place *place, uint32_t followed)
{
    struct life *life = life_of(walk, followed);
    const struct wait_step *step;

    while ((step = step_at(walk, life->step)) &&
           (step->time > place->time || step->kind == PT_WAIT_ROW_EXPECTATION))
        pass_step(walk, life);

    uint64_t begin = MAX(MAX(step ? step->time : 0, place->start), walk->from);
    uint64_t length = overlap(walk, begin, place->counted_from);
    struct booked_waits booked = {walk, followed, length};

    if (length)
        pt_profile_scan(walk->profile, PT_LOG_SAMPLES, begin, begin + length, take_booked_waits,
                        &booked);
    place->waited = length - booked.left;
}

/* If the wake-up just passed ended an exclusion, the walk is to come back to where that began. */
static void begin_detour(struct walk *walk, struct place *place)
{
    struct life *life = life_of(walk, place->thread);
    const struct wait_step *step = step_at(walk, life->step);

    if (!step || step->kind != PT_WAIT_ROW_EXCLUSION)
        return;
    pass_step(walk, life);

    struct place back = {place->thread, step->time, .start = place->start, .floor = place->floor};
    g_array_append_val(walk->detours, back);
    place->start =
        CLAMP(step->time - MIN(step->value, step->time), place->start, place->counted_from);
    place->floor = MAX(place->floor, step->time);
}

static bool end_detour(struct walk *walk, struct place *place)
{
    if (!walk->detours->len)
        return false;

    struct place back = g_array_index(walk->detours, struct place, walk->detours->len - 1);
    back.counted_from = place->counted_from;
    *place = back;
    g_array_set_size(walk->detours, walk->detours->len - 1);
    return true;
}

static const struct wait_step *next_step(const struct walk *walk, const struct place *place)
{
    struct life *life = life_of(walk, place->thread);
    const struct wait_step *step = step_at(walk, life->step);

    return step && step->time > place->floor && place->counted_from > place->start
               ? pass_step(walk, life)
               : NULL;
}

/* Goes back through the thread's own waits to the wake-up before them, and over to the waker. */
static void pass_turn(struct walk *walk, struct place *place, uint32_t followed)
{
    struct life *life = life_of(walk, place->thread);
    struct turn turn = {.end = place->time, .thread = place->thread};
    bool began_late = life != life_of(walk, followed) &&
                      life->first > MAX(place->start, place->floor) && life->first != PT_TIME_END;
    uint64_t first = began_late ? MIN(life->first, place->time) : place->start;
    struct pt_wake_up wake_up = {first, first, followed, first};
    const struct wait_step *step;

    while ((step = next_step(walk, place))) {
        if (step->time > place->time || step->kind == PT_WAIT_ROW_EXPECTATION ||
            step->kind == PT_WAIT_ROW_EXCLUSION)
            continue;
        if (step->kind == PT_WAIT_ROW_WAKE_UP) {
            wake_up = pt_wake_up_of_row(&(struct pt_sample){step->time, step->value, step->length,
                                                            .other_thread = step->other_thread});
            began_late = false;
            break;
        }
        turn.running += count_back(walk, place, step->time);
        pass_wait(walk, place, step, followed);
    }
    turn.running += count_back(walk, place, wake_up.counted_from);
    turn.running -= MIN(place->waited, turn.running);
    place->waited = 0;
    turn.begin = MAX(wake_up.time, MAX(place->start, place->floor));
    if (step)
        begin_detour(walk, place);
    place->thread = wake_up.waker;
    place->time = wake_up.left_at;
    if (began_late)
        return_to_followed(walk, place, followed);
    if (!turn.running && !overlap(walk, turn.begin, turn.end))
        return;
    life->turns = life->turns ?: g_array_new(false, false, sizeof(turn));
    g_array_append_val(life->turns, turn);
    life->running += turn.running;
    life->followed = followed;
}

static void follow(struct walk *walk, struct life *life)
{
    uint64_t known_from = life->is_main ? life->settled_until : walk->dropped_until;
    uint32_t thread = life->last_row;

    /* Such a row gathers threads that ended long ago. */
    if (!pt_profile_thread(walk->profile, thread)->tid)
        return;
    walk->path.thread = walk->path.threads++ ? walk->path.thread : thread;
    if (walk->metrics.path == PT_NONE)
        return;

    struct place place = {find_end_of_path(walk, thread), life->last, life->last,
                          .start = MAX(life->first, known_from)};
    do {
        while (place.counted_from > place.start)
            pass_turn(walk, &place, thread);
    } while (end_detour(walk, &place));
}

/* --- Giving the running time its stacks --- */

static bool lies_in_turn(const GArray *turns, uint64_t time)
{
    const struct turn *all = (const struct turn *)turns->data;
    guint low = 0;

    for (guint high = turns->len; low < high;) {
        guint middle = low + (high - low) / 2;

        if (all[middle].begin > time)
            low = middle + 1;
        else
            high = middle;
    }
    return low < turns->len && time <= all[low].end;
}

static void take_samples(void *user, const struct pt_sample *rows, size_t count)
{
    struct walk *walk = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        struct life *life = walk->clocks >> row->metric & 1 ? life_of(walk, row->thread) : NULL;

        if (life && life->turns && row->value && lies_in_turn(life->turns, row->time)) {
            g_array_append_vals(walk->samples, row, 1);
            life->sampled += row->value;
        }
    }
}

static uint64_t running_shared(const struct life *life)
{
    return (uint64_t)((__uint128_t)life->running * life->shared / life->sampled);
}

/* Only samples on the path count: what a thread does after it has woken the next is beside it. */
static void share_running_time(struct walk *walk)
{
    pt_profile_scan(walk->profile, PT_LOG_SAMPLES, walk->from, walk->to, take_samples, walk);
    for (guint i = 0; i < walk->samples->len; i++) {
        const struct pt_sample *sample = &g_array_index(walk->samples, struct pt_sample, i);
        struct life *life = life_of(walk, sample->thread);
        uint64_t before = running_shared(life);

        life->shared += sample->value;
        add_piece(walk, (struct pt_sample){sample->time, running_shared(life) - before,
                                           .count = sample->count, .metric = walk->metrics.wall,
                                           .thread = sample->thread, .context = sample->context,
                                           .other_thread = life->followed + 1});
    }
}

static void add_unsampled_turns(struct walk *walk, const struct life *life)
{
    for (guint i = 0; !life->sampled && i < life->turns->len; i++) {
        const struct turn *turn = &g_array_index(life->turns, struct turn, i);

        add_piece(walk,
                  (struct pt_sample){CLAMP(turn->end, walk->from, walk->to - 1), turn->running,
                                     .count = 1, .metric = walk->metrics.wall,
                                     .thread = turn->thread, .other_thread = life->followed + 1});
    }
}

struct pt_path pt_path_walk(const struct pt_profile *profile, uint32_t followed, uint64_t from,
                            uint64_t to)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_THREADS);
    g_autofree uint32_t *life_ids = g_new(uint32_t, count);
    g_autofree struct life *lives = g_new(struct life, count);
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct wait_step));
    g_autoptr(GArray) detours = g_array_new(false, false, sizeof(struct place));
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct pt_sample));
    struct walk walk = {
        profile,
        pt_wait_metrics_find(profile),
        followed,
        from,
        to,
        .clocks = find_clocks(profile),
        .life_ids = life_ids,
        .lives = lives,
        .steps = steps,
        .detours = detours,
        .samples = samples,
        .path = {g_array_new(false, false, sizeof(struct pt_sample)), .thread = PT_NONE}};

    if (from >= to || walk.metrics.wall == PT_NONE)
        return walk.path;
    join_renamed_threads(&walk, count);
    /* The way to the range leads from the very end, so that ranges add up to the whole. */
    pt_profile_scan_since(profile, PT_LOG_WAITS, 0, take_waits, &walk);
    pt_profile_scan(profile, PT_LOG_SAMPLES, from, PT_TIME_END, take_times, &walk);
    chain_steps(&walk);
    for (uint32_t id = 0; id < count; id++) {
        if (followed == PT_NONE ? lives[id].is_main : id == life_ids[followed])
            follow(&walk, &lives[id]);
    }
    if (walk.metrics.path != PT_NONE)
        share_running_time(&walk);
    for (struct life *life = lives; life < lives + count; life++) {
        if (life->turns) {
            add_unsampled_turns(&walk, life);
            g_array_unref(life->turns);
        }
    }
    return walk.path;
}
