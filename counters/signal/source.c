#include "counters/signal/source.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/perf/facts.h"
#include "counters/perf/multiplex.h"
#include "counters/perf/source_output.h"
#include "counters/signal/plan.h"
#include "counters/threads/cpu_time.h"
#include "counters/threads/poll_interval.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

#define DRAIN_PAUSE_MS 10
#define NOTICEABLE_TIME (20 * PT_MILLISECOND)
#define MAX_SILENCE_NOTES 8

struct pt_relay {
    struct pt_source source;
    struct pt_sink listener; /* for the feed */
    struct pt_plan *plan;
    GPtrArray *counters;
    struct pt_feed *feed;
    struct pt_source_output output;
    struct pt_thread_list thread_list;
    struct pt_cpu_meter meter;

    int command_fd; /* wakes us when the command exits; -1 afterwards */
    uint64_t feed_horizon;
    uint64_t next_poll;
    uint64_t cpu_time;     /* that the target has used */
    GHashTable *sampled;   /* pids, since the latest poll */
    GHashTable *explained; /* the causes of silence that have been told */
    atomic_bool stopping;
};

/* The time between two samples of a hardware counter includes that in the kernel. */
static uint64_t run_time_of(const struct pt_relay *relay, const struct pt_sample_event *sample,
                            const struct pt_listed_thread *thread)
{
    if (pt_active_counter_is_clock(relay->counters->pdata[sample->values->counter]))
        return sample->run_time;
    return (uint64_t)((double)sample->run_time * pt_cpu_meter_user_share(thread->process));
}

static void listen_to_feed(struct pt_sink *sink, const struct pt_event *reported)
{
    struct pt_relay *relay =
        (struct pt_relay *)((char *)sink - offsetof(struct pt_relay, listener));
    struct pt_event event = *reported;
    struct pt_listed_thread *thread =
        pt_thread_list_observe(&relay->thread_list, &event, 0, &(bool){false});

    if (event.kind == PT_EVENT_COUNTER_TIME) {
        struct pt_active_counter *active = relay->counters->pdata[event.counter_time.counter];

        active->retired.enabled += event.counter_time.enabled;
        active->retired.running += event.counter_time.running;
        return;
    }
    if (thread && event.kind == PT_EVENT_SAMPLE) {
        thread->tells_name = true;
        event.sample.run_time = run_time_of(relay, &event.sample, thread);
        pt_cpu_meter_count_sample(thread, event.sample.run_time);
        for (uint32_t i = 0; i < event.sample.value_count; i++) {
            struct pt_active_counter *active =
                relay->counters->pdata[event.sample.values[i].counter];

            active->reported.count += event.sample.values[i].value;
        }
        g_hash_table_add(relay->sampled, GUINT_TO_POINTER(event.pid));
    }
    relay->output.sink.emit(&relay->output.sink, &event);
}

static void drain(void *context)
{
    struct pt_relay *relay = context;

    relay->feed_horizon = relay->feed->drain(relay->feed, &relay->listener);
}

static bool has_busy_thread(const struct pt_listed_process *process)
{
    for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
         thread = pt_next_thread(thread)) {
        if (!thread->exited && thread->busy_polls)
            return true;
    }
    return false;
}

static void explain_silence(struct pt_relay *relay, const struct pt_listed_process *process)
{
    if (process->gone || !has_busy_thread(process) || process->clock < NOTICEABLE_TIME ||
        g_hash_table_size(relay->explained) >= MAX_SILENCE_NOTES ||
        g_hash_table_contains(relay->sampled, GUINT_TO_POINTER(process->pid)))
        return;

    g_autoptr(pt_error) why = relay->feed->explain_silence(relay->feed, process->pid);
    if (why && g_hash_table_add(relay->explained, g_strdup(why->cause)))
        pt_emit_note(&relay->output.sink, PT_NOTE_WARNING, why->remedy, "%s", why->cause);
}

/* Each sample brings its own, and a recording needs only their sum. */
static void report_counter_time(struct pt_active_counter *active, struct pt_sink *sink)
{
    struct pt_counter_totals news = active->retired;

    active->retired = (struct pt_counter_totals){0};
    sink->emit(sink,
               &(struct pt_event){.kind = PT_EVENT_COUNTER_TIME,
                                  .counter_time = {active->number, news.enabled, news.running}});
}

static void poll_target(struct pt_relay *relay)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);

    pt_thread_list_search_processes(&relay->thread_list);
    pt_cpu_meter_poll(&relay->meter, false);
    for (guint i = 0; i < relay->counters->len; i++)
        report_counter_time(relay->counters->pdata[i], &relay->output.sink);
    relay->cpu_time += relay->meter.used;
    for (guint i = 0; i < relay->thread_list.processes->len; i++)
        explain_silence(relay, relay->thread_list.processes->pdata[i]);
    g_hash_table_remove_all(relay->sampled);
    pt_thread_list_sweep(&relay->thread_list);
    relay->next_poll = pt_poll_next_turn(cpu_before, PT_POLL_INTERVAL);
}

/* The counters are the target's own, so only their samples show that they count. One with a
 * fixed period may just not have reached it. */
static void judge_silence(struct pt_relay *relay, bool at_end)
{
    for (guint i = 0; i < relay->counters->len; i++) {
        struct pt_active_counter *active = relay->counters->pdata[i];

        if (!active->period)
            active->reported.running = relay->cpu_time;
    }
    pt_multiplex_judge_silence(relay->counters, at_end, &relay->output.sink);
}

static void pause_or_notice_exit(struct pt_relay *relay)
{
    if (poll(&(struct pollfd){.fd = relay->command_fd, .events = POLLIN}, 1, DRAIN_PAUSE_MS) <= 0)
        return;
    close(relay->command_fd);
    relay->command_fd = -1;
    relay->next_poll = 0;
}

static struct pt_error *read_source(struct pt_source *source, struct pt_sink *sink,
                                    uint64_t *horizon)
{
    struct pt_relay *relay = (struct pt_relay *)source;

    pause_or_notice_exit(relay);
    pt_source_output_connect(&relay->output, sink);

    bool ending = relay->stopping;
    drain(relay);
    if (ending || pt_now() >= relay->next_poll) {
        poll_target(relay);
        ending |= !relay->thread_list.live_count && !relay->feed->has_reporters(relay->feed);
        drain(relay);
    }
    judge_silence(relay, ending);
    if (ending)
        relay->feed->conclude(relay->feed, &relay->output.sink);
    relay->output.horizon = MAX(relay->output.horizon, relay->feed_horizon);
    *horizon = ending ? PT_TIME_END : relay->output.horizon;
    pt_source_output_connect(&relay->output, NULL);
    return NULL;
}

static void stop_source(struct pt_source *source)
{
    ((struct pt_relay *)source)->stopping = true;
}

static void destroy_source(struct pt_source *source)
{
    pt_relay_destroy((struct pt_relay *)source);
}

struct pt_error *pt_relay_create(const struct pt_sampler_options *options, struct pt_plan *plan,
                                 const struct pt_error *refusal, struct pt_relay **relay)
{
    struct pt_relay *made = g_new0(struct pt_relay, 1);

    made->source = (struct pt_source){
        .live = true, .read = read_source, .stop = stop_source, .destroy = destroy_source};
    made->listener.emit = listen_to_feed;
    made->plan = plan;
    made->counters = g_ptr_array_new_with_free_func(g_free);
    made->command_fd = -1;
    made->sampled = g_hash_table_new(NULL, NULL);
    made->explained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pt_source_output_init(&made->output);
    pt_thread_list_init(&made->thread_list, PT_TARGET_LAUNCH, &made->output.sink);
    made->thread_list.drain = drain;
    made->thread_list.context = made;

    struct pt_error *error =
        pt_relay_plan(plan, options, refusal, made->counters, &made->output.sink);
    if (error)
        pt_relay_destroy(made);
    else
        *relay = made;
    return error;
}

void pt_relay_destroy(struct pt_relay *relay)
{
    if (!relay)
        return;
    if (relay->feed)
        relay->feed->destroy(relay->feed);
    if (relay->command_fd >= 0)
        close(relay->command_fd);
    pt_thread_list_deinit(&relay->thread_list);
    pt_source_output_deinit(&relay->output);
    g_hash_table_unref(relay->sampled);
    g_hash_table_unref(relay->explained);
    g_ptr_array_unref(relay->counters);
    pt_plan_destroy(relay->plan);
    g_free(relay);
}

const GPtrArray *pt_relay_channels(const struct pt_relay *relay)
{
    return relay->counters;
}

uint64_t pt_relay_timer_period(const struct pt_relay *relay)
{
    const struct pt_active_counter *first = relay->counters->pdata[0];

    if (!pt_active_counter_is_clock(first) || first->counter->levels_named)
        return 0;
    return first->period ?: PT_SECOND / first->frequency;
}

struct pt_source *pt_relay_start(struct pt_relay *relay, const struct pt_sampler_options *options,
                                 struct pt_feed *feed)
{
    relay->feed = feed;
    relay->command_fd = (int)syscall(SYS_pidfd_open, options->ids[0], 0);
    relay->next_poll = pt_now() + PT_FIRST_POLL;
    pt_emit_target_facts(options, &relay->output.sink);
    pt_emit_fact(&relay->output.sink, "engine", "signal");
    pt_thread_list_add_target(&relay->thread_list, options->ids[0]);
    pt_cpu_meter_start(&relay->meter, &relay->thread_list);
    return &relay->source;
}
