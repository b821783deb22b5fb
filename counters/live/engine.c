#include "counters/live/engine.h"

#include <errno.h>
#include <inttypes.h>

#include "counters/live/channels.h"
#include "counters/live/chore.h"
#include "counters/live/explain.h"
#include "counters/live/multiplex.h"
#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/os/cpus.h"
#include "src/os/system.h"

/* A record gets its time a moment before it appears in its ring. */
#define WRITING_TIME (10 * PT_MILLISECOND)

#define POLLS_PER_CPU_COUNT 4

/* The limit falls in many steps, so it is told of at the end, or once it is this low. */
#define LOW_RATE_LIMIT 4000

#define UNKNOWN_RATE 10000 /* assumed for an event with a fixed period */

static struct pt_channel *find_channel(const struct pt_engine *engine, uint32_t number)
{
    for (guint i = 0; i < engine->channels->len; i++)
        if (((struct pt_channel *)engine->channels->pdata[i])->number == number)
            return engine->channels->pdata[i];
    return NULL;
}

/* The time in a lone event's sample includes that of all its copies whose threads have ended. */
static bool reads_others_time(const struct pt_engine *engine, const struct pt_census_thread *thread)
{
    return thread && thread->has_originals && engine->census.last_birth &&
           engine->request.inherits_readings && !pt_channel_reads_group(engine->timekeeper);
}

static uint64_t time_since_last(const struct pt_engine *engine, const struct pt_event *event,
                                const struct pt_census_thread *thread)
{
    const struct pt_sample_event *sample = &event->sample;

    if (engine->busy)
        return pt_busy_time_take(engine->busy, event);
    if (sample->run_time && !reads_others_time(engine, thread))
        return sample->run_time;
    return pt_multiplex_time_for(engine->timekeeper, sample->values[0].value) ?: sample->run_time;
}

/* Only one counter's samples carry run time, or the same time would be seen twice. */
static uint64_t run_time_of(const struct pt_engine *engine, const struct pt_event *event,
                            const struct pt_census_thread *thread)
{
    const struct pt_sample_event *sample = &event->sample;
    const struct pt_channel *keeper = engine->timekeeper;

    if (!keeper || sample->values[0].counter != keeper->number)
        return 0;
    if (pt_channel_is_clock(keeper))
        return sample->run_time;

    uint64_t time = time_since_last(engine, event, thread);
    const struct perf_event_attr *attr = pt_channel_selector(keeper);
    if (!thread || attr->exclude_kernel == attr->exclude_user)
        return time;
    /* The time between two samples includes that at the level which the counter cannot see. */
    double user_share = pt_cpu_meter_user_share(thread->process);
    return (uint64_t)((double)time * (attr->exclude_kernel ? user_share : 1 - user_share));
}

static void warn_of_throttling(struct pt_engine *engine, uint32_t number)
{
    struct pt_channel *channel = find_channel(engine, number);

    if (!channel || channel->warned_of_throttling)
        return;
    channel->warned_of_throttling = true;
    pt_emit_note(&engine->outlet.sink, PT_NOTE_WARNING,
                 "sample less often (-F, -c), or raise kernel.perf_event_max_sample_rate",
                 "the kernel throttled %s, so its figures are too low", channel->counter->name);
}

static void listen_to_taps(void *context, struct pt_event *event, uint32_t serial)
{
    struct pt_engine *engine = context;
    struct pt_census_thread *thread = NULL;
    bool doubled = false;

    if (event->kind == PT_EVENT_LOST)
        engine->has_lost = true;
    else if (event->kind == PT_EVENT_THROTTLE)
        warn_of_throttling(engine, event->counter_time.counter);
    else
        thread = pt_census_observe(&engine->census, event, serial, &doubled);
    /* A birth is recorded by the parent, and does not show what the child inherited. */
    if (thread && event->kind != PT_EVENT_FORK && engine->request.inherit &&
        thread->newest_tap > engine->cover.last_original)
        pt_taps_note_writer(&engine->taps, thread->newest_tap, event->cpu, doubled);
    if (doubled)
        return;

    if (event->kind == PT_EVENT_MAPPING)
        pt_doubt_note_mapping(&engine->doubt, event);
    if (engine->busy && event->kind == PT_EVENT_SWITCH)
        pt_busy_time_switch(engine->busy, event);
    if (event->kind == PT_EVENT_SAMPLE) {
        engine->has_sampled = true;
        event->sample.run_time = event->tid ? run_time_of(engine, event, thread) : 0;
        if (thread) {
            pt_cpu_meter_count_sample(thread, event->sample.run_time);
            pt_stack_top_trim(&thread->stack_top, event);
        }
    } else if (thread && event->kind == PT_EVENT_EXEC) {
        thread->stack_top = (struct pt_stack_top){0};
    } else if (!thread && (event->kind == PT_EVENT_SWITCH || event->kind == PT_EVENT_FORK)) {
        return; /* an idle CPU, or the offspring of a thread that was chosen alone */
    }
    engine->outlet.sink.emit(&engine->outlet.sink, event);
}

static void drain(void *context)
{
    struct pt_engine *engine = context;

    if (engine->taps.open)
        pt_taps_drain(&engine->taps);
}

void pt_engine_init(struct pt_engine *engine, const struct pt_sampler_options *options,
                    int epoll_fd)
{
    *engine = (struct pt_engine){
        .request = {.register_mask = options->register_mask,
                    .stack_size = PT_MAX_STACK_COPY,
                    .whole_machine = options->target == PT_TARGET_MACHINE,
                    .context_switches = options->context_switches},
        .cpus = pt_cpus_online(),
        .taps = {.request = &engine->request,
                 .arrangement = &engine->arrangement,
                 .epoll_fd = epoll_fd,
                 .listen = listen_to_taps,
                 .context = engine,
                 .program = &engine->program,
                 .sink = &engine->outlet.sink},
        .cover = {.census = &engine->census, .taps = &engine->taps},
        .told_stack_size = PT_COMFORTABLE_STACK,
        .highest_rate = pt_system_highest_rate(),
    };
    pt_outlet_init(&engine->outlet);
    pt_doubt_init(&engine->doubt);
    pt_census_init(&engine->census, options->target, &engine->outlet.sink);
    engine->census.drain = drain;
    engine->census.context = engine;
    pt_request_probe_kernel(&engine->request);
    pt_deep_program_init(&engine->program);
}

void pt_engine_deinit(struct pt_engine *engine)
{
    pt_taps_stop(&engine->taps);
    pt_deep_program_deinit(&engine->program);
    pt_busy_time_destroy(engine->busy);
    pt_census_deinit(&engine->census);
    pt_doubt_deinit(&engine->doubt);
    pt_outlet_deinit(&engine->outlet);
    g_array_unref(engine->cpus);
}

static uint64_t rate_of(const struct pt_channel *channel)
{
    if (!channel->period)
        return channel->frequency;
    return pt_channel_is_clock(channel) ? PT_SECOND / channel->period : UNKNOWN_RATE;
}

/* Any other event may come in bursts, faster than the kernel adjusts its period. */
static bool has_steady_rate(const struct pt_channel *channel)
{
    return pt_channel_is_clock(channel) || (channel->counter->tracks_time && !channel->period);
}

static struct pt_demand adopt_channels(struct pt_engine *engine, GPtrArray *channels)
{
    pt_channels_mark_leaders(channels);

    bool machine = engine->request.whole_machine;
    struct pt_demand demand = {
        .cpus = engine->cpus->len,
        .threads = machine ? 1 : engine->census.live_count,
        .events = channels->len + pt_channels_may_multiplex(channels),
        .per_cpu = machine,
        .may_inherit = !machine && engine->census.target != PT_TARGET_THREADS &&
                       pt_channels_can_inherit(channels, &engine->request),
    };

    bool is_steady = true;

    engine->channels = channels;
    engine->timekeeper = pt_channels_find_timekeeper(channels);
    pt_busy_time_destroy(engine->busy);
    engine->busy = machine && engine->request.context_switches ? pt_busy_time_create() : NULL;
    engine->request.data_mappings = false;
    for (guint i = 0; i < channels->len; i++) {
        struct pt_channel *channel = channels->pdata[i];

        channel->counted = pt_count_is_meaningful(&engine->request, channel);
        demand.rate += rate_of(channel);
        is_steady &= pt_channel_is_read(channel) || has_steady_rate(channel);
        /* Were it to follow a thread, it would report no mappings or births on the other kinds of
         * core before Linux 6.2, and Arm's might count on the wrong kind. */
        demand.per_cpu |=
            g_array_index(channel->counter->encodings, struct pt_encoding, 0).cpus != NULL;
        engine->request.data_mappings |= channel->counter->gives_data_address;
    }
    engine->steady_rate = is_steady ? demand.rate : 0;
    if (engine->program.fd >= 0) {
        demand.outputs = PT_DEEP_OUTPUTS;
        /* A deep stack first comes all at once, however low the rate. */
        demand.rate = MAX(demand.rate, PT_DEFAULT_FREQUENCY);
    }
    engine->census.with_data_mappings = engine->request.data_mappings;
    engine->taps.channels = channels;
    engine->taps.cpus = engine->cpus;
    return demand;
}

/* Nothing tells how much of the user's pool is left, so we ask for less until we get it. */
static struct pt_error *open_within_limits(struct pt_engine *engine, struct pt_demand *demand)
{
    for (struct pt_allowance allowance = pt_budget_allowance();;) {
        int tid = 0;

        engine->arrangement = pt_budget_arrange(&allowance, demand);
        if (!engine->arrangement.ring_size)
            return pt_explain_memory();
        if (!engine->arrangement.capacity)
            return pt_explain_descriptors();
        engine->request.inherit = engine->arrangement.inherit;
        engine->request.stack_size = engine->arrangement.stack_size;

        int refusal = pt_taps_start(&engine->taps);
        if (!refusal)
            refusal = pt_cover_attach(&engine->cover, &tid);
        if (!refusal)
            return NULL;
        pt_taps_stop(&engine->taps);
        /* Kernels from before April 2023 keep hardware events out of a thread's software ring. */
        if (refusal == EINVAL && !engine->arrangement.per_cpu)
            demand->per_cpu = true;
        else if (refusal == ENOMEM)
            allowance.memory /= 2;
        else
            return pt_explain_refusal(refusal, &engine->taps.refused_attr,
                                      engine->taps.refused_name, tid);
    }
}

static bool taps_latecomers(const struct pt_engine *engine)
{
    return !engine->census.newcomers_covered && engine->census.target != PT_TARGET_THREADS;
}

static void tell_what_was_given_up(struct pt_engine *engine, const struct pt_demand *demand)
{
    struct pt_sink *sink = &engine->outlet.sink;
    uint32_t stack_size = engine->arrangement.stack_size;

    if (stack_size < engine->told_stack_size && engine->request.register_mask) {
        pt_emit_note(sink, PT_NOTE_WARNING, "sample less often, or " PT_REMEDY_MEMORY,
                     "locked memory is short: stacks deeper than %s are cut",
                     pt_text_bytes(stack_size).text);
        engine->told_stack_size = stack_size;
    }
    if (engine->program.fd >= 0 && !engine->taps.runs_program && engine->request.register_mask &&
        !engine->told_of_program) {
        pt_emit_note(
            sink, PT_NOTE_INFO, PT_REMEDY_DESCRIPTORS,
            "no BPF program runs with the samples: the limits leave no room for its output");
        engine->told_of_program = true;
    }
    if (!taps_latecomers(engine) || engine->told_of_latecomers)
        return;
    engine->told_of_latecomers = true;
    pt_emit_note(sink, PT_NOTE_INFO, demand->may_inherit ? PT_REMEDY_DESCRIPTORS : PT_REMEDY_GROUPS,
                 "new threads are sampled a few milliseconds late, because %s",
                 demand->may_inherit ? "the limits do not allow inherited events"
                                     : "this kernel cannot pass a group with :S on to them");
}

static void emit_stale_mappings(struct pt_census *census)
{
    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];
        const struct pt_census_thread *first = pt_census_first(process);

        if (process->maps_stale && !process->gone && first && !first->awaits_exec) {
            pt_census_emit_mappings(census, process);
            census->drain(census->context);
        }
    }
}

static uint64_t read_run_time(struct pt_engine *engine)
{
    if (engine->request.whole_machine)
        return 0; /* there an event's time is the CPU's */
    return pt_taps_tally(&engine->taps, engine->channels->pdata[0]).enabled;
}

static bool has_ended_process(const struct pt_census *census)
{
    for (guint i = 0; i < census->processes->len; i++)
        if (!((const struct pt_census_process *)census->processes->pdata[i])->live_count)
            return true;
    return false;
}

static void measure_cpu_time(struct pt_engine *engine, bool covered)
{
    struct pt_census *census = &engine->census;
    uint64_t run_time = has_ended_process(census) ? read_run_time(engine) : 0;

    pt_cpu_meter_poll(&engine->meter, covered);
    pt_cpu_meter_make_up(&engine->meter, run_time);
    pt_multiplex_report_software(engine->channels, engine->meter.used, &engine->outlet.sink);
    engine->uncounted.cpu_time += engine->meter.used;
    engine->uncounted.has_holes |=
        taps_latecomers(engine) || census->uncovered_count || engine->cover.told_of_refusal;
}

/* The counters' last values are known only once they have stopped. */
static void close_counters(struct pt_engine *engine)
{
    pt_count_report(&engine->taps, &engine->uncounted, &engine->outlet.sink);
    pt_taps_stop(&engine->taps);
}

struct pt_error *pt_engine_open(struct pt_engine *engine, GPtrArray *channels)
{
    if (engine->taps.open) {
        measure_cpu_time(engine, engine->census.newcomers_covered);
        pt_taps_pause(&engine->taps);
        close_counters(engine);
        engine->uncounted.has_holes = true;
    }

    struct pt_demand demand = adopt_channels(engine, channels);
    struct pt_error *error = open_within_limits(engine, &demand);
    if (error)
        return error;
    if (!engine->started_at) {
        pt_cpu_meter_start(&engine->meter, &engine->census);
        engine->started_at = engine->uncounted.since = pt_now();
        engine->next_poll = engine->started_at + PT_FIRST_POLL;
    }
    pt_cpu_meter_align(&engine->meter, read_run_time(engine));
    engine->next_measurement = 0;
    engine->nap = pt_nap_begin(engine->arrangement.ring_size,
                               engine->steady_rate * engine->request.stack_size, pt_now());
    emit_stale_mappings(&engine->census);
    tell_what_was_given_up(engine, &demand);
    return NULL;
}

static bool is_deserted(const struct pt_engine *engine)
{
    return !engine->census.live_count && !engine->request.whole_machine;
}

int pt_engine_patience(const struct pt_engine *engine)
{
    uint64_t now = pt_now();
    uint64_t wait = 100 * PT_MILLISECOND;

    if (!engine->has_sampled && now < engine->started_at + PT_SECOND)
        wait = 20 * PT_MILLISECOND;
    /* The record of a birth wakes nobody, and births come in bursts. */
    if (taps_latecomers(engine)) {
        uint64_t quiet = now - MIN(MAX(engine->census.last_birth, engine->started_at), now);

        wait = (quiet < 200 * PT_MILLISECOND ? 1 : 10) * PT_MILLISECOND;
    }
    if (is_deserted(engine) || engine->next_poll <= now)
        return 0;
    return (int)((MIN(wait, engine->next_poll - now) + PT_MILLISECOND - 1) / PT_MILLISECOND);
}

int pt_engine_nap(struct pt_engine *engine)
{
    size_t fullest = engine->taps.fullest;

    engine->taps.fullest = 0;
    return pt_nap_length(&engine->nap, fullest, pt_now());
}

/* The kernel lowers it when the PMU's interrupts take long, and never raises it again. */
static void watch_rate_limit(struct pt_engine *engine)
{
    uint64_t before = engine->highest_rate;
    uint64_t now = pt_system_highest_rate();

    if (now >= before)
        return;
    engine->highest_rate = 0;

    g_autofree char *remedy =
        g_strdup_printf("sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64, before);
    pt_emit_note(&engine->outlet.sink, PT_NOTE_INFO, remedy,
                 "the kernel has lowered the whole machine's highest sample rate from %" PRIu64
                 " to %" PRIu64 " a second, because the counters' interrupts took long",
                 before, now);
}

static void measure_counters(struct pt_engine *engine)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t pause = pt_multiplex_measure(&engine->taps, &engine->outlet.sink);
    bool young = pt_now() < engine->started_at + PT_SECOND;

    pt_multiplex_judge_silence(engine->channels, false, &engine->outlet.sink);
    engine->next_measurement = !pause && young ? 0 : pt_chore_next_turn(cpu_before, pause);
}

/* Any record may have been among the lost ones. Mappings have their own test: see doubt.h. */
static void distrust_records(struct pt_census *census)
{
    census->needs_search = true;
    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];

        for (struct pt_census_thread *thread = pt_census_first(process); thread;
             thread = pt_census_next(thread)) {
            if (thread->exited)
                continue;
            thread->name_hash = 0;
            thread->stack_top = (struct pt_stack_top){0};
            thread->state = PT_THREAD_UNKNOWN;
            thread->heat = MAX(thread->heat, 1);
        }
    }
}

static void reread_mappings(struct pt_engine *engine)
{
    if (!engine->taps.may_lack_mapping)
        return;
    engine->taps.may_lack_mapping = false;
    pt_doubt_resolve(&engine->doubt, &engine->census, engine->outlet.horizon);
}

static void poll_target(struct pt_engine *engine)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct pt_census *census = &engine->census;
    /* A thread whose birth straddled the attach may have neither events nor a record. */
    bool first = engine->polls++ == 0;

    if (engine->has_lost || engine->taps.may_lack_mapping)
        distrust_records(census);
    engine->has_lost = false;
    if (first || census->needs_search || taps_latecomers(engine) || engine->cover.told_of_refusal)
        pt_census_search_processes(census);
    reread_mappings(engine);
    measure_cpu_time(engine,
                     census->newcomers_covered && (!first || engine->request.whole_machine));
    pt_cover_update(&engine->cover, true);
    emit_stale_mappings(census);
    pt_census_sweep(census);
    if (engine->highest_rate > 0 && pt_system_highest_rate() < LOW_RATE_LIMIT)
        watch_rate_limit(engine);
    engine->next_poll =
        first ? pt_now() + 2 * PT_FIRST_POLL : pt_chore_next_turn(cpu_before, PT_POLL_INTERVAL);
}

/* Comes right after a poll, whose CPU time it is held against. */
static void read_counters(struct pt_engine *engine)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);

    pt_count_report(&engine->taps, &engine->uncounted, &engine->outlet.sink);
    engine->next_count = pt_chore_next_turn(cpu_before, 0);
}

static struct pt_error *follow_hotplug(struct pt_engine *engine)
{
    g_autoptr(GArray) online = pt_cpus_online();

    if (!engine->arrangement.per_cpu ||
        (online->len == engine->cpus->len &&
         !memcmp(online->data, engine->cpus->data, online->len * sizeof(uint32_t))))
        return NULL;
    g_array_unref(engine->cpus);
    engine->cpus = g_steal_pointer(&online);
    return pt_engine_open(engine, engine->channels);
}

struct pt_error *pt_engine_advance(struct pt_engine *engine)
{
    uint64_t now = pt_now();

    if (now >= engine->next_measurement)
        measure_counters(engine);
    pt_taps_drain(&engine->taps);
    pt_cover_update(&engine->cover, false);
    if (pt_channels_lower_precision(engine->channels, &engine->outlet.sink))
        return pt_engine_open(engine, engine->channels);

    /* Only a poll can tell an exit from an exec that raised privileges. */
    bool seemed_deserted = is_deserted(engine);
    if (engine->has_lost || engine->taps.may_lack_mapping)
        engine->next_poll = MIN(engine->next_poll, engine->meter.polled_at + PT_POLL_INTERVAL);
    bool polling = now >= engine->next_poll || seemed_deserted;
    if (polling) {
        poll_target(engine);
        if (now >= engine->next_count)
            read_counters(engine);
        pt_census_notice_zombies(&engine->census);
    }
    engine->ended = seemed_deserted && is_deserted(engine);
    /* See doubt.h. A poll has answered for all that came before it. */
    if (polling || !engine->taps.may_lack_mapping)
        engine->outlet.horizon = MAX(engine->outlet.horizon, now - WRITING_TIME);
    pt_doubt_pass(&engine->doubt, engine->outlet.horizon);
    pt_decoder_settle(engine->taps.decoder, engine->outlet.horizon);
    return polling && engine->polls % POLLS_PER_CPU_COUNT == 0 ? follow_hotplug(engine) : NULL;
}

void pt_engine_finish(struct pt_engine *engine)
{
    if (!engine->taps.open)
        return;
    pt_multiplex_measure(&engine->taps, &engine->outlet.sink);
    watch_rate_limit(engine);
    pt_multiplex_judge_silence(engine->channels, true, &engine->outlet.sink);
    pt_taps_pause(&engine->taps);
    reread_mappings(engine);
    measure_cpu_time(engine, true);
    close_counters(engine);
}
