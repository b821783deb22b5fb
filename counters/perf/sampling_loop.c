#include "counters/perf/sampling_loop.h"

#include <errno.h>
#include <inttypes.h>

#include "counters/perf/multiplex.h"
#include "counters/perf/open_errors.h"
#include "counters/perf/record_listener.h"
#include "counters/threads/poll_interval.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/base/text.h"
#include "src/os/cpus.h"
#include "src/os/system.h"

/* A record gets its time a moment before it appears in its ring. */
#define WRITING_TIME (10 * PT_MILLISECOND)

#define POLLS_PER_CPU_COUNT 4

/* The limit falls in many steps, so it is told of at the end, or once it is this low. */
#define LOW_RATE_LIMIT 4000

#define UNKNOWN_RATE 10000 /* assumed for an event with a fixed period */

void pt_sampling_loop_drain(struct pt_sampling_loop *loop)
{
    if (!loop->events.open)
        return;
    pt_perf_events_drain(&loop->events);
    if (loop->events.filter && pt_sample_filter_was_skipped(loop->events.filter))
        loop->events.may_lack_mapping = true;
    pt_switches_drain(&loop->switches);
    loop->has_lost |= loop->switches.has_lost;
    loop->switches.has_lost = false;
}

static void drain(void *loop)
{
    pt_sampling_loop_drain(loop);
}

void pt_sampling_loop_init(struct pt_sampling_loop *loop, const struct pt_sampler_options *options,
                           int epoll_fd)
{
    *loop = (struct pt_sampling_loop){
        .request = {.register_mask = options->register_mask,
                    .stack_size = PT_MAX_STACK_COPY,
                    .whole_machine = options->target == PT_TARGET_MACHINE ||
                                     options->target == PT_TARGET_CGROUP},
        .data = options->data,
        .tells_switches = options->context_switches,
        .cpus = pt_cpus_online(),
        .lost_mappings = pt_lost_mappings_create(),
        .events = {.request = &loop->request,
                   .arrangement = &loop->arrangement,
                   .epoll_fd = epoll_fd,
                   .listen = pt_listen_to_records,
                   .context = loop,
                   .program = &loop->program,
                   .sink = &loop->output.sink},
        .selection = {.thread_list = &loop->thread_list, .events = &loop->events},
        .cpu_wide = {options->cpu_wide, &loop->thread_list, &loop->events},
        .told_stack_size = PT_COMFORTABLE_STACK,
        .highest_rate = pt_system_highest_rate(),
    };
    pt_source_output_init(&loop->output);
    pt_thread_list_init(&loop->thread_list, options->target, &loop->output.sink);
    loop->thread_list.drain = drain;
    loop->thread_list.context = loop;
    pt_request_probe_kernel(&loop->request);
    pt_overflow_program_init(&loop->program);
    loop->request.context_switches =
        loop->tells_switches && pt_switches_init(&loop->switches, &loop->thread_list, epoll_fd);
}

void pt_sampling_loop_deinit(struct pt_sampling_loop *loop)
{
    pt_perf_events_stop(&loop->events);
    pt_overflow_program_deinit(&loop->program);
    pt_switches_deinit(&loop->switches);
    g_clear_pointer(&loop->busy_times, g_array_unref);
    pt_thread_list_deinit(&loop->thread_list);
    g_array_unref(loop->lost_mappings);
    pt_source_output_deinit(&loop->output);
    g_array_unref(loop->cpus);
    if (loop->request.in_cgroup)
        close(loop->request.cgroup_fd);
}

struct pt_error *pt_sampling_loop_open_cgroup(struct pt_sampling_loop *loop, const char *folder)
{
    struct pt_error *error = pt_open_cgroup(folder, &loop->request.cgroup_fd);

    loop->request.in_cgroup = !error;
    loop->thread_list.cgroup = g_strdup(folder);
    return error;
}

static uint64_t rate_of(const struct pt_active_counter *active)
{
    if (!active->period)
        return active->frequency;
    return pt_active_counter_is_clock(active) ? PT_SECOND / active->period : UNKNOWN_RATE;
}

/* Any other event may come in bursts, faster than the kernel adjusts its period. */
static bool has_steady_rate(const struct pt_active_counter *active)
{
    return pt_active_counter_is_clock(active) || (active->counter->tracks_time && !active->period);
}

static struct pt_demand adopt_counters(struct pt_sampling_loop *loop, GPtrArray *counters)
{
    pt_active_counters_mark_groups(counters);

    bool machine = loop->request.whole_machine;
    struct pt_demand demand = {
        .cpus = loop->cpus->len,
        .threads = machine ? 1 : loop->thread_list.live_count,
        .events = counters->len + pt_active_counters_may_multiplex(counters),
        .per_cpu = machine,
        .may_inherit =
            !machine && loop->thread_list.target != PT_TARGET_THREADS &&
            (loop->request.inherits_readings || !pt_active_counters_read_groups(counters)),
    };

    bool is_steady = true;

    loop->counters = counters;
    loop->timekeeper = pt_active_counters_find_timekeeper(counters);
    g_clear_pointer(&loop->busy_times, g_array_unref);
    loop->busy_times =
        loop->thread_list.target == PT_TARGET_MACHINE && loop->request.context_switches
            ? pt_busy_time_create()
            : NULL;
    loop->request.data_mappings = loop->data;
    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];

        active->counted = pt_count_is_meaningful(&loop->request, active);
        demand.rate += rate_of(active);
        is_steady &= pt_active_counter_is_read(active) || has_steady_rate(active);
        /* Were it to follow a thread, it would report no mappings or births on the other kinds of
         * core before Linux 6.2, and Arm's might count on the wrong kind. */
        demand.per_cpu |= pt_counter_encoding(active->counter, 0)->cpus != NULL;
        loop->request.data_mappings |= active->counter->gives_data_address;
    }
    loop->steady_rate = is_steady ? demand.rate : 0;
    loop->events.counters = counters;
    pt_cpu_wide_choice_plan(&loop->cpu_wide, &demand);
    if (loop->program.fd >= 0) {
        demand.outputs = PT_DEEP_OUTPUTS;
        /* A deep stack first comes all at once, however low the rate. */
        demand.rate = MAX(demand.rate, PT_DEFAULT_FREQUENCY);
    }
    loop->thread_list.with_data_mappings = loop->request.data_mappings;
    loop->events.cpus = loop->cpus;
    return demand;
}

/* Nothing tells how much of the user's pool is left, so we ask for less until we get it. */
static struct pt_error *open_within_limits(struct pt_sampling_loop *loop, struct pt_demand *demand)
{
    for (struct pt_allowance allowance = pt_budget_allowance();;) {
        int tid = 0;

        loop->arrangement = pt_budget_arrange(&allowance, demand);
        if (!loop->arrangement.ring_size)
            return pt_explain_memory();
        if (!loop->arrangement.capacity)
            return pt_explain_descriptors();
        loop->request.inherit = loop->arrangement.inherit;
        loop->request.stack_size = loop->arrangement.stack_size;

        int refusal = pt_perf_events_start(&loop->events);
        if (!refusal && loop->arrangement.cpu_wide) {
            if (pt_cpu_wide_choice_attach(&loop->cpu_wide, demand))
                return NULL;
            pt_perf_events_stop(&loop->events);
            continue;
        }
        if (!refusal)
            refusal = pt_thread_selection_attach(&loop->selection, &tid);
        if (!refusal)
            return NULL;
        pt_perf_events_stop(&loop->events);
        /* Kernels from before April 2023 keep hardware events out of a thread's software ring. */
        if (refusal == EINVAL && !loop->arrangement.per_cpu)
            demand->per_cpu = true;
        else if (refusal == ENOMEM)
            allowance.memory /= 2;
        else
            return pt_explain_refusal(refusal, &loop->events.refused_attr,
                                      loop->events.refused_name, tid);
    }
}

static bool opens_threads_late(const struct pt_sampling_loop *loop)
{
    return !loop->thread_list.newcomers_covered && loop->thread_list.target != PT_TARGET_THREADS;
}

static void tell_what_was_given_up(struct pt_sampling_loop *loop, const struct pt_demand *demand)
{
    struct pt_sink *sink = &loop->output.sink;
    uint32_t stack_size = loop->arrangement.stack_size;

    if (stack_size < loop->told_stack_size && loop->request.register_mask) {
        pt_emit_note(sink, PT_NOTE_WARNING, "sample less often, or " PT_REMEDY_MEMORY,
                     "locked memory is short: stacks deeper than %s are cut",
                     pt_text_bytes(stack_size).text);
        loop->told_stack_size = stack_size;
    }
    if (loop->program.fd >= 0 && !loop->events.runs_program && loop->request.register_mask &&
        !loop->told_of_program) {
        pt_emit_note(
            sink, PT_NOTE_INFO, PT_REMEDY_DESCRIPTORS,
            "no BPF program runs with the samples: the limits leave no room for its output");
        loop->told_of_program = true;
    }
    if (!opens_threads_late(loop) || loop->told_of_late_threads)
        return;
    loop->told_of_late_threads = true;
    pt_emit_note(sink, PT_NOTE_INFO, demand->may_inherit ? PT_REMEDY_DESCRIPTORS : PT_REMEDY_GROUPS,
                 "new threads are sampled a few milliseconds late, because %s",
                 demand->may_inherit ? "the limits do not allow inherited events"
                                     : "this kernel cannot pass a group with :S on to them");
}

static void emit_stale_mappings(struct pt_thread_list *list)
{
    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];
        const struct pt_listed_thread *first = pt_first_thread(process);

        if (process->maps_stale && !process->gone && first && !first->awaits_exec) {
            pt_thread_list_emit_mappings(list, process);
            list->drain(list->context);
        }
    }
}

static uint64_t read_run_time(struct pt_sampling_loop *loop)
{
    if (loop->thread_list.target == PT_TARGET_MACHINE)
        return 0; /* there an event's time is the CPU's */
    return pt_perf_events_read(&loop->events, loop->counters->pdata[0]).enabled;
}

static bool has_ended_process(const struct pt_thread_list *list)
{
    for (guint i = 0; i < list->processes->len; i++)
        if (!((const struct pt_listed_process *)list->processes->pdata[i])->live_count)
            return true;
    return false;
}

static void measure_cpu_time(struct pt_sampling_loop *loop, bool covered)
{
    struct pt_thread_list *list = &loop->thread_list;
    uint64_t run_time = has_ended_process(list) ? read_run_time(loop) : 0;

    pt_cpu_meter_poll(&loop->meter, covered);
    pt_cpu_meter_make_up(&loop->meter, run_time);
    pt_multiplex_report_software(loop->counters, loop->meter.used, &loop->output.sink);
    loop->uncounted.cpu_time += loop->meter.used;
    loop->uncounted.has_holes |=
        opens_threads_late(loop) || list->uncovered_count || loop->selection.told_of_refusal;
}

/* The counters' last values are known only once they have stopped. */
static void close_counters(struct pt_sampling_loop *loop)
{
    pt_count_report(&loop->events, &loop->uncounted, &loop->output.sink);
    pt_perf_events_stop(&loop->events);
}

struct pt_error *pt_sampling_loop_open(struct pt_sampling_loop *loop, GPtrArray *counters)
{
    if (loop->events.open) {
        measure_cpu_time(loop, loop->thread_list.newcomers_covered);
        pt_perf_events_pause(&loop->events);
        pt_multiplex_forget_shares(&loop->events, &loop->output.sink);
        close_counters(loop);
        loop->uncounted.has_holes = true;
    }

    pt_switches_follow(&loop->switches);

    struct pt_demand demand = adopt_counters(loop, counters);
    struct pt_error *error = open_within_limits(loop, &demand);
    if (error)
        return error;
    pt_switches_follow(&loop->switches);
    if (!loop->started_at) {
        pt_cpu_meter_start(&loop->meter, &loop->thread_list);
        loop->started_at = loop->uncounted.since = pt_now();
        loop->next_poll = loop->started_at + PT_FIRST_POLL;
        if (loop->tells_switches)
            loop->output.sink.emit(
                &loop->output.sink,
                &(struct pt_event){PT_EVENT_SCHEDULING, .time = loop->started_at});
    }
    pt_cpu_meter_align(&loop->meter, read_run_time(loop));
    loop->next_measurement = 0;
    loop->drain_timer = pt_drain_timer_begin(
        loop->arrangement.ring_size, loop->steady_rate * loop->request.stack_size, pt_now());
    emit_stale_mappings(&loop->thread_list);
    tell_what_was_given_up(loop, &demand);
    return NULL;
}

/* An empty control group may fill again, until it is removed. */
static bool has_no_threads(const struct pt_sampling_loop *loop)
{
    if (loop->request.in_cgroup && !loop->thread_list.live_count)
        return faccessat(loop->request.cgroup_fd, "cgroup.procs", F_OK, 0) != 0;
    return !loop->thread_list.live_count && !loop->request.whole_machine;
}

int pt_sampling_loop_timeout(const struct pt_sampling_loop *loop)
{
    uint64_t now = pt_now();
    uint64_t wait = 100 * PT_MILLISECOND;

    if (!loop->has_sampled && now < loop->started_at + PT_SECOND)
        wait = 20 * PT_MILLISECOND;
    if (pt_cpu_wide_choice_is_pending(&loop->cpu_wide, loop->started_at))
        wait = 10 * PT_MILLISECOND;
    /* The record of a birth wakes nobody, and births come in bursts. */
    if (opens_threads_late(loop)) {
        uint64_t quiet = now - MIN(MAX(loop->thread_list.last_birth, loop->started_at), now);

        wait = (quiet < 200 * PT_MILLISECOND ? 1 : 10) * PT_MILLISECOND;
    }
    if (has_no_threads(loop) || loop->next_poll <= now)
        return 0;
    return (int)((MIN(wait, loop->next_poll - now) + PT_MILLISECOND - 1) / PT_MILLISECOND);
}

int pt_sampling_loop_drain_delay(struct pt_sampling_loop *loop)
{
    size_t fullest = loop->events.fullest;

    loop->events.fullest = 0;
    return pt_drain_timer_delay(&loop->drain_timer, fullest, pt_now());
}

/* The kernel lowers it when the PMU's interrupts take long, and never raises it again. */
static void watch_rate_limit(struct pt_sampling_loop *loop)
{
    uint64_t before = loop->highest_rate;
    uint64_t now = pt_system_highest_rate();

    if (now >= before)
        return;
    loop->highest_rate = 0;

    g_autofree char *remedy =
        g_strdup_printf("sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64, before);
    pt_emit_note(&loop->output.sink, PT_NOTE_INFO, remedy,
                 "the kernel has lowered the whole machine's highest sample rate from %" PRIu64
                 " to %" PRIu64 " a second, because the counters' interrupts took long",
                 before, now);
}

static void measure_counters(struct pt_sampling_loop *loop)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t pause = pt_multiplex_measure(&loop->events, &loop->output.sink);
    bool young = pt_now() < loop->started_at + PT_SECOND;

    pt_multiplex_judge_silence(loop->counters, false, &loop->output.sink);
    loop->next_measurement = !pause && young ? 0 : pt_poll_next_turn(cpu_before, pause);
}

/* Any record may have been among the lost ones. For mappings, see lost_mappings.h. */
static void distrust_records(struct pt_thread_list *list)
{
    list->needs_search = true;
    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];

        for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
             thread = pt_next_thread(thread)) {
            if (thread->exited)
                continue;
            thread->name_hash = 0;
            thread->stack_top = (struct pt_stack_top){0};
            thread->state = PT_THREAD_UNKNOWN;
            thread->busy_polls = MAX(thread->busy_polls, 1);
        }
    }
}

static void reread_mappings(struct pt_sampling_loop *loop)
{
    if (!loop->events.may_lack_mapping)
        return;
    loop->events.may_lack_mapping = false;
    pt_lost_mappings_reread(loop->lost_mappings, &loop->thread_list, loop->output.horizon);
}

static void poll_target(struct pt_sampling_loop *loop)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct pt_thread_list *list = &loop->thread_list;
    /* A thread whose birth straddled the attach may have neither events nor a record. */
    bool first = loop->polls++ == 0;

    if (loop->has_lost || loop->events.may_lack_mapping)
        distrust_records(list);
    loop->has_lost = false;
    if (first || list->cgroup || list->needs_search || opens_threads_late(loop) ||
        loop->selection.told_of_refusal)
        pt_thread_list_search_processes(list);
    pt_switches_follow(&loop->switches);
    reread_mappings(loop);
    measure_cpu_time(loop, list->newcomers_covered && (!first || list->all_covered));
    pt_thread_selection_update(&loop->selection, true);
    emit_stale_mappings(list);
    pt_cpu_wide_choice_follow(&loop->cpu_wide);
    pt_thread_list_sweep(list);
    if (loop->highest_rate > 0 && pt_system_highest_rate() < LOW_RATE_LIMIT)
        watch_rate_limit(loop);
    loop->next_poll =
        first ? pt_now() + 2 * PT_FIRST_POLL : pt_poll_next_turn(cpu_before, PT_POLL_INTERVAL);
}

/* Comes right after a poll, whose CPU time it is held against. */
static void read_counters(struct pt_sampling_loop *loop)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);

    pt_count_report(&loop->events, &loop->uncounted, &loop->output.sink);
    loop->next_count = pt_poll_next_turn(cpu_before, 0);
}

static struct pt_error *follow_hotplug(struct pt_sampling_loop *loop)
{
    g_autoptr(GArray) online = pt_cpus_online();
    bool are_same = online->len == loop->cpus->len &&
                    !memcmp(online->data, loop->cpus->data, online->len * sizeof(uint32_t));

    if (!loop->arrangement.per_cpu || (are_same && !pt_perf_events_have_lost_cpu(&loop->events)))
        return NULL;
    g_array_unref(loop->cpus);
    loop->cpus = g_steal_pointer(&online);
    return pt_sampling_loop_open(loop, loop->counters);
}

struct pt_error *pt_sampling_loop_advance(struct pt_sampling_loop *loop)
{
    uint64_t now = pt_now();

    if (now >= loop->next_measurement)
        measure_counters(loop);
    pt_sampling_loop_drain(loop);
    if (loop->request.in_cgroup) {
        pt_thread_list_admit_joiners(&loop->thread_list);
        emit_stale_mappings(&loop->thread_list);
    }
    pt_cpu_wide_choice_update(&loop->cpu_wide);
    pt_thread_selection_update(&loop->selection, false);
    if (pt_active_counters_lower_precision(loop->counters, &loop->output.sink))
        return pt_sampling_loop_open(loop, loop->counters);

    /* Only a poll can tell an exit from an exec that raised privileges. */
    bool seemed_empty = has_no_threads(loop);
    if (loop->has_lost || loop->events.may_lack_mapping)
        loop->next_poll = MIN(loop->next_poll, loop->meter.polled_at + PT_POLL_INTERVAL);
    bool polling = now >= loop->next_poll || seemed_empty;
    if (polling) {
        poll_target(loop);
        if (now >= loop->next_count)
            read_counters(loop);
        pt_thread_list_notice_zombies(&loop->thread_list);
    }
    loop->ended = seemed_empty && has_no_threads(loop);
    /* See lost_mappings.h. A poll has answered for all that came before it. */
    if (polling || !loop->events.may_lack_mapping)
        loop->output.horizon = MAX(loop->output.horizon, now - WRITING_TIME);
    pt_lost_mappings_pass(loop->lost_mappings, loop->output.horizon);
    pt_decoder_settle(loop->events.decoder, loop->output.horizon);
    return polling && loop->polls % POLLS_PER_CPU_COUNT == 0 ? follow_hotplug(loop) : NULL;
}

void pt_sampling_loop_finish(struct pt_sampling_loop *loop)
{
    if (!loop->events.open)
        return;
    pt_multiplex_measure(&loop->events, &loop->output.sink);
    watch_rate_limit(loop);
    pt_multiplex_judge_silence(loop->counters, true, &loop->output.sink);
    pt_perf_events_pause(&loop->events);
    reread_mappings(loop);
    measure_cpu_time(loop, true);
    pt_switches_drain(&loop->switches);
    close_counters(loop);
}
